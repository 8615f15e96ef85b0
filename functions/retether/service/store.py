"""Memory, holds and incidents, as typed records."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Protocol, TypeVar, cast

import msgspec
from msgspec import Struct

from retether.aws.table import TableRow
from retether.clock import Clock
from retether.core.model.links import Group
from retether.core.records.group import GroupRecord
from retether.core.records.incident import Incident
from retether.core.records.stack import Controls, HistoryReading, Notices, Pulse, SweepState
from retether.core.text import id_prefix
from retether.core.timing import KEEP_SECONDS
from retether.service.conflicts import despite_conflicts

T = TypeVar("T", bound=GroupRecord | Controls | SweepState | Pulse | Notices | HistoryReading)
S = TypeVar("S", Controls, SweepState, Pulse, Notices, HistoryReading)

_STACK_RECORDS = {
    Controls: "controls",
    SweepState: "sweep",
    Pulse: "pulse",
    Notices: "notices",
    HistoryReading: "history",
}


class Rows(Protocol):
    def get(self, kind: str, name: str) -> TableRow | None: ...

    def all(self, kind: str, from_name: str = " ") -> Iterator[TableRow]: ...

    def put(
        self, kind: str, name: str, json: bytes, *, replacing: str | None, expires: float | None
    ) -> str: ...

    def delete(self, kind: str, name: str) -> None: ...


class Stored(Struct, Generic[T], frozen=True):
    value: T
    revision: str | None = None


class Store:
    def __init__(self, rows: Rows, clock: Clock) -> None:
        self._rows = rows
        self._clock = clock

    def group_record(self, group: Group) -> Stored[GroupRecord]:
        return self._load(GroupRecord(group))

    def group_records(self) -> dict[Group, Stored[GroupRecord]]:
        found = (_decode(row, GroupRecord) for row in self._rows.all("group"))
        return {stored.value.group: stored for stored in found}

    def stack_record(self, kind: type[S]) -> Stored[S]:
        return self._load(kind())

    def save(self, read: Stored[T], value: T) -> Stored[T]:
        """Raises ConflictError if the record has changed since it was read."""
        if value == read.value:
            return read
        # A removal by hand is kept even for a group that no manifest has ever listed, for a time.
        unlisted = isinstance(value, GroupRecord) and not (value.entry_digest or value.holds)
        revision = self._rows.put(
            *_address(value),
            msgspec.json.encode(value),
            replacing=read.revision,
            expires=self._clock.now() + KEEP_SECONDS if unlisted else None,
        )
        return Stored(value, revision)

    def update(self, start: T | Stored[T], change: Callable[[T], T]) -> Stored[T]:
        """Apply a change to the latest record. `start` is an earlier read, or a blank record."""
        earlier_read = iter([start] if isinstance(start, Stored) else [])
        blank = _blank(start.value) if isinstance(start, Stored) else start

        def attempt() -> Stored[T]:
            stored = next(earlier_read, None) or self._load(blank)
            return self.save(stored, change(stored.value))

        return despite_conflicts(attempt)

    def file(self, incident: Incident) -> None:
        """Keep a closed incident in a record of its own."""
        earlier = self._rows.get("incident", incident.id)
        self._rows.put(
            "incident",
            incident.id,
            msgspec.json.encode(incident),
            replacing=earlier.revision if earlier else None,
            expires=incident.active_at + KEEP_SECONDS,
        )

    def incidents(
        self, since: float = 0.0, records: Iterable[GroupRecord] | None = None
    ) -> list[Incident]:
        """Open and closed ones that began since then, the newest first.

        A caller that has just read every group's record can pass those in.
        """
        # Groups are read first, so one that is filed in between is seen twice and not missed.
        if records is None:
            records = [stored.value for stored in self.group_records().values()]
        found = {i.id: i for m in records for i in (*m.unfiled, m.incident) if i}
        for row in self._rows.all("incident", id_prefix(since)):
            incident = msgspec.json.decode(row.json, type=Incident)
            found[incident.id] = incident
        # DynamoDB takes days to delete what has expired.
        oldest = self._clock.now() - KEEP_SECONDS
        kept = (i for i in found.values() if i.opened_at >= since and i.active_at >= oldest)
        return sorted(kept, key=lambda incident: incident.opened_at, reverse=True)

    def forget_groups(self, chosen: Callable[[str], bool]) -> None:
        """Delete all that is known of the groups with these names, holds and history included."""
        for group in self.group_records():
            if chosen(group.name):
                self._rows.delete("group", group.key)
        for row in self._rows.all("incident"):
            incident = msgspec.json.decode(row.json, type=Incident)
            if chosen(incident.group.name):
                self._rows.delete("incident", incident.id)

    def _load(self, blank: T) -> Stored[T]:
        row = self._rows.get(*_address(blank))
        return _decode(row, type(blank)) if row else Stored(blank)


def _blank(value: T) -> T:
    return cast(T, GroupRecord(value.group) if isinstance(value, GroupRecord) else type(value)())


def _address(
    value: GroupRecord | Controls | SweepState | Pulse | Notices | HistoryReading,
) -> tuple[str, str]:
    if isinstance(value, GroupRecord):
        return "group", value.group.key
    return "stack", _STACK_RECORDS[type(value)]


def _decode(row: TableRow, kind: type[T]) -> Stored[T]:
    return Stored(msgspec.json.decode(row.json, type=kind), row.revision)
