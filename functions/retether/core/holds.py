"""The cases where someone has said, by a command or by what they did, to leave a link alone."""

from collections.abc import Iterable

from msgspec.structs import replace

from retether.core.calls import Call
from retether.core.desired import Entry
from retether.core.findings import Decision, Reason
from retether.core.gaps import Gap, Kind
from retether.core.links import Link
from retether.core.live import Live
from retether.core.memory import Hold, Memory, Moment, Step
from retether.core.removals import Histories
from retether.core.situation import Situation
from retether.core.text import command, listing, timestamp
from retether.core.timeline import with_moment


def operator_hold(gap: Gap, situation: Situation) -> Decision | None:
    names = {None, gap.link.id, situation.subject(gap.link), gap.asg and gap.asg.name}
    stop = situation.controls.stop
    for hold in (stop, *situation.memory.holds):
        if hold and hold.until > situation.now and hold.link in names:
            scope = ["--all"] if hold is stop else _scope(situation.group, hold.link)
            return Decision(
                Reason.OPERATOR_HOLD,
                f"{hold.by} holds it until {timestamp(hold.until)} ({hold.reason}). "
                f"To end that now, run: {command('retether', 'release', *scope)}",
                due=hold.until,
                quiet=True,
            )
    return None


def deliberate_removal(gap: Gap, situation: Situation) -> Decision | None:
    # Detaching an ASG takes its instances out too, those that are listed as targets included.
    through_asg = [Link.attachment(gap.asg.name)] if gap.asg and gap.link.port is None else []
    for link in (gap.link, *(link for link in through_asg if not situation.live.has(link))):
        for removal in situation.histories[link].holding(gap.settings):
            subject = situation.subject(link)
            what = "It" if link == gap.link else subject
            release = command("retether", "release", *_scope(situation.group, subject))
            return Decision(
                Reason.DELIBERATE_REMOVAL,
                f"{what} was removed at {timestamp(removal.at)} by {removal.caller}, which "
                f"counts as deliberate. Add it back yourself, or run: {release}",
                quiet=not removal.caller.by_hand,
            )
    return None


RULES = (operator_hold, deliberate_removal)


def member_held(gap: Gap, situation: Situation) -> Decision | None:
    # Auto Scaling registers every member on an attach, and retether could not take one out again.
    # Those that read as registered count too: one that was just pulled may show in a stale read.
    instances = gap.asg.in_service if gap.asg and gap.link.is_attachment else []
    members = {Link(i): replace(gap, kind=Kind.MEMBER, link=Link(i)) for i in instances}
    members |= {member.link: member for member in gap.members}
    held = [m.link.id for m in members.values() if any(rule(m, situation) for rule in RULES)]
    if not held:
        return None
    return Decision(
        Reason.MEMBER_HELD,
        f"Attaching {gap.link.id} would return {listing(held)}, which is held. Put that in "
        f"standby, or run: {command('retether', 'release', *_scope(situation.group, held[0]))}",
    )


def spelt(name: str | None) -> str | None:
    """A link's name as a person typed it, in the spelling that findings use."""
    return name and Link.target(name.strip()).id


def names_in(entries: Iterable[Entry], live: Live) -> set[str]:
    """Every name by which a hold could cover one of the group's links."""
    links = [
        *live.targets,
        *(target.link for entry in entries for target in entry.targets),
        *(Link(instance) for asg in live.asgs.values() for instance in asg.instances),
    ]
    named = {selector.name for entry in entries for selector in entry.selectors if selector.name}
    return {*live.asgs, *named, *(n for link in links for n in (link.id, link.subject(live.port)))}


def place(memory: Memory, hold: Hold) -> Memory:
    """A new hold on the same thing replaces the old one."""
    others = (other for other in memory.holds if other.link != hold.link)
    return replace(memory, holds=(*others, hold))


def release(memory: Memory, name: str | None, by: str, now: float) -> Memory:
    """End the operators' holds and the deliberate removals of one link, or of the whole group."""

    def is_meant(link: Link) -> bool:
        return name is None or name in (link.id, link.subject(memory.port))

    histories, links = Histories(memory), dict(memory.links)
    for link in filter(is_meant, histories.calls):
        if standing := histories[link].standing():
            for form in {link, link.on(memory.port)}:
                state = histories[form].state
                links[form.key] = replace(state, released=_ids(standing, state.released))
    holds = tuple(hold for hold in memory.holds if not _names_same(hold.link, name))
    released = replace(memory, links=links, holds=holds)
    ended = sorted(set(held_names(memory, now)) - set(held_names(released, now)))
    if memory.incident is None or not ended:
        return released
    moment = Moment(now, Step.RELEASED, tuple(ended), f"by {by}")
    return replace(released, incident=with_moment(memory.incident, moment))


def held_names(memory: Memory, now: float) -> list[str]:
    placed = (hold.link or "the whole group" for hold in memory.holds if hold.until > now)
    return [*placed, *(link.subject(memory.port) for link, _ in deliberate_holds(memory))]


def deliberate_holds(memory: Memory) -> list[tuple[Link, Call]]:
    """Each link that a deliberate removal holds, as of the latest look."""
    histories = Histories(memory)
    return [
        (link, call)
        for link in histories.calls
        for call in histories[link].standing()[::-1]
        if call.id in memory.holding and call.id not in histories[link].state.released
    ]


def _names_same(held: str | None, name: str | None) -> bool:
    return name is None or held == name or (held or "").rpartition(":")[0] == name


def _ids(calls: Iterable[Call], earlier: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({*earlier, *(call.id for call in calls)}))


def _scope(group: str, link: str | None) -> list[str]:
    return [group, "--link", link] if link else [group]
