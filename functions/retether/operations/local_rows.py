"""Stands in for the stack's table when no stack is deployed."""

from collections.abc import Iterator

from retether.aws.table import TableRow
from retether.errors import RetetherError


class LocalRows:
    """Stands in for the table for one command, when no stack is deployed.

    If it is not known whether one is, every use fails with the reason: its holds would apply.
    """

    def __init__(self, failure: RetetherError | None = None) -> None:
        self._failure = failure
        self._rows: dict[tuple[str, str], TableRow] = {}

    def get(self, kind: str, name: str) -> TableRow | None:
        return self._open().get((kind, name))

    def all(self, kind: str, from_name: str = " ") -> Iterator[TableRow]:
        return (r for (of, name), r in self._open().items() if of == kind and name >= from_name)

    def put(
        self, kind: str, name: str, json: bytes, *, replacing: str | None, expires: float | None
    ) -> str:
        self._open()[kind, name] = TableRow(json, "local")
        return "local"

    def delete(self, kind: str, name: str) -> None:
        self._open().pop((kind, name), None)

    def _open(self) -> dict[tuple[str, str], TableRow]:
        if self._failure:
            raise self._failure
        return self._rows
