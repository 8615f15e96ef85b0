"""Repairs made during an apply, of links that turn out to be wanted by nobody."""

from collections.abc import Iterable, Sequence

from retether.aws import asgs
from retether.aws.session import Aws
from retether.core.model.desired import Desired, Entry
from retether.core.model.links import Group, Link, TargetType, target_type
from retether.core.records.incident import Repair
from retether.core.timing import CLOCK_SKEW_SECONDS
from retether.operations.undo import repairs_since
from retether.service.store import Store
from retether.terraform.read.ties import Key, links_of


def find_orphans(
    aws: Aws, store: Store, desired: Desired, dropped: Iterable[Key], since: float
) -> dict[Group, list[Repair]]:
    """Repairs, made since an apply began, of links that it dropped and no manifest wants."""
    by_group: dict[Group, set[Link]] = {}
    for group, link in dropped:
        by_group.setdefault(group, set()).add(link)
    return {
        group: orphans
        for group, repairs in repairs_since(store, since - CLOCK_SKEW_SECONDS).items()
        if group in by_group
        and (orphans := _orphans(aws, repairs, by_group[group], desired.groups.get(group, ())))
    }


def _orphans(
    aws: Aws, repairs: Sequence[Repair], dropped: set[Link], entries: Sequence[Entry]
) -> list[Repair]:
    named = {link for entry in entries for _, link in links_of(entry, {})}
    asg_of = _asgs_behind(aws, [repair.link for repair in repairs])

    def is_orphan(repair: Repair) -> bool:
        asg = asg_of.get(repair.link)
        if _among(repair, named) or (asg and _selected(entries, asg)):
            return False
        # When AWS refuses an attach during an outage, the worker registers the ASG's members.
        return _among(repair, dropped) or (asg is not None and Link.attachment(asg) in dropped)

    return list(filter(is_orphan, repairs))


def _asgs_behind(aws: Aws, links: Sequence[Link]) -> dict[Link, str]:
    """The ASG whose attachment is each link, or would bring it along as a member."""
    targets = {link.id for link in links if not link.is_attachment}
    owners = asgs.owners_of(aws, (i for i in targets if target_type(i) is TargetType.INSTANCE))
    members = {Link(instance): asg for asg, instances in owners.items() for instance in instances}
    return members | {link: link.id for link in links if link.is_attachment}


def _selected(entries: Iterable[Entry], asg: str) -> bool:
    """Tags are not read, so a selector that needs them gets the benefit of the doubt."""
    return any(selector.matches_name(asg) for entry in entries for selector in entry.selectors)


def _among(repair: Repair, links: set[Link]) -> bool:
    """A repair's link leaves out the group's own port, which a manifest or a plan may spell out."""
    spelt_out = (link for link in links if link.id == repair.link.id)
    return repair.link in links or any(link.subject() == repair.subject for link in spelt_out)
