"""Looks over the protected groups, keeps their memory current, and queues those that need work."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from retether.aws.threads import batches
from retether.aws.trail import trail_is_logging
from retether.core.assess import assess
from retether.core.desired import Desired
from retether.core.links import Group
from retether.core.memory import Controls, Memory, SweepState
from retether.core.messages import MOST_HOPS, Check, Heartbeat, Survey
from retether.core.situation import Purpose
from retether.core.successors import entry_digest
from retether.errors import AwsError, ConflictError
from retether.service.installation import Installation
from retether.service.reading import read_interfaces
from retether.service.screening import Screen
from retether.service.store import Stored

WIND_DOWN_SECONDS = 90
GROUPS_PER_LEG = 200
"""The sweep notes its place after each leg, in case it is killed."""
GROUPS_PER_SURVEY = 25
SURVEY_PAUSE_SECONDS = 6
"""A worker surveys a little at a time, so that repairs keep their share of the rate limit."""


class SweepSummary(Struct):
    protected: int
    broken_manifests: int
    open_outages: int
    groups_with_gaps: int
    skipped: bool = False
    """Another sweep was still running."""
    swept: int = 0
    queued: int = 0
    unreadable: list[str] = []


def sweep(stack: Installation, killed_at: float) -> SweepSummary:
    """Starts where the last sweep stopped, so one that runs out of time starves no group."""
    stack.queue.send(Heartbeat(_trail_is_logging(stack)))
    desired, memories = stack.manifests(), stack.store.memories()
    summary = SweepSummary(
        len(desired.groups),
        len(desired.broken),
        sum(stored.value.outage for stored in memories.values()),
        sum(bool(stored.value.findings) for stored in memories.values()),
    )
    lease = _take_lease(stack, killed_at)
    if lease is None:
        return replace(summary, skipped=True)
    try:
        for group, stored in memories.items():
            if group not in desired.groups and _has_loose_ends(stored.value):
                stack.queue.send(Check(group))
        groups, last = sorted(desired.groups), lease.value.resume_after
        start = bisect_right(groups, last) if last else 0
        round_ = _Round(stack, desired, memories, deadline=killed_at - WIND_DOWN_SECONDS)
        for leg in batches(groups[start:] + groups[:start], GROUPS_PER_LEG):
            if visited := round_.visit(leg):
                summary.swept += len(visited)
                lease = stack.store.save(lease, replace(lease.value, resume_after=visited[-1]))
        return replace(summary, queued=len(round_.queued), unreadable=round_.unreadable)
    finally:
        with suppress(ConflictError):
            ended = replace(lease.value, running_until=0.0, finished_at=stack.aws.clock.now())
            stack.store.save(lease, ended)


def survey(stack: Installation, desired: Desired, request: Survey) -> None:
    """A worker's small sweep, after a manifest changed or an event that named no group."""
    memories = stack.store.memories()
    due = sorted(group for group in desired.groups if not request.after or group > request.after)
    if request.changed_only:
        digests = {group: stored.value.entry_digest for group, stored in memories.items()}
        due = [group for group in due if digests.get(group) != entry_digest(desired.groups[group])]
    if request.after is None:
        # A release or a switch to enforce is for the gaps already known, wherever they sort.
        troubled = [memories[g].value for g in due if g in memories and memories[g].value.findings]
        for memory in sorted(troubled, key=lambda memory: not memory.outage):
            stack.queue.send(Check(memory.group))
    now, later = due[:GROUPS_PER_SURVEY], due[GROUPS_PER_SURVEY:]
    part = Desired({group: desired.groups[group] for group in now})
    _Round(stack, part, memories, hops=request.hops).visit(now)
    if later and request.hops < MOST_HOPS:
        rest = replace(request, after=now[-1], hops=request.hops + 1)
        stack.queue.send(rest, SURVEY_PAUSE_SECONDS)


class _Round:
    def __init__(
        self,
        stack: Installation,
        desired: Desired,
        memories: Mapping[Group, Stored[Memory]],
        *,
        deadline: float = inf,
        hops: int = 0,
    ) -> None:
        self.queued: list[Group] = []
        self.unreadable: list[str] = []
        self._stack = stack
        self._desired = desired
        self._memories = memories
        self._deadline = deadline
        self._hops = hops
        self._screen = Screen(stack.aws, desired.groups)

    def visit(self, groups: Sequence[Group]) -> Sequence[Group]:
        """Returns those that were reached in time, up to the first that was not."""
        reached = self._stack.aws.threads.each(self._visit, groups)
        return groups[: len(list(takewhile(bool, reached)))]

    def _visit(self, group: Group) -> bool:
        if self._stack.aws.clock.now() > self._deadline:
            return False
        try:
            self._look(group)
        except AwsError as error:
            self.unreadable.append(f"{group.name}: {error}")
        return True

    def _look(self, group: Group) -> None:
        entries = self._desired.groups[group]
        stored = self._memories.get(group) or Stored(Memory(group))
        live = self._screen.look(group)
        live = replace(live, interfaces=read_interfaces(self._stack.aws, live, entries))
        seen = assess(entries, live, stored.value, Controls(), Purpose.AUDIT)
        if seen.look_again_at or _has_loose_ends(seen.memory):
            self._stack.queue.send(Check(group, tuple(live.asgs), hops=self._hops))
            self.queued.append(group)
        else:
            with suppress(ConflictError):  # A worker has looked since, and knows better.
                self._stack.store.save(stored, seen.memory)


def _has_loose_ends(memory: Memory) -> bool:
    return bool(memory.findings or memory.incident or memory.unfiled)


def _take_lease(stack: Installation, until: float) -> Stored[SweepState] | None:
    state = stack.store.stack_record(SweepState)
    if state.value.running_until <= stack.aws.clock.now():
        with suppress(ConflictError):
            return stack.store.save(state, replace(state.value, running_until=until))
    return None


def _trail_is_logging(stack: Installation) -> bool | None:
    try:
        return trail_is_logging(stack.aws)
    except AwsError:
        return None
