"""Which recorded removals still count for a link.

Events come late, twice and out of order, and reads can be stale. So nothing here depends on the
order of arrival, and each doubt is settled the cautious way: a hold lasts, and a wait is kept.
"""

from collections.abc import Collection, Iterable
from math import floor

from msgspec import Struct
from msgspec.structs import replace

from retether.core.model.callers import Intent, Tool
from retether.core.model.calls import Action, Call
from retether.core.model.desired import Settings
from retether.core.model.links import Link
from retether.core.records.group import GroupRecord, LinkState, Write
from retether.core.timing import HOLD_PROOF_SECONDS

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
    """A group's record, with the history of each of its links."""

    def __init__(self, record: GroupRecord, calls: dict[Link, list[Call]] | None = None) -> None:
        self.record = record
        self.calls = _by_link(record.calls) if calls is None else calls
        self._holds = frozenset(record.holding)

    def __getitem__(self, link: Link) -> LinkHistory:
        state = self.record.links.get(link.key, LinkState())
        return LinkHistory(self.calls.get(link, []), state, self._holds)

    def of(self, changed: GroupRecord) -> "Histories":
        """For a later version of the record. Sorting 1,000 links' calls again would be slow."""
        return Histories(changed, self.calls if changed.calls is self.record.calls else None)


def _by_link(calls: Iterable[Call]) -> dict[Link, list[Call]]:
    found: dict[Link, list[Call]] = {}
    for call in calls:
        for link in call.links:
            found.setdefault(link, []).append(call)
    return found
