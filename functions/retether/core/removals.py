"""Which recorded removals still count for a link.

Events come late, twice and out of order, and reads can be stale. So nothing here depends on the
order of arrival, and each doubt is settled the cautious way: a hold lasts, and a wait is kept.
"""

from collections import defaultdict
from collections.abc import Collection
from math import floor

from msgspec import Struct
from msgspec.structs import replace

from retether.core.callers import Intent, Tool
from retether.core.calls import Action, Call
from retether.core.desired import Settings
from retether.core.links import Link
from retether.core.memory import LinkState, Memory, Write

HOLD_PROOF_SECONDS = 30
"""How long after a removal a read must come to prove that the link is back, and not stale."""
STALE_SECONDS = 2.5
"""The same, where a mistake costs only a wait."""
LATE_EVENT_SECONDS = 120
"""A removal this much older than the gap's first sighting may belong to an earlier gap."""


class LinkHistory(Struct, frozen=True):
    calls: list[Call]
    """In the order of their times."""
    state: LinkState
    known_holds: Collection[str]

    @property
    def added_at(self) -> float:
        # retether's own call proves nothing: AWS may have lost it.
        adds = (call for call in self.of(Action.ADD) if call.caller.tool is not Tool.RETETHER)
        return max((call.at for call in adds), default=0.0)

    def of(self, action: Action) -> list[Call]:
        return [call for call in self.calls if call.action is action]

    def standing(self) -> list[Call]:
        """The removals that no later add or read has ended."""
        return self._standing(self.state.seen_at)

    def standing_ids(self) -> tuple[str, ...]:
        return tuple(call.id for call in self.standing())

    def holding(self, settings: Settings) -> list[Call]:
        return self._deliberate(self.standing(), settings)

    def unanswered(self) -> list[Call]:
        """The standing removals that the link is not known to have come back from."""
        write = self.state.write
        if write and write.failed and not write.confirmed:
            write = None
        return [
            call
            for call in self.standing()
            if call.id not in self.state.spent
            and not (write and (call.id in write.answers or call.at < floor(write.at)))
        ]

    def explanation(self) -> Call | None:
        """The removal that made the present gap, if one is on record. Only it shortens a wait."""
        earliest = max(
            (self.state.missing_since or 0.0) - LATE_EVENT_SECONDS,
            self.state.seen_at - STALE_SECONDS,
        )
        return next((call for call in reversed(self.unanswered()) if call.at >= earliest), None)

    def overridden(self, write: Write, settings: Settings) -> list[Call]:
        """Deliberate removals that a repair undid before their events came."""
        if any(call.at > write.at for call in self.of(Action.REMOVE)):
            return []  # It has left again since, so the repair is not why it is there.
        # An add after the write is its consequence: Auto Scaling registering the members.
        earlier = replace(self, calls=[call for call in self.calls if call.at < floor(write.at)])
        ties = [call for call in self.of(Action.REMOVE) if call.at == floor(write.at)]
        return self._deliberate([*earlier._standing(write.seen_before), *ties], settings)

    def _standing(self, seen_at: float) -> list[Call]:
        added_at = self.added_at
        # A caller who removes and adds in one second has put it back, if a read then shows it.
        put_back = {(call.at, call.caller) for call in self.of(Action.ADD)}
        return [
            call
            for call in self.of(Action.REMOVE)
            if call.at >= added_at
            and call.at + HOLD_PROOF_SECONDS > seen_at
            and not ((call.at, call.caller) in put_back and call.at + STALE_SECONDS < seen_at)
        ]

    def _deliberate(self, removals: list[Call], settings: Settings) -> list[Call]:
        return [
            call
            for call in removals
            if (call.id in self.known_holds or call.caller.intent(settings) is Intent.DELIBERATE)
            and call.id not in self.state.released
        ]


class Histories:
    """Each link's history within one group's memory."""

    def __init__(self, memory: Memory) -> None:
        self._states = memory.links
        self._holds = frozenset(memory.holding)
        self.calls: dict[Link, list[Call]] = defaultdict(list)
        for call in memory.calls:
            for link in call.links:
                self.calls[link].append(call)

    def __getitem__(self, link: Link) -> LinkHistory:
        return LinkHistory(
            self.calls.get(link, []), self._states.get(link.key, LinkState()), self._holds
        )
