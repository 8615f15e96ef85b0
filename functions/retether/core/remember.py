"""Brings a group's memory up to date with calls heard of and with a fresh read."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from retether.core.callers import Intent
from retether.core.calls import Action, Call
from retether.core.desired import Entry, most_cautious
from retether.core.gaps import Gap
from retether.core.links import Link
from retether.core.live import Live
from retether.core.memory import HISTORY_SECONDS, LinkState, Memory
from retether.core.removals import Histories, LinkHistory
from retether.core.waits import FIGHT_REPAIRS, FIGHT_SECONDS

RECENT_SECONDS = 3600
"""How long calls and repairs are kept once they bear on no gap."""
MOST_CALLS = 2000
MOST_ADDRESSES = 2000
BLIND_SECONDS = 1200
"""How long a removal with no parameters is blamed for new gaps: two sweeps of a full account."""


def record_calls(memory: Memory, calls: Iterable[Call]) -> Memory:
    by_id = {call.id: call for call in (*calls, *memory.calls)}
    ordered = sorted(by_id.values(), key=lambda call: (call.at, call.id))
    if (excess := len(ordered) - MOST_CALLS) > 0:
        spare = [c.id for c in ordered if not c.caller.by_hand and c.id not in memory.holding]
        evicted = set(spare[:excess])
        ordered = [call for call in ordered if call.id not in evicted]
    return replace(memory, calls=tuple(ordered))


def record_read(memory: Memory, live: Live, absent: Mapping[Link, Gap]) -> Memory:
    calls = [replace(c, links=tuple(link.on(live.port) for link in c.links)) for c in memory.calls]
    memory = replace(memory, port=live.port or memory.port, calls=tuple(calls))
    histories = Histories(memory)
    removed = [link for link in histories.calls if histories[link].of(Action.REMOVE)]
    links = {
        link.key: _link_state(histories[link], link, live, link in absent)
        for link in (*map(Link.from_key, memory.links), *removed, *absent)
    }
    registered = {link.id for link in live.targets if live.has(link)}
    # An address that is not wanted just now is kept too: its manifest may only be broken.
    owners = {address: owner for address, owner in live.interfaces.items() if address in registered}
    others = [pair for pair in memory.interfaces.items() if pair[0] not in owners]
    interfaces = dict([*others, *owners.items()][-MOST_ADDRESSES:])
    return replace(memory, links=links, interfaces=interfaces)


def record_zones(memory: Memory, entries: Sequence[Entry], live: Live) -> Memory:
    """AWS stops showing a target's zone when its drain ends, and a repair may come later."""
    wanted = {target.link.id for entry in entries for target in entry.targets}
    zones = dict(memory.zones)
    for link, target in live.details.items():
        if link.id in wanted and link.id not in live.interfaces and target.availability_zone:
            zones[link.id] = target.availability_zone
    named = [(address, zone) for address, zone in zones.items() if zone != "all"]
    return replace(memory, zones=dict(named[-MOST_ADDRESSES:]))


def _link_state(history: LinkHistory, link: Link, live: Live, is_gap: bool) -> LinkState:
    state = history.state
    if state.seen_at > live.at:
        return state  # Another worker has read since.
    if (write := state.write) and not write.confirmed:
        # A removal after the write shows that it worked, even if no read came in between.
        removed_again = any(call.id not in write.answers for call in history.unanswered())
        state = _count_repair(state, write.at) if live.has(link) or removed_again else state
    if live.has(link):
        spent = state.spent if state.missing_since is None else history.standing_ids()
        state = replace(state, seen_at=live.at, spent=spent)
    if not is_gap:
        return replace(state, missing_since=None, drained_at=None, refusal=None)
    if state.missing_since is None or history.added_at > state.missing_since:
        calm = not state.restored_at or live.at - state.restored_at[-1] > FIGHT_SECONDS
        fight_round = 0 if calm else state.fight_round
        state = replace(state, missing_since=live.at, drained_at=None, fight_round=fight_round)
    return replace(
        state, drained_at=None if live.is_draining(link) else state.drained_at or live.at
    )


def _count_repair(state: LinkState, at: float) -> LinkState:
    times = (*state.restored_at, at)[-FIGHT_REPAIRS:]
    fighting = state.fight_round or (len(times) == FIGHT_REPAIRS and at - times[0] <= FIGHT_SECONDS)
    return replace(
        state,
        write=state.write and replace(state.write, confirmed=True),
        restored_at=times,
        fight_round=state.fight_round + 1 if fighting else 0,
    )


def blame_blind_removals(
    memory: Memory, blind: Iterable[Call], absent: Mapping[Link, Gap], now: float
) -> Memory:
    """A deliberate removal that names no links holds those that went missing with it."""
    histories = Histories(memory)
    blamed = [
        replace(call, id=f"{call.id}/{link.key}", links=(link,))
        for call in blind
        for link, gap in absent.items()
        if call.is_about_asgs == link.is_attachment
        and call.caller.intent(gap.settings) is Intent.DELIBERATE
        and 0 <= (histories[link].state.missing_since or now) - call.at <= BLIND_SECONDS
        and histories[link].explanation() is None
    ]
    return record_calls(memory, blamed) if blamed else memory


def forget_old(
    memory: Memory, entries: Sequence[Entry], live: Live, absent: Mapping[Link, Gap]
) -> Memory:
    """Drop what can no longer change a decision. A hold on a wanted link never gets old."""
    histories, now = Histories(memory), live.at
    wanted = {target.link.id for entry in entries for target in entry.targets}
    wanted |= {instance for asg in live.asgs.values() for instance in asg.instances}
    for_any_link = replace(
        most_cautious(entry.settings for entry in entries),
        restore=frozenset(glob for entry in entries for glob in entry.settings.restore),
    )
    holding, standing = set(), set()
    for link in histories.calls:
        for call in histories[link].holding(
            absent[link].settings if link in absent else for_any_link
        ):
            # Its manifest may be broken or withdrawn for a while.
            may_matter = call.caller.by_hand or call.id in memory.holding
            if (
                link in absent
                or link.id in wanted
                or (may_matter and now - call.at < HISTORY_SECONDS)
            ):
                holding.add((call.id, link))
        if link in absent:
            standing |= {(call.id, link) for call in histories[link].standing()}
    needed = holding | standing
    calls = []
    for call in memory.calls:
        if now - call.at < RECENT_SECONDS:
            calls.append(call)
        elif kept := tuple(link for link in call.links if (call.id, link) in needed):
            calls.append(replace(call, links=kept))
    mentioned = {link.key for call in calls for link in call.links} | {link.key for link in absent}
    links = {
        key: state
        for key, state in memory.links.items()
        if key in mentioned or (state.write and now - state.write.at < RECENT_SECONDS)
    }
    return replace(
        memory,
        calls=tuple(calls),
        holding=tuple(sorted({call_id for call_id, _ in holding})),
        links=links,
        holds=tuple(hold for hold in memory.holds if hold.until > now),
    )
