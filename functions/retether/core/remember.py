"""Brings a group's memory up to date with calls heard of and with a fresh read."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from retether.core.callers import Intent, Tool
from retether.core.calls import Action, Call
from retether.core.desired import Entry, most_cautious
from retether.core.gaps import Gap, selects
from retether.core.links import Link
from retether.core.live import Live
from retether.core.memory import HISTORY_SECONDS, AsgState, LinkState, Memory
from retether.core.removals import Histories, LinkHistory
from retether.core.waits import FIGHT_REPAIRS, FIGHT_SECONDS

RECENT_SECONDS = 3600
"""How long calls and repairs are kept once they bear on no gap."""
MOST_CALLS = 2000
FIRST_LOOK_SECONDS = 360
"""A first read this soon after an entry changed stands for what its author saw."""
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


def entry_digest(entries: Iterable[Entry]) -> str:
    """Changes when what is wanted does, but not when a file is only saved again or reordered."""
    wanted = sorted(
        msgspec.json.encode((entry.arn, entry.settings, wish), order="deterministic")
        for entry in entries
        for wish in (None, *entry.selectors, *entry.targets)
    )
    return blake2b(b"".join(wanted), digest_size=8).hexdigest()


def record_read(
    memory: Memory, entries: Sequence[Entry], live: Live, absent: Mapping[Link, Gap]
) -> Memory:
    calls = [replace(c, links=tuple(link.on(live.port) for link in c.links)) for c in memory.calls]
    memory = replace(memory, port=live.port or memory.port, calls=tuple(calls))
    histories = Histories(memory)
    removed = [link for link in histories.calls if histories[link].of(Action.REMOVE)]
    links = {
        link.key: _link_state(histories[link], link, live, link in absent)
        for link in (*map(Link.from_key, memory.links), *removed, *absent)
    }
    registered = {link.id for link in live.targets if live.has(link)}
    wanted = {target.link.id for entry in entries for target in entry.targets}
    interfaces = {
        **{address: owner for address, owner in memory.interfaces.items() if address in wanted},
        **{address: owner for address, owner in live.interfaces.items() if address in registered},
    }
    return replace(
        memory, links=links, interfaces=interfaces, asgs=_asg_states(memory, entries, live)
    )


def _link_state(history: LinkHistory, link: Link, live: Live, is_gap: bool) -> LinkState:
    state = history.state
    if state.seen_at > live.at:
        return state  # Another worker has read since.
    if state.write and not state.write.confirmed and (live.has(link) or history.unanswered()):
        # A removal after the write shows that it worked, even if no read came in between.
        state = _count_repair(state, state.write.at)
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


def _asg_states(memory: Memory, entries: Sequence[Entry], live: Live) -> dict[str, AsgState]:
    histories, states = Histories(memory), {}
    for name, asg in sorted(live.asgs.items()):
        link, known = Link.attachment(name), memory.asgs.get(name, AsgState())
        if not (live.has(link) or selects(entries, asg)):
            continue
        history = histories[link]
        created = history.of(Action.CREATE)
        arrived_at = max([history.added_at, *(call.at for call in created)])
        states[name] = AsgState(
            (known.attached_since or live.at) if live.has(link) else None,
            known.seen_attached or name in live.attachments or bool(history.of(Action.REMOVE)),
            known.known_to_author and live.has(link) and arrived_at <= memory.entry_changed_at,
            known.made_by_codedeploy or any(c.caller.tool is Tool.CODEDEPLOY for c in created),
        )
    return states


def record_entry(
    memory: Memory, entries: Sequence[Entry], live: Live, absent: Mapping[Link, Gap]
) -> Memory:
    """When the published entry has changed, note which attached ASGs its author knew of."""
    digest = entry_digest(entries)
    if digest == memory.entry_digest:
        return memory
    changed_at = max(entry.changed_at for entry in entries)
    histories = Histories(memory)
    detached = [histories[link].state for link in absent if link.is_attachment]
    # An edit made after a cutover, such as a switch to enforce, does not call the old ASG back.
    cut_over = any((state.missing_since or live.at) < changed_at for state in detached)
    first_look_counts = not detached and live.at - changed_at <= FIRST_LOOK_SECONDS

    def was_there(name: str, state: AsgState) -> bool:
        if state.attached_since is None or cut_over:
            return state.known_to_author
        history = histories[Link.attachment(name)]
        arrivals = [call.at for call in (*history.of(Action.ADD), *history.of(Action.CREATE))]
        if arrivals:
            return max(arrivals) <= changed_at
        return state.attached_since <= changed_at or first_look_counts

    asgs = {
        name: replace(state, known_to_author=was_there(name, state))
        for name, state in memory.asgs.items()
    }
    return replace(memory, entry_digest=digest, entry_changed_at=changed_at, asgs=asgs)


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
    settings = most_cautious(entry.settings for entry in entries)
    wanted = {target.link.id for entry in entries for target in entry.targets}
    wanted |= {instance for asg in live.asgs.values() for instance in asg.instances}
    holding, standing = set(), set()
    for link in histories.calls:
        for call in histories[link].holding(settings):
            pulled_lately = call.caller.by_hand and now - call.at < HISTORY_SECONDS
            if pulled_lately or link in absent or link.id in wanted:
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
