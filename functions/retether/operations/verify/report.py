"""What a verification found, with nothing in it that identifies the account."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from retether import __version__
from retether.core.model.desired import DEFAULT_SETTLE_SECONDS
from retether.core.rules.waits import EVENT_WAIT_IN_SETTLE_TIMES
from retether.core.timing import CLOUDTRAIL_DELAY_SECONDS

LONGEST_EVENT_DELAY_SECONDS = EVENT_WAIT_IN_SETTLE_TIMES * DEFAULT_SETTLE_SECONDS
DRAIN_SECONDS = 40
"""The deregistration delay of the groups whose drains are measured."""

Seen = bool | int | str


class CheckState(StrEnum):
    OK = "ok"
    FAILED = "failed"
    UNPROVED = "unproved"


class Conclusion(StrEnum):
    WORKS = "works"
    FAILS = "fails"
    INCOMPLETE = "incomplete"


class ProofResult(Struct, frozen=True):
    check: str
    state: CheckState
    detail: str


class Observation(Struct, frozen=True):
    key: str
    assumed: str
    seen: Seen | None
    """None if it could not be measured, and then `note` says why."""
    agrees: bool | None
    note: str = ""


class Verification(Struct, frozen=True):
    status: Conclusion
    version: str
    checks: list[ProofResult]
    assumptions: list[Observation]
    error: str | None
    """What cut the run short."""
    left_behind: list[str]


class _Assumption(NamedTuple):
    words: str
    holds: Callable[[Any], bool] = lambda seen: True


_ASSUMPTIONS = {
    "event_delay_seconds": _Assumption(
        f"An event arrives within {LONGEST_EVENT_DELAY_SECONDS} seconds",
        lambda seen: seen <= LONGEST_EVENT_DELAY_SECONDS,
    ),
    "event_keys": _Assumption("An event has the API's keys, each with a small first letter", bool),
    "history_delay_seconds": _Assumption(
        f"CloudTrail's history shows a call within {CLOUDTRAIL_DELAY_SECONDS} seconds",
        lambda seen: seen <= CLOUDTRAIL_DELAY_SECONDS,
    ),
    "auto_scaling_is_named": _Assumption("Auto Scaling's own calls carry its name", bool),
    "healthy_after_seconds": _Assumption("A new target takes some time to be healthy"),
    "drain_seconds": _Assumption(
        f"A removed target drains for its group's delay, here {DRAIN_SECONDS} seconds",
        lambda seen: abs(seen - DRAIN_SECONDS) <= 15,
    ),
    "write_during_drain": _Assumption("Registering a draining instance works, fails or is lost"),
    "address_during_drain": _Assumption("Registering a draining address works, fails or is lost"),
    "attach_registers_members": _Assumption("An attach registers every InService member", bool),
    "asg_lag_seconds": _Assumption("Members move some time after an attach"),
    "asg_lists_traffic_sources": _Assumption("An ASG's description has TrafficSources", bool),
    "asg_repairs_members": _Assumption(
        "An ASG does not put back a member that was deregistered", lambda seen: not seen
    ),
    "asg_lists_removing": _Assumption("An ASG may or may not list a group that is Removing"),
    "attach_while_removing": _Assumption("Attaching during Removing works, fails or is lost"),
    "legacy_calls_see_traffic_sources": _Assumption(
        "The older calls may or may not see what AttachTrafficSources attached"
    ),
    "removing_seconds": _Assumption("A traffic source is Removing for as long as it drains"),
    "direct_member_stays": _Assumption(
        "A member that is registered during Removing stays when that ends", bool
    ),
    "members_prolong_removing": _Assumption(
        "Registering a member during Removing may or may not prolong it"
    ),
}
ALWAYS_MEASURED = ["event_delay_seconds", "event_keys", "history_delay_seconds"]
FULL_ONLY = [key for key in _ASSUMPTIONS if key not in ALWAYS_MEASURED]

_HEX = "[0-9a-fA-F]{1,4}"
_IPV6 = rf"({_HEX}:){{7}}{_HEX}|({_HEX}(:{_HEX})*)?::({_HEX}(:{_HEX})*)?"
_PRIVATE = {
    "ARN": r"arn:[^\s'\"]*[^\s'\".,]",
    "EMAIL": r"[\w.+-]+@[\w-]+(\.[\w-]+)+",
    "ADDRESS": r"\b\d{1,3}(\.\d{1,3}){3}\b|https?://[^\s'\"]*[^\s'\".,]"
    rf"|(?<![\w:])({_IPV6})(?!:?\w)",
    "HOST": r"\b(ec2|ip)(-\d{1,3}){4}(\.[\w-]+)*",
    "BUCKET": r"(?<=s3://)[\w.-]*\w|\b[\w.-]+(?=\.s3[.-][\w.-]*amazonaws\.com)",
    "ID": r"\b(ami|eni|i|lt|sg|subnet|vpc|vpce)-[0-9a-f]{8,17}\b",
    # EC2 ends a denial with a token that the account's own roles can decode.
    "TOKEN": r"[\w-]{100,}",
    "ACCOUNT": r"\d{12,}",
}


class Notebook:
    """Collects the results as a run goes."""

    def __init__(self, checks: list[str], assumptions: list[str], bucket: str) -> None:
        self._bucket = bucket
        self.error: str | None = None
        self._checks = {
            name: ProofResult(name, CheckState.UNPROVED, "The run ended before this.")
            for name in checks
        }
        self._observations: dict[str, Observation] = {}
        for key in assumptions:
            self.saw(key, None, "The run ended before this.")

    def checked(self, check: str, state: CheckState, detail: str) -> None:
        self._checks[check] = ProofResult(check, state, detail)

    def saw(self, key: str, seen: Seen | None, note: str = "") -> None:
        words, holds = _ASSUMPTIONS[key]
        agrees = None if seen is None else holds(seen)
        self._observations[key] = Observation(key, words, seen, agrees, note)

    def conclude(self, left_behind: list[str]) -> Verification:
        checks, status = list(self._checks.values()), Conclusion.WORKS
        if any(check.state is CheckState.FAILED for check in checks):
            status = Conclusion.FAILS
        elif self.error or left_behind:
            status = Conclusion.INCOMPLETE
        observations = list(self._observations.values())
        whole = Verification(status, __version__, checks, observations, self.error, left_behind)
        return msgspec.convert(_anonymous(msgspec.to_builtins(whole), self._bucket), Verification)


def _anonymous(value: object, bucket: str) -> object:
    match value:
        case dict():
            return {key: _anonymous(each, bucket) for key, each in value.items()}
        case list():
            return [_anonymous(each, bucket) for each in value]
        case str():
            # A bucket's name that stands alone looks like any other word, so it has to be known.
            text = value.replace(bucket, "BUCKET")
            for stand_in, pattern in _PRIVATE.items():
                text = re.sub(pattern, stand_in, text)
            return text
    return value
