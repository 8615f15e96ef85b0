"""The events and alerts of one run, as a queue of its own receives them."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from retether.aws.session import Aws
from retether.aws.throwaway.probing import receive
from retether.core.model.callers import Tool
from retether.events.cloudtrail import ApiEvent
from retether.events.messages import parse_message

EXPECTED_KEYS = {
    "CreateTargetGroup": {"name"},
    "RegisterTargets": {"targetGroupArn", "targets[].id", "targets[].port"},
    "DeregisterTargets": {"targetGroupArn", "targets[].id", "targets[].port"},
    "CreateAutoScalingGroup": {"autoScalingGroupName"},
    "AttachLoadBalancerTargetGroups": {"autoScalingGroupName", "targetGroupARNs[]"},
    "DetachLoadBalancerTargetGroups": {"autoScalingGroupName", "targetGroupARNs[]"},
    "AttachTrafficSources": {"autoScalingGroupName", "trafficSources[].identifier"},
    "DetachTrafficSources": {"autoScalingGroupName", "trafficSources[].identifier"},
}
"""What the worker's parser reads from the `requestParameters` of the calls that a run makes."""


class HeardCall(Struct, frozen=True):
    name: str
    keys: set[str]
    delay_seconds: int
    is_ours: bool
    """Whether this run made it, as opposed to the worker or Auto Scaling."""
    tool: Tool | None
    """Who the worker's parser takes the caller for. None if it cannot read the event."""

    @property
    def fault(self) -> str | None:
        if lacking := sorted(EXPECTED_KEYS[self.name] - self.keys):
            present = ", ".join(sorted(self.keys)) or "no parameters"
            return f"{self.name} lacks {', '.join(lacking)}. It has {present}."
        return None if self.tool else f"{self.name} has the keys, but the parser refuses it."


def event_pattern(run: str, topic_arn: str) -> dict[str, object]:
    """The run's own calls, whatever their keys turn out to be, and others' calls on its groups."""
    _, partition, _, region, account, _ = topic_arn.split(":")
    groups = f"arn:{partition}:elasticloadbalancing:{region}:{account}:targetgroup/{run}"
    return {
        "source": ["aws.elasticloadbalancing", "aws.autoscaling"],
        "detail": {
            "$or": [
                {"userAgent": [{"prefix": run}]},
                {"requestParameters": {"targetGroupArn": [{"prefix": groups}]}},
            ]
        },
    }


class Tap:
    def __init__(self, aws: Aws, queue_url: str, run: str) -> None:
        self._aws = aws
        self._queue_url = queue_url
        self._run = run
        self._calls: list[HeardCall] = []
        self._subjects: list[str] = []

    def calls(self) -> list[HeardCall]:
        self._catch_up()
        return self._calls

    def own_calls(self, name: str | None = None) -> list[HeardCall]:
        return [call for call in self.calls() if call.is_ours and name in (None, call.name)]

    def alert_about(self, group: str) -> str | None:
        """The subject of the latest one."""
        self._catch_up()
        return next((subject for subject in reversed(self._subjects) if group in subject), None)

    def _catch_up(self) -> None:
        while deliveries := receive(self._aws, self._queue_url):
            for delivery in deliveries:
                content = json.loads(delivery.body)
                record = content.get("detail", {})
                if content.get("Type") == "Notification":
                    self._subjects.append(content.get("Subject") or "")
                elif record.get("eventName") in EXPECTED_KEYS and not record.get("errorCode"):
                    self._calls.append(self._heard(record, delivery.body, delivery.sent_at))

    def _heard(self, record: dict[str, Any], body: str, arrived_at: float) -> HeardCall:
        try:
            event = parse_message(body)
        except ValueError:
            event = None
        return HeardCall(
            record["eventName"],
            set(_keys(record.get("requestParameters") or {})),
            # Both times are AWS's own, and the event's has whole seconds.
            int(arrived_at - datetime.fromisoformat(record["eventTime"]).timestamp()),
            self._run in (record.get("userAgent") or ""),
            event.call.caller.tool if isinstance(event, ApiEvent) else None,
        )


def _keys(node: object, path: str = "") -> Iterator[str]:
    match node:
        case dict():
            for key, value in node.items():
                yield from _keys(value, f"{path}.{key}" if path else key)
        case list():
            for value in node:
                yield from _keys(value, f"{path}[]")
        case _:
            yield path
