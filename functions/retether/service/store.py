"""Memory, holds and incidents, as typed records."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import msgspec
from msgspec import Struct

from retether.aws.table import Record
from retether.clock import Clock
from retether.core.links import Group
from retether.core.memory import (
    HISTORY_SECONDS,
    Controls,
    Incident,
    Memory,
    Notices,
    Pulse,
    SweepState,
)
from retether.core.text import id_prefix
from retether.errors import ConflictError, RetetherError

T = TypeVar("T", bound=Memory | Controls | SweepState | Pulse | Notices)
S = TypeVar("S", Controls, SweepState, Pulse, Notices)

UPDATE_ATTEMPTS = 8
_STACK_RECORDS = {Controls: "controls", SweepState: "sweep", Pulse: "pulse", Notices: "notices"}


class Records(Protocol):
    def get(self, kind: str, name: str) -> Record | None: ...

    def all(self, kind: str, from_name: str = " ") -> Iterator[Record]: ...

    def put(
        self, kind: str, name: str, json: bytes, *, replacing: str | None, expires: float | None
    ) -> str: ...

    def delete(self, kind: str, name: str) -> None: ...


class LocalRecords:
    """Stands in for the table for one command, when no stack is deployed.

    If it is not known whether one is, every use fails with the reason: its holds would apply.
    """

    def __init__(self, failure: RetetherError | None = None) -> None:
        self._failure = failure
        self._records: dict[tuple[str, str], Record] = {}

    def get(self, kind: str, name: str) -> Record | None:
        return self._open().get((kind, name))

    def all(self, kind: str, from_name: str = " ") -> Iterator[Record]:
        return (r for (of, name), r in self._open().items() if of == kind and name >= from_name)

    def put(
        self, kind: str, name: str, json: bytes, *, replacing: str | None, expires: float | None
    ) -> str:
        self._open()[kind, name] = Record(json, "local")
        return "local"

    def delete(self, kind: str, name: str) -> None:
        self._open().pop((kind, name), None)

    def _open(self) -> dict[tuple[str, str], Record]:
        if self._failure:
            raise self._failure
        return self._records


class Stored(Struct, Generic[T], frozen=True):
    value: T
    revision: str | None = None


class Store:
    def __init__(self, records: Records, clock: Clock) -> None:
        self._records = records
        self._clock = clock

    def memory(self, group: Group) -> Stored[Memory]:
        return self._load(Memory(group))

    def memories(self) -> dict[Group, Stored[Memory]]:
        found = (_decode(record, Memory) for record in self._records.all("group"))
        return {stored.value.group: stored for stored in found}

    def stack_record(self, kind: type[S]) -> Stored[S]:
        return self._load(kind())

    def save(self, read: Stored[T], value: T) -> Stored[T]:
        """Raises ConflictError if the record has changed since it was read."""
        if value == read.value:
            return read
        # A removal by hand is kept even for a group that no manifest has ever listed, for a time.
        unlisted = isinstance(value, Memory) and not (value.entry_digest or value.holds)
        revision = self._records.put(
            *_address(value),
            msgspec.json.encode(value),
            replacing=read.revision,
            expires=self._clock.now() + HISTORY_SECONDS if unlisted else None,
        )
        return Stored(value, revision)

    def update(self, start: T | Stored[T], change: Callable[[T], T]) -> Stored[T]:
        """Apply a change to the latest record. `start` is an earlier read, or a blank record."""
        stored = start if isinstance(start, Stored) else self._load(start)
        for _ in range(UPDATE_ATTEMPTS - 1):
            with suppress(ConflictError):
                return self.save(stored, change(stored.value))
            stored = self._load(stored.value)
        return self.save(stored, change(stored.value))

    def file(self, incident: Incident) -> None:
        """Keep a closed incident in a record of its own."""
        earlier = self._records.get("incident", incident.id)
        self._records.put(
            "incident",
            incident.id,
            msgspec.json.encode(incident),
            replacing=earlier.revision if earlier else None,
            expires=incident.active_at + HISTORY_SECONDS,
        )

    def incidents(self, since: float = 0.0) -> list[Incident]:
        """Open and closed ones that began since then, the newest first."""
        # Groups are read first, so one that is filed in between is seen twice and not missed.
        memories = [stored.value for stored in self.memories().values()]
        found = {i.id: i for m in memories for i in (*m.unfiled, m.incident) if i}
        for record in self._records.all("incident", id_prefix(since)):
            incident = msgspec.json.decode(record.json, type=Incident)
            found[incident.id] = incident
        # DynamoDB takes days to delete what has expired.
        oldest = self._clock.now() - HISTORY_SECONDS
        kept = (i for i in found.values() if i.opened_at >= since and i.active_at >= oldest)
        return sorted(kept, key=lambda incident: incident.opened_at, reverse=True)

    def forget_groups(self, chosen: Callable[[str], bool]) -> None:
        """Delete all that is known of the groups with these names, holds and history included."""
        for group in self.memories():
            if chosen(group.name):
                self._records.delete("group", group.key)
        for record in self._records.all("incident"):
            incident = msgspec.json.decode(record.json, type=Incident)
            if chosen(incident.group.name):
                self._records.delete("incident", incident.id)

    def _load(self, blank: T) -> Stored[T]:
        record = self._records.get(*_address(blank))
        return _decode(record, type(blank)) if record else Stored(blank)


def _address(value: Memory | Controls | SweepState | Pulse | Notices) -> tuple[str, str]:
    if isinstance(value, Memory):
        return "group", value.group.key
    return "stack", _STACK_RECORDS[type(value)]


def _decode(record: Record, kind: type[T]) -> Stored[T]:
    return Stored(msgspec.json.decode(record.json, type=kind), record.revision)
