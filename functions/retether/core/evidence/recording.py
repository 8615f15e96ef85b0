"""Brings a group's memory up to date with calls heard of and with a fresh read."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from retether.core.evidence.removals import Histories, LinkHistory
from retether.core.model.callers import Intent
from retether.core.model.calls import Action, Call
from retether.core.model.desired import Entry
from retether.core.model.gaps import Gap
from retether.core.model.links import Link
from retether.core.model.live import Live
from retether.core.records.group import GroupRecord, LinkState
from retether.core.timing import (
    BLIND_SECONDS,
    FIGHT_REPAIRS,
    FIGHT_SECONDS,
)

MOST_CALLS = 2000
MOST_ADDRESSES = 2000


def record_calls(record: GroupRecord, calls: Iterable[Call]) -> GroupRecord:
    by_id = {call.id: call for call in (*calls, *record.calls)}
    ordered = sorted(by_id.values(), key=lambda call: (call.at, call.id))
    if (excess := len(ordered) - MOST_CALLS) > 0:
        spare = [c.id for c in ordered if not c.caller.by_hand and c.id not in record.holding]
        evicted = set(spare[:excess])
        ordered = [call for call in ordered if call.id not in evicted]
    return replace(record, calls=tuple(ordered))


def record_port(record: GroupRecord, live: Live) -> GroupRecord:
    """A call may spell out the group's own port or leave it out, and both mean the same link."""
    calls = [replace(c, links=tuple(link.on(live.port) for link in c.links)) for c in record.calls]
    return replace(record, port=live.port or record.port, calls=tuple(calls))


def record_read(histories: Histories, live: Live, absent: Mapping[Link, Gap]) -> GroupRecord:
    record = histories.record
    removed = [link for link in histories.calls if histories[link].of(Action.REMOVE)]
    links = {
        link.key: _link_state(histories[link], link, live, link in absent)
        for link in (*map(Link.from_key, record.links), *removed, *absent)
    }
    registered = {link.id for link in live.targets if live.has(link)}
    # An address that is not wanted just now is kept too: its manifest may only be broken.
    owners = {address: owner for address, owner in live.interfaces.items() if address in registered}
    others = [pair for pair in record.interfaces.items() if pair[0] not in owners]
    interfaces = dict([*others, *owners.items()][-MOST_ADDRESSES:])
    return replace(record, links=links, interfaces=interfaces)


def record_zones(record: GroupRecord, entries: Sequence[Entry], live: Live) -> GroupRecord:
    """AWS stops showing a target's zone when its drain ends, and a repair may come later."""
    wanted = {target.link.id for entry in entries for target in entry.targets}
    zones = dict(record.zones)
    for link, target in live.details.items():
        if link.id in wanted and link.id not in live.interfaces and target.availability_zone:
            zones[link.id] = target.availability_zone
    named = [(address, zone) for address, zone in zones.items() if zone != "all"]
    return replace(record, zones=dict(named[-MOST_ADDRESSES:]))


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
    histories: Histories, blind: Iterable[Call], absent: Mapping[Link, Gap], now: float
) -> GroupRecord:
    """A deliberate removal that names no links holds those that went missing with it."""
    record = histories.record
    blamed = [
        replace(call, id=f"{call.id}/{link.key}", links=(link,))
        for call in blind
        for link, gap in absent.items()
        if call.is_about_asgs == link.is_attachment
        and call.caller.intent(gap.settings) is Intent.DELIBERATE
        and 0 <= (histories[link].state.missing_since or now) - call.at <= BLIND_SECONDS
        and histories[link].explanation() is None
    ]
    return record_calls(record, blamed) if blamed else record
