"""EventBridge rules: patterns, schedules, and the permission that each target must give."""

import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from math import inf
from typing import Any

from moto.events.models import events_backends
from moto.moto_api._internal import mock_random
from moto.sqs.models import sqs_backends

from retether.clock import Clock
from retether.errors import RetetherError
from retether.sandbox.calls import Json
from retether.sandbox.clock import timestamp
from retether.sandbox.options import ACCOUNT, REGION
from retether.sandbox.template import ResolvedStack, StackResource

_PRINCIPAL = "events.amazonaws.com"
_UNIT_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


def envelope(source: str, detail_type: str, detail: Json, at: float, *resources: str) -> Json:
    return {
        "version": "0",
        "id": str(mock_random.uuid4()),
        "detail-type": detail_type,
        "source": source,
        "account": ACCOUNT,
        "time": timestamp(at),
        "region": REGION,
        "resources": list(resources),
        "detail": detail,
    }


class Rules:
    """Reads the rules from moto each time, so that DisableRule and the like take effect."""

    def __init__(
        self, clock: Clock, period: float | None, invoke_later: Callable[[str, Any], None]
    ) -> None:
        self._clock = clock
        self._period = period
        self._invoke_later = invoke_later
        self._stacks: dict[str, ResolvedStack | None] = {}
        self._periods: dict[str, float] = {}
        self._due: dict[str, float] = {}

    def host(self, name: str, stack: ResolvedStack | None) -> None:
        """Follow the schedules and permissions of the stack of this name."""
        self._stacks[name] = stack
        self._periods = {
            rule.name: _seconds(expression) if self._period is None else self._period
            for rule in self._of_type("AWS::Events::Rule")
            if (expression := rule.properties.get("ScheduleExpression")) and self._period != 0
        }
        self._due = {
            rule: self._due.get(rule, self._clock.now() + seconds)
            for rule, seconds in self._periods.items()
        }

    def matching(self, event: Json) -> list[Any]:
        return [rule for rule in _enabled() if rule.event_pattern.matches_event(event)]

    def route(self, event: Json) -> None:
        for rule in self.matching(event):
            self._send(rule, event)

    @property
    def next_due(self) -> float:
        return min(self._due.values(), default=inf)

    def fire_due(self) -> None:
        now = self._clock.now()
        for name in [name for name, due in self._due.items() if due <= now]:
            while self._due[name] <= now:
                self._due[name] += self._periods[name]
            for rule in _enabled():
                if rule.name == name:
                    self._send(rule, envelope("aws.events", "Scheduled Event", {}, now, rule.arn))

    def _send(self, rule: Any, event: Json) -> None:
        for target in rule.targets:
            body = target.get("Input") or json.dumps(event)
            if self._may_invoke(rule, target["Arn"]):
                self._invoke_later(target["Arn"], json.loads(body))
            elif not _enqueue(rule, target["Arn"], body):
                _enqueue(rule, target.get("DeadLetterConfig", {}).get("Arn", ""), body)

    def _of_type(self, kind: str) -> list[StackResource]:
        return [each for stack in self._stacks.values() if stack for each in stack.of_type(kind)]

    def _may_invoke(self, rule: Any, arn: str) -> bool:
        return any(
            given["FunctionName"] in (arn, arn.rpartition(":")[2])
            and given["Principal"] == _PRINCIPAL
            and given.get("SourceArn", rule.arn) == rule.arn
            for given in (r.properties for r in self._of_type("AWS::Lambda::Permission"))
        )


def _enabled() -> list[Any]:
    rules = events_backends[ACCOUNT][REGION].event_buses["default"].rules.values()
    return [rule for rule in rules if rule.state != "DISABLED"]


def _enqueue(rule: Any, arn: str, body: str) -> bool:
    sqs = sqs_backends[ACCOUNT][REGION]
    queue = sqs.queues.get(arn.rpartition(":")[2])
    if queue is None or queue.queue_arn != arn:
        return False
    statements = _listed(json.loads(queue.policy or "{}").get("Statement", []))
    effects = {each["Effect"] for each in statements if _applies(each, rule.arn, arn)}
    if effects == {"Allow"}:
        sqs.send_message(queue.name, body)
    return effects == {"Allow"}


def _applies(statement: Json, rule_arn: str, queue_arn: str) -> bool:
    """Whether a queue policy's statement is about this rule sending to this queue."""
    principal = statement.get("Principal", {})
    facts = {"aws:sourcearn": rule_arn, "aws:sourceaccount": ACCOUNT, "aws:securetransport": "true"}
    return (
        (principal == "*" or _PRINCIPAL in _listed(principal.get("Service", [])))
        and _covers(statement.get("Action", []), "sqs:SendMessage")
        and _covers(statement.get("Resource", []), queue_arn)
        and all(
            _covers(allowed, facts.get(key.lower(), "")) != ("Not" in operator)
            for operator, tests in statement.get("Condition", {}).items()
            for key, allowed in tests.items()
        )
    )


def _covers(patterns: Any, value: str) -> bool:
    return any(fnmatchcase(value.lower(), str(each).lower()) for each in _listed(patterns))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _seconds(expression: str) -> float:
    rate = re.fullmatch(r"rate\((\d+) (minute|hour|day)s?\)", expression)
    if not rate:
        raise RetetherError(f"The sandbox runs only rate() schedules, not {expression}.")
    return int(rate[1]) * _UNIT_SECONDS[rate[2]]
