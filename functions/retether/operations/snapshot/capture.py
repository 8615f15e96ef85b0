"""Turns a group's current links into a manifest entry that an audit would find in sync."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from retether.core.evidence.removals import Histories
from retether.core.model.desired import Entry, Selector, Settings, WantedTarget
from retether.core.model.links import Group, Link, TargetType, target_type
from retether.core.model.live import Asg, Live
from retether.core.records.group import GroupRecord
from retether.core.records.stack import Controls
from retether.core.rules.entry_problems import entry_problems
from retether.core.situation import Purpose, Setup, Situation
from retether.core.text import listing


class Omission(Struct, frozen=True):
    group: Group
    why: str
    subject: str | None = None
    """None when the whole group is left out."""
    needs_attention: bool = False
    """True if the omission leaves something unprotected that a person probably wants protected."""

    def __str__(self) -> str:
        what = f"{self.subject} in {self.group.name}" if self.subject else self.group.name
        return f"Left out {what}: {self.why}"


def merge_listings(earlier: Iterable[Asg], later: Iterable[Asg]) -> dict[str, Asg]:
    """Merge two listings of the ASGs, taken before and after the targets were read.

    Say an instance launches after the first listing, and registers after the targets were read. The
    second listing shows it InService, so it would look like a missing member. Or it is read as a
    target, and leaves its ASG before the second listing, so it would look like a plain target. Any
    instance that differs between the listings therefore stays in its ASG, as "Changing".
    """
    before = {asg.name: asg for asg in earlier}
    asgs = {name: replace(asg, deleting=True) for name, asg in before.items()}
    for asg in later:
        was = before[asg.name].instances if asg.name in before else {}
        steady = dict(was.items() & asg.instances.items())
        changed = dict.fromkeys([*was, *asg.instances], "Changing")
        asgs[asg.name] = replace(asg, instances=changed | steady)
    return asgs


def capture(group: Group, live: Live, settings: Settings) -> tuple[Entry | None, list[Omission]]:
    """`live.asgs` must hold every ASG that lists the group or owns one of the targets."""
    blank = Entry(group, settings, "the snapshot")
    selectors, omissions = [], []
    for name in sorted(live.attachments):
        omission = _asg_omission(live.asgs[name], replace(blank, selectors=(Selector(name),)), live)
        if omission:
            omissions.append(omission)
        else:
            selectors.append(Selector(name))
    kept = tuple(_plain_targets(live))
    if draining := [link.subject(live.port) for link in live.targets if not live.has(link)]:
        omissions.append(Omission(group, "draining.", listing(sorted(draining))))
    if selectors or kept:
        return replace(blank, selectors=tuple(selectors), targets=kept), omissions
    return None, omissions or [Omission(group, "nothing is behind it.")]


def _asg_omission(asg: Asg, entry: Entry, live: Live) -> Omission | None:
    group = entry.group
    if asg.deleting:
        return Omission(group, "it is being deleted.", asg.name)
    if not live.has(Link.attachment(asg.name)):
        return Omission(group, "it is being detached.", asg.name)
    situation = Situation(
        [entry], live, Histories(GroupRecord(group)), Controls(), Setup(Purpose.AUDIT)
    )
    for _, problem in entry_problems(situation):
        why = f"{problem.detail} {problem.command}" if problem.command else problem.detail
        return Omission(group, why, asg.name, needs_attention=True)
    # Listing the ASG would bring back an instance that someone may have taken out on purpose.
    if absent := sorted(instance for instance in asg.in_service if not live.has(Link(instance))):
        why = (
            f"it has members that are not registered ({listing(absent)}). "
            "Add the ASG under auto_scaling_groups if they should be."
        )
        return Omission(group, why, asg.name, needs_attention=True)
    return None


def _plain_targets(live: Live) -> Iterator[WantedTarget]:
    owners = live.asg_of
    for link in live.targets:
        target, asg = live.details.get(link, WantedTarget(link)), owners.get(link.id)
        # An attachment registers members on the group's own port. One on another port is a plain
        # target.
        is_member = asg and asg.name in live.attachments and link.port is None
        is_leaving = asg and (asg.deleting or asg.instances[link.id] != "InService")
        if live.has(link) and not is_member and not is_leaving:
            yield target if _needs_zone(target, live) else replace(target, availability_zone=None)


def _needs_zone(target: WantedTarget, live: Live) -> bool:
    """Only an address outside the VPC needs its zone written, though AWS reports one for all."""
    address = target.link.id
    return target_type(address) is TargetType.IP and (
        target.availability_zone == "all" or address in live.outside_vpc
    )
