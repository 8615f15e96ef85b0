"""Finds orphans: links that retether restored during an apply, and that nothing wants now.

For example, Terraform detaches an ASG while the manifest still lists it, and retether attaches it
again. The apply then ends with a state that does not want the attachment. Terraform believes that
it is gone, so no later apply would remove it.
"""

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
    """The repairs since `since` whose link the apply dropped and no manifest wants."""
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
        # If AWS refuses to attach an ASG during an outage, the worker registers its members one by
        # one. Those are orphans too if the apply dropped the attachment.
        return _among(repair, dropped) or (asg is not None and Link.attachment(asg) in dropped)

    return list(filter(is_orphan, repairs))


def _asgs_behind(aws: Aws, links: Sequence[Link]) -> dict[Link, str]:
    """Map each attachment to its ASG, and each instance to the ASG that it is a member of."""
    targets = {link.id for link in links if not link.is_attachment}
    owners = asgs.owners_of(aws, (i for i in targets if target_type(i) is TargetType.INSTANCE))
    members = {Link(instance): asg for asg, instances in owners.items() for instance in instances}
    return members | {link: link.id for link in links if link.is_attachment}


def _selected(entries: Iterable[Entry], asg: str) -> bool:
    """Whether a selector may match the ASG. Its tags are not read, so they are assumed to match."""
    return any(selector.matches_name(asg) for entry in entries for selector in entry.selectors)


def _among(repair: Repair, links: set[Link]) -> bool:
    """Whether the repaired link is one of these.

    A repair omits the port when it is the group's own, but a manifest or a plan may give it.
    """
    spelt_out = (link for link in links if link.id == repair.link.id)
    return repair.link in links or any(link.subject() == repair.subject for link in spelt_out)
