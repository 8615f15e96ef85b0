"""Changes the mode of a manifest that a person wrote, and keeps its comments and layout."""

import re

from msgspec.structs import replace

from retether.core.model.desired import Mode
from retether.errors import RetetherError
from retether.manifest.nodes import read_tree
from retether.manifest.parse import parse
from retether.manifest.problems import Problems


def with_mode(data: bytes, source: str, mode: Mode) -> bytes:
    """The same bytes, with only the value of the top-level `mode` replaced."""
    manifest, at = parse(data, source), read_tree(data, Problems(source)).find("mode")
    start = sum(map(len, data.splitlines(keepends=True)[: at.line])) + at.column
    word = rf"(?i)(?<![&\w-]){manifest.mode}\b"
    rest = re.sub(word.encode(), mode.encode(), data[start:], count=1)
    edited = data[:start] + rest
    # The edit can go wrong in two ways. In a UTF-16 file the search finds nothing. And if the value
    # has a YAML anchor, the entries that refer to it would change mode too.
    if parse(edited, source) != replace(manifest, mode=mode):
        raise RetetherError(f"--mode cannot change {source} safely. Write `mode: {mode}` in it.")
    return edited
