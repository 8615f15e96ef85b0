"""Describes each published manifest: its size, its age and whether it is valid."""

from msgspec import Struct

from retether.aws.bucket import Listed
from retether.core.model.desired import BrokenManifest
from retether.core.text import timestamp
from retether.errors import AwsError
from retether.operations.connection import Connection


class Published(Struct, frozen=True):
    name: str
    size: int
    changed: str
    state: str
    """`valid`, `broken`, or `unreadable` if the caller is not allowed to fetch it."""
    groups: int = 0
    modes: list[str] = []
    problems: tuple[str, ...] = ()


def describe_published(connection: Connection) -> list[Published]:
    listed = connection.bucket.list()
    described = connection.aws.threads.each(lambda item: _describe(item, connection), listed)
    return [file for file in described if file]


def _describe(item: Listed, connection: Connection) -> Published | None:
    """None if the file was deleted after the bucket was listed."""
    facts = item.name, item.size, timestamp(item.changed_at)
    try:
        file = connection.bucket.get(item.name, item.size)
    except AwsError as error:
        if not error.denied:
            raise
        return Published(*facts, "unreadable", problems=(f"{item.name}: {error}",))
    if file is None:
        return None
    loaded = connection.load(file.data, item.name)
    if isinstance(loaded, BrokenManifest):
        return Published(*facts, "broken", problems=loaded.problems)
    modes = sorted({str(entry.settings.mode) for entry in loaded})
    return Published(*facts, "valid", len({entry.group for entry in loaded}), modes)
