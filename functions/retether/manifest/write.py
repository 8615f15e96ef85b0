"""Making a manifest from entries, and writing it as YAML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from retether.core.model.desired import Entry, Selector, Settings, WantedTarget
from retether.core.model.links import GroupKind, TargetType, target_type
from retether.core.text import printable
from retether.manifest.rules import takes_zone
from retether.manifest.schema import (
    AsgSelector,
    ClassicEntry,
    Manifest,
    Target,
    TargetGroupEntry,
    merged,
)

# Only words and IPv4 addresses go unquoted, because every YAML parser takes those for text.
_PLAIN = re.compile(r"[A-Za-z][\w./-]*(?: [\w./-]+)*|[0-9]+(?:\.[0-9]+){3}", re.ASCII)
_KEYWORDS = frozenset(("true", "false", "yes", "no", "y", "n", "on", "off", "null"))
_ONE_LINE = frozenset(("targets", "tags", "terraform"))


def manifest_of(entries: Iterable[Entry], base: Manifest) -> Manifest:
    """The entries' groups and links, under the top-level settings of `base`.

    Where two entries give one target different zones or QUIC IDs, the first wins.
    """
    defaults = base.settings
    # Callers can be set only for a whole file. Drop them from the entries, so that two entries
    # which differ only in their callers are merged.
    alike = (
        replace(entry, settings=Settings(entry.settings.mode, entry.settings.settle_seconds))
        for entry in entries
    )
    target_groups, classic = [], []
    for entry in sorted(merged(alike), key=_entry_order):
        mode, settle_seconds = entry.settings.mode, entry.settings.settle_seconds
        shared: dict[str, Any] = {
            "mode": None if mode == defaults.mode else mode,
            "settle_seconds": None if settle_seconds == defaults.settle_seconds else settle_seconds,
            "auto_scaling_groups": tuple(map(_selector, sorted(entry.selectors, key=_asg_order))),
        }
        if entry.group.kind is GroupKind.CLASSIC:
            instances = tuple(sorted({target.link.id for target in entry.targets}))
            classic.append(ClassicEntry(name=entry.group.name, targets=instances, **shared))
        else:
            name = None if entry.arn else entry.group.name
            targets = tuple(map(_target, sorted(entry.targets, key=_target_order)))
            target_groups.append(
                TargetGroupEntry(name=name, arn=entry.arn, targets=targets, **shared)
            )
    return replace(base, target_groups=tuple(target_groups), classic_load_balancers=tuple(classic))


def _entry_order(entry: Entry) -> tuple[str, str, str, int]:
    return entry.group.name, entry.arn or "", entry.settings.mode, entry.settings.settle_seconds


def _asg_order(selector: Selector) -> tuple[object, ...]:
    return not selector.name, selector.name or "", selector.name_prefix or "", selector.tags


def _target_order(target: WantedTarget) -> tuple[str, int]:
    return target.link.id, target.link.port or 0


def _selector(selector: Selector) -> str | AsgSelector:
    if selector.name and not (selector.name_prefix or selector.tags):
        return selector.name
    return AsgSelector(
        name=selector.name, name_prefix=selector.name_prefix, tags=dict(selector.tags)
    )


def _target(wanted: WantedTarget) -> str | Target:
    link, zone = wanted.link, wanted.availability_zone
    kind = target_type(link.id)
    # AWS and Terraform report a port or a zone even for targets that cannot be registered with one,
    # such as a Lambda function. A manifest must leave those out.
    target = Target(
        id=link.id,
        port=link.port if link.port and kind is not TargetType.LAMBDA else None,
        availability_zone=zone if zone and takes_zone(kind, zone) else None,
        quic_server_id=wanted.quic_server_id or None,
    )
    return link.id if target == Target(id=link.id) else target


def dump(manifest: Manifest, *, comments: Sequence[str] = ()) -> str:
    """YAML that `parse` reads back as the same manifest, with the comments on top."""
    heading = [
        f"# {printable(line)}".rstrip() for comment in comments for line in comment.split("\n")
    ]
    return "\n".join([*heading, *_block(to_builtins(manifest)), ""])


def _block(mapping: dict[str, Any]) -> Iterator[str]:
    for key, value in mapping.items():
        if isinstance(value, tuple | list):
            yield f"{key}:"
            for item in value:
                spread = isinstance(item, dict) and key not in _ONE_LINE
                first, *rest = _block(item) if spread else [_flow(item)]
                yield f"  - {first}"
                yield from (f"    {line}" for line in rest)
        elif isinstance(value, dict) and value and key not in _ONE_LINE:
            yield f"{key}:"
            yield from (f"  {line}" for line in _block(value))
        elif value != {}:
            yield f"{key}: {_flow(value)}"


def _flow(value: dict[str, Any] | str | int) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, int) or (_PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS):
        return str(value)
    # `printable` writes escapes that are also valid in a quoted YAML string.
    return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
