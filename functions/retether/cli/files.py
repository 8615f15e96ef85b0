"""Reads the files, folders and standard input that commands are given."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from retether.core.text import printable
from retether.errors import RetetherError
from retether.manifest.parse import MAX_BYTES
from retether.manifest.schema import SUFFIXES

STDIN = "-"


def read_input(path: str | Path, limit: int = -1) -> bytes:
    """A file's content, or standard input's for `-`, up to `limit` bytes if one is given."""
    try:
        if str(path) != STDIN:
            with Path(path).open("rb") as file:
                return file.read(limit)
        if sys.stdin is None or sys.stdin.isatty():
            raise RetetherError("Nothing is piped to standard input. Pipe a file in, or name one.")
        return sys.stdin.buffer.read(limit)
    except OSError as error:
        _unreadable(error, path)


def manifest_files(path: str | Path) -> list[Path]:
    """The path itself if it is a file. For a folder, every manifest below it that is not hidden."""
    if not str(path):
        raise RetetherError("A path is empty. Name a manifest, or a folder of them.")
    if str(path) == STDIN or not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir can raise
        return [Path(path)]
    found = []
    for folder, folders, names in os.walk(path, onerror=lambda error: _unreadable(error, path)):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [
            Path(folder, name)
            for name in names
            if name.lower().endswith(SUFFIXES) and not name.startswith(".")
        ]
    if not found:
        raise RetetherError(
            f"{printable(str(path))} holds no manifest. "
            f"Name a folder with files that end in {', '.join(SUFFIXES)}."
        )
    return sorted(found)


def read_manifests(path: str, stdin_name: str = "standard input") -> Iterator[tuple[str, bytes]]:
    """The name and the content of each manifest at a path."""
    for file in manifest_files(path):
        yield stdin_name if str(file) == STDIN else str(file), read_input(file, MAX_BYTES + 1)


def _unreadable(error: OSError, path: str | Path) -> NoReturn:
    match error:
        case IsADirectoryError():
            fix = "Name a file in it."
        case PermissionError():
            fix = "Check its permissions."
        case _:
            fix = "Check the path."
    name = printable(str(error.filename or path))
    raise RetetherError(f"Cannot read {name}: {error.strerror}. {fix}") from error
