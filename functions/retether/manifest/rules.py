"""The validation that needs more than a value's type, and does not need AWS."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from retether.core.model.links import Group, Link, TargetType, target_type
from retether.manifest.problems import quoted
from retether.manifest.schema import (
    ELB_ARN,
    AsgSelector,
    ClassicEntry,
    Manifest,
    Target,
    TargetGroupEntry,
)

Faults = Iterator[tuple[tuple[str | int, ...], str]]
"""Each fault is a path, relative to the value being validated, and a message."""

_ID_AND_PORT = re.compile(r"\[?(?P<id>[0-9a-fA-Fi.:-]{1,45})\]?:(?P<port>[0-9]{1,5})")
_ID_SHAPES = {
    TargetType.INSTANCE: (
        re.compile("i-(?:[0-9a-f]{8}|[0-9a-f]{17})"),
        "an instance ID. Write i- and 17 (or 8) lowercase hex digits",
    ),
    TargetType.IP: (re.compile("[^%]+"), "an address that AWS accepts. Remove the % and its scope"),
    TargetType.LAMBDA: (
        re.compile(r"arn:aws[a-z-]*:lambda:[a-z0-9-]+:[0-9]{12}:function:[\w.-]+(?::[\w$.-]+)?"),
        "a Lambda function's ARN. Copy the whole ARN",
    ),
    TargetType.ALB: (
        re.compile(f"{ELB_ARN}:loadbalancer/app/[A-Za-z0-9-]+/[0-9A-Za-z]+"),
        "an ALB's ARN. Copy the whole ARN",
    ),
}


def _id_fault(target_id: str, kind: TargetType | None) -> str | None:
    if kind and _ID_SHAPES[kind][0].fullmatch(target_id):
        return None
    if (typed := _ID_AND_PORT.fullmatch(target_id)) and target_type(typed["id"]):
        fixed = f'{{id: "{typed["id"]}", port: {typed["port"]}}}'
        return f"{quoted(target_id)} includes a port. Write {fixed}."
    if kind:
        return f"{quoted(target_id)} is not {_ID_SHAPES[kind][1]}."
    return (
        f"{quoted(target_id)} is not a target. "
        "Write an instance ID, an IP address, or the ARN of a Lambda function or an ALB."
    )


def takes_zone(kind: TargetType | None, zone: str) -> bool:
    return kind is TargetType.IP or (kind is TargetType.LAMBDA and zone == "all")


def _target(item: str | Target) -> Faults:
    target = Target.of(item)
    kind = target_type(target.id)
    if fault := _id_fault(target.id, kind):
        yield ("id",), fault
        return
    if target.port and kind is TargetType.LAMBDA:
        yield ("port",), "a Lambda function has no port. Remove it."
    if target.availability_zone and not takes_zone(kind, target.availability_zone):
        yield ("availability_zone",), "only an IP address can be given a zone. Remove it."


def _classic_target(item: str | Target) -> Faults:
    target = Target.of(item)
    if target_type(target.id) is not TargetType.INSTANCE or ":" in target.id:
        yield (
            ("id",),
            f"{quoted(target.id)} is not an instance ID, and a Classic load balancer holds "
            "nothing else. Write the instance's ID alone.",
        )
    elif fault := _id_fault(target.id, TargetType.INSTANCE):
        yield ("id",), fault
    for key in ("port", "availability_zone", "quic_server_id"):
        if getattr(target, key):
            yield (key,), f"a Classic load balancer's targets have no {key}. Remove it."


def _selector(item: str | AsgSelector) -> Faults:
    selector = AsgSelector(name=item) if isinstance(item, str) else item
    if not (selector.name or selector.name_prefix or selector.tags):
        yield (), "an empty selector would match every ASG. Give name, name_prefix or tags."
    elif selector.name and selector.name.startswith("arn:"):
        yield ("name",), "this is an ARN. Write the ASG's name, which follows its last slash."
    elif selector.name and not selector.name.startswith(selector.name_prefix or ""):
        yield ("name_prefix",), "no ASG can match both this and name. List them separately."


def _target_group(entry: TargetGroupEntry) -> Faults:
    if entry.name and entry.arn:
        yield ("arn",), "this entry has both name and arn. Keep one."
    elif not (entry.name or entry.arn):
        yield (), "this entry names no target group. Add name or arn."


def _manifest(manifest: Manifest) -> Faults:
    """A target may be listed twice, but not with two different zones or QUIC server IDs."""
    seen: dict[tuple[Group, Link, str], str] = {}
    for number, entry in enumerate(manifest.target_groups):
        for index, link, key, value in _details(entry):
            if (first := seen.setdefault((entry.group, link, key), value)) != value:
                yield (
                    ("target_groups", number, "targets", index, key),
                    f"this target is already listed with {quoted(first)}. Keep one.",
                )


def _details(entry: TargetGroupEntry) -> Iterator[tuple[int, Link, str, str]]:
    for index, target in enumerate(entry.targets):
        for key in ("availability_zone", "quic_server_id"):
            if isinstance(target, Target) and (value := getattr(target, key)):
                yield index, target.wanted().link, key, value


Rule = Callable[[Any], Faults]

SECTION_RULES: dict[type, Rule] = {Manifest: _manifest, TargetGroupEntry: _target_group}
ITEM_RULES: dict[tuple[type, str], Rule] = {
    (TargetGroupEntry, "auto_scaling_groups"): _selector,
    (TargetGroupEntry, "targets"): _target,
    (ClassicEntry, "auto_scaling_groups"): _selector,
    (ClassicEntry, "targets"): _classic_target,
}
