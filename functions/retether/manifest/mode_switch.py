"""Changing a manifest that a person wrote, without touching its comments or layout."""

import re

from msgspec.structs import replace

from retether.core.model.desired import Mode
from retether.errors import RetetherError
from retether.manifest.nodes import read_tree
from retether.manifest.parse import parse
from retether.manifest.problems import Problems


def with_mode(data: bytes, source: str, mode: Mode) -> bytes:
    """The same bytes, but for the one word that is the top-level mode."""
    manifest, at = parse(data, source), read_tree(data, Problems(source)).find("mode")
    start = sum(map(len, data.splitlines(keepends=True)[: at.line])) + at.column
    word = rf"(?i)(?<![&\w-]){manifest.mode}\b"
    rest = re.sub(word.encode(), mode.encode(), data[start:], count=1)
    edited = data[:start] + rest
    # UTF-16 hides the word, and an anchor shares it with entries that must keep their own mode.
    if parse(edited, source) != replace(manifest, mode=mode):
        raise RetetherError(f"--mode cannot change {source} safely. Write `mode: {mode}` in it.")
    return edited
