"""What travels on the queue: EventBridge's events, and retether's notes to itself."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from retether.core.callers import Caller
from retether.core.calls import Action, Call
from retether.core.links import Group, GroupKind, Link

MOST_HOPS = 13
"""The longest chain of messages that the worker sends to itself. Past it, the sweep takes over.

The template turns off Lambda's own limit on loops, so this is the only one.
"""


class _Note(Struct, frozen=True, tag_field="retether", tag=str.lower, omit_defaults=True):
    pass


class Check(_Note, frozen=True):
    """Look at one group."""

    group: Group
    asgs: tuple[str, ...] = ()
    """ASGs that the sender found to bear on it."""
    due: float = 0.0
    hops: int = 0


class Survey(_Note, frozen=True):
    """Look over every protected group, or over those whose entries have changed."""

    changed_only: bool = False
    after: Group | None = None
    hops: int = 0


class Heartbeat(_Note, frozen=True):
    trail_is_logging: bool | None = None


class ApiEvent(Struct, frozen=True):
    call: Call
    groups: dict[Group, tuple[Link, ...]] = {}
    asg: str | None = None
    """An ASG that was created, updated or deleted, and so bears on any group that selects it."""
    blind: bool = False
    """CloudTrail dropped the parameters, so the call could be about anything."""


Message = ApiEvent | Check | Survey | Heartbeat

_ACTIONS = {
    "Register": Action.ADD,
    "Attach": Action.ADD,
    "Deregister": Action.REMOVE,
    "Detach": Action.REMOVE,
    "Create": Action.CREATE,
    "Update": Action.UPDATE,
    "Delete": Action.DELETE,
}


class _Target(Struct):
    id: str
    port: int | None = None


class _Parameters(Struct, rename="camel"):
    auto_scaling_group_name: str | None = None
    target_group_arns: list[str] | None = field(default=None, name="targetGroupARNs")
    load_balancer_names: list[str] | None = None
    traffic_sources: list[dict[str, str]] | None = None
    target_group_arn: str | None = None
    load_balancer_name: str | None = None
    name: str | None = None
    targets: list[_Target] | None = None
    instances: list[dict[str, str]] | None = None


class _Identity(Struct, rename="camel"):
    arn: str | None = None
    invoked_by: str | None = None


class _Record(Struct, rename="camel"):
    event_name: str
    event_time: Annotated[datetime, Meta(tz=True)]
    event_id: str = field(name="eventID")
    user_identity: _Identity = field(default_factory=_Identity)
    user_agent: str | None = None
    session_credential_from_console: bool = False
    error_code: str | None = None
    request_parameters: _Parameters | None = None


def parse_message(body: str) -> Message | None:
    """None for an event that changes nothing. Raises ValueError for a malformed message."""
    content = msgspec.json.decode(body, type=dict[str, Any])
    if "retether" in content:
        note: Message = msgspec.convert(content, Check | Survey | Heartbeat)
        return note
    if content.get("source") == "aws.s3":
        return Survey(changed_only=True)
    if content.get("detail-type") != "AWS API Call via CloudTrail":
        raise ValueError("The message is neither an API call, a manifest change nor a check.")
    return _api_event(msgspec.convert(content.get("detail"), _Record, strict=False))


def _api_event(record: _Record) -> ApiEvent | None:
    name, identity, parameters = record.event_name, record.user_identity, record.request_parameters
    action = next((action for verb, action in _ACTIONS.items() if name.startswith(verb)), None)
    if record.error_code or action is None:
        return None
    caller = Caller.identify(
        identity.arn or "",
        record.user_agent or "",
        identity.invoked_by or "",
        record.session_credential_from_console,
    )
    call = Call(record.event_id, record.event_time.timestamp(), name, action, caller)
    if parameters is None:
        return ApiEvent(call, blind=True)
    touched = list(_touched(name, parameters))
    groups = {group: links for group, links in touched if group}
    if action in (Action.ADD, Action.REMOVE):
        return ApiEvent(call, groups, blind=not any(links for _, links in touched))
    return ApiEvent(call, groups, parameters.auto_scaling_group_name)


def _touched(name: str, given: _Parameters) -> Iterator[tuple[Group | None, tuple[Link, ...]]]:
    if given.auto_scaling_group_name:
        for identifier in (
            *(given.target_group_arns or ()),
            *(given.load_balancer_names or ()),
            *(source.get("identifier", "") for source in given.traffic_sources or ()),
        ):
            yield (
                Group.from_identifier(identifier),
                (Link.attachment(given.auto_scaling_group_name),),
            )
    elif given.target_group_arn:
        links = tuple(Link.target(target.id, target.port) for target in given.targets or ())
        yield Group.from_identifier(given.target_group_arn), links
    elif given.load_balancer_name:
        links = tuple(Link(instance.get("instanceId", "")) for instance in given.instances or ())
        yield Group(given.load_balancer_name, GroupKind.CLASSIC), links
    elif given.name and name == "CreateTargetGroup":
        yield Group(given.name), ()
