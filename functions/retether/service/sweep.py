"""Looks over the protected groups, keeps their memory current, and queues those that need work."""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from retether.aws.session import batches
from retether.aws.trail import trail_is_logging
from retether.core.assess import assess
from retether.core.desired import Desired
from retether.core.links import Group
from retether.core.memory import Controls, Memory, SweepState
from retether.core.messages import MOST_HOPS, Check, Heartbeat, Survey
from retether.core.remember import entry_digest
from retether.core.situation import Purpose
from retether.errors import AwsError, ConflictError
from retether.service.installation import Installation
from retether.service.reading import read_interfaces
from retether.service.screening import Screen
from retether.service.store import Stored

GROUPS_PER_LEG = 100
LEASE_SECONDS = 240
"""Renewed after each leg. It is shorter than the schedule, so a sweep that dies delays none."""
GROUPS_PER_SURVEY = 25
SURVEY_PAUSE_SECONDS = 6
"""A worker surveys a little at a time, so that repairs keep their share of the rate limit."""

Memories = Mapping[Group, Stored[Memory]]


class SweepSummary(Struct):
    protected: int
    broken_manifests: int
    open_outages: int
    groups_with_gaps: int
    swept: int = 0
    queued: int = 0
    unreadable: list[str] = []
    skipped: bool = False
    """Another sweep was still running."""


def sweep(stack: Installation, deadline: float) -> SweepSummary:
    """Starts where the last sweep stopped, so one that runs out of time starves no group."""
    stack.queue.send(Heartbeat(_trail_is_logging(stack)))
    desired, memories = stack.manifests(), stack.store.memories()
    summary = SweepSummary(
        len(desired.groups),
        len(desired.broken),
        sum(stored.value.outage for stored in memories.values()),
        sum(bool(stored.value.findings) for stored in memories.values()),
    )
    lease = _take_lease(stack)
    if lease is None:
        summary.skipped = True
        return summary
    try:
        for group, stored in memories.items():
            if group not in desired.groups and _has_loose_ends(stored.value):
                stack.queue.send(Check(group))
        groups = sorted(desired.groups)
        start = bisect_right(groups, lease.value.resume_after) if lease.value.resume_after else 0
        visit = partial(_visit, stack, Screen(stack.aws, desired.groups), desired, memories, 0)
        for leg in batches(groups[start:] + groups[:start], GROUPS_PER_LEG):
            for group, outcome in zip(leg, stack.aws.each(visit, leg), strict=True):
                summary.swept += 1
                summary.queued += outcome is True
                if isinstance(outcome, AwsError):
                    summary.unreadable.append(f"{group.name}: {outcome}")
            now = stack.aws.clock.now()
            lease = stack.store.save(lease, SweepState(now + LEASE_SECONDS, leg[-1], now))
            if now > deadline:
                break
    finally:
        with suppress(ConflictError):
            ended = replace(lease.value, running_until=0.0, finished_at=stack.aws.clock.now())
            stack.store.save(lease, ended)
    return summary


def survey(stack: Installation, desired: Desired, request: Survey) -> None:
    """A worker's small sweep, after a manifest changed or an event that named no group."""
    memories = stack.store.memories()

    def is_due(group: Group) -> bool:
        known = memories[group].value.entry_digest if group in memories else None
        changed = known != entry_digest(desired.groups[group])
        return (request.after is None or group > request.after) and (
            changed or not request.changed_only
        )

    due = sorted(filter(is_due, desired.groups))
    now, later = due[:GROUPS_PER_SURVEY], due[GROUPS_PER_SURVEY:]
    if now:
        screen = Screen(stack.aws, {group: desired.groups[group] for group in now})
        stack.aws.each(partial(_visit, stack, screen, desired, memories, request.hops), now)
    if later and request.hops < MOST_HOPS:
        stack.queue.send(
            replace(request, after=now[-1], hops=request.hops + 1), SURVEY_PAUSE_SECONDS
        )


def _visit(
    stack: Installation,
    screen: Screen,
    desired: Desired,
    memories: Memories,
    hops: int,
    group: Group,
) -> bool | AwsError:
    """Returns whether the group was queued, or why it could not be read."""
    entries, stored = desired.groups[group], memories.get(group) or Stored(Memory(group))
    try:
        live = screen.look(group)
        live = replace(live, interfaces=read_interfaces(stack.aws, live, entries))
        seen = assess(entries, live, stored.value, Controls(), Purpose.AUDIT)
        if seen.look_again_at or _has_loose_ends(seen.memory):
            stack.queue.send(Check(group, tuple(live.asgs), hops=hops))
            return True
        with suppress(ConflictError):  # A worker has looked since, and knows better.
            stack.store.save(stored, seen.memory)
    except AwsError as error:
        return error
    return False


def _has_loose_ends(memory: Memory) -> bool:
    return bool(memory.findings or memory.incident or memory.unfiled)


def _take_lease(stack: Installation) -> Stored[SweepState] | None:
    state, now = stack.store.stack_record(SweepState), stack.aws.clock.now()
    if state.value.running_until <= now:
        with suppress(ConflictError):
            return stack.store.save(state, replace(state.value, running_until=now + LEASE_SECONDS))
    return None


def _trail_is_logging(stack: Installation) -> bool | None:
    try:
        return trail_is_logging(stack.aws)
    except AwsError:
        return None
