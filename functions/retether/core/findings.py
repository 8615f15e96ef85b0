"""What retether concludes about a gap, and the report that carries it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct

from retether.core.desired import BrokenManifest
from retether.core.gaps import Gap, Kind


class Outcome(StrEnum):
    UNKNOWN = "unknown"
    LEFT = "left"
    HELD = "held"
    MISSING = "missing"
    WAITING = "waiting"
    RESTORED = "restored"
    FAILED = "failed"


class Reason(StrEnum):
    """Stable codes. docs/reasons.md has the next step for each."""

    outcome: Outcome

    def __new__(cls, code: str, outcome: Outcome) -> "Reason":
        reason = str.__new__(cls, code)
        reason._value_ = code
        reason.outcome = outcome
        return reason

    READ_FAILED = "read_failed", Outcome.UNKNOWN
    HOLDS_UNREADABLE = "holds_unreadable", Outcome.UNKNOWN
    MANIFEST_BROKEN = "manifest_broken", Outcome.UNKNOWN
    NOT_LISTED = "not_listed", Outcome.UNKNOWN

    GROUP_GONE = "group_gone", Outcome.LEFT
    ASG_GONE = "asg_gone", Outcome.LEFT
    ASG_REPLACED = "asg_replaced", Outcome.LEFT
    ASG_DELETING = "asg_deleting", Outcome.LEFT
    ASG_OPERATED = "asg_operated", Outcome.LEFT
    REGISTRATION_SUSPENDED = "registration_suspended", Outcome.LEFT
    INSTANCE_GONE = "instance_gone", Outcome.LEFT
    INSTANCE_NOT_RUNNING = "instance_not_running", Outcome.LEFT
    ADDRESS_UNUSED = "address_unused", Outcome.LEFT
    ADDRESS_REASSIGNED = "address_reassigned", Outcome.LEFT
    WRONG_TARGET_TYPE = "wrong_target_type", Outcome.LEFT
    SUPERSEDED = "superseded", Outcome.LEFT
    WOULD_RECYCLE_FLEET = "would_recycle_fleet", Outcome.LEFT
    CODEDEPLOY_COPY = "codedeploy_copy", Outcome.LEFT
    SELECTOR_MATCHES_NOTHING = "selector_matches_nothing", Outcome.LEFT
    DELETED_GROUP_LISTED = "deleted_group_listed", Outcome.LEFT

    OPERATOR_HOLD = "operator_hold", Outcome.HELD
    DELIBERATE_REMOVAL = "deliberate_removal", Outcome.HELD
    MEMBER_HELD = "member_held", Outcome.HELD

    OBSERVE_MODE = "observe_mode", Outcome.MISSING
    RESTORABLE = "restorable", Outcome.MISSING

    SETTLING = "settling", Outcome.WAITING
    NO_REMOVAL_ON_RECORD = "no_removal_on_record", Outcome.WAITING
    POSSIBLE_DEPLOY = "possible_deploy", Outcome.WAITING
    GROUP_UNUSED = "group_unused", Outcome.WAITING
    TRAFFIC_SOURCE_REMOVING = "traffic_source_removing", Outcome.WAITING
    FIGHT = "fight", Outcome.WAITING
    CONFIRMING = "confirming", Outcome.WAITING

    RESTORED = "restored", Outcome.RESTORED

    AWS_REFUSED = "aws_refused", Outcome.FAILED
    WRITE_LOST = "write_lost", Outcome.FAILED


class Decision(Struct, frozen=True):
    reason: Reason
    detail: str
    """A sentence or two that end with the next step."""
    due: float | None = None
    """When to look again, if time alone can change the decision."""
    quiet: bool = False
    """Expected in the course of things: worth an alert only in an outage."""


class Finding(Struct, frozen=True):
    group: str
    kind: Kind
    subject: str
    outcome: Outcome
    reason: Reason
    detail: str

    @classmethod
    def of(cls, group: str, kind: Kind, subject: str, decision: Decision) -> "Finding":
        return cls(group, kind, subject, decision.reason.outcome, decision.reason, decision.detail)

    @classmethod
    def unknown(cls, group: str, reason: Reason, detail: str) -> "Finding":
        return cls(group, Kind.ENTRY, group, Outcome.UNKNOWN, reason, detail)

    @classmethod
    def broken(cls, manifest: BrokenManifest) -> "Finding":
        detail = " ".join(manifest.problems)
        return cls.of("", Kind.ENTRY, manifest.source, Decision(Reason.MANIFEST_BROKEN, detail))

    @property
    def key(self) -> str:
        return f"{self.subject} {self.reason}"


class Verdict(Struct, frozen=True):
    """A finding, with what is needed to act on it."""

    finding: Finding
    decision: Decision
    gap: Gap | None = None


class Status(StrEnum):
    IN_SYNC = "in_sync"
    DRIFT = "drift"
    INCOMPLETE = "incomplete"


class Report(Struct, frozen=True):
    status: Status
    findings: list[Finding]
    checked: int = 0
    """How many groups the manifests list, or the request names."""
    unprotected: int | None = None
    """How many groups are in use and in no manifest. None if they were not counted."""
    outages: int = 0
    """How many of the groups checked are in use and have no healthy target, gap or not."""

    @classmethod
    def of(
        cls,
        findings: list[Finding],
        checked: int = 0,
        unprotected: int | None = None,
        outages: int = 0,
    ) -> Self:
        return cls(status_of(f.outcome for f in findings), findings, checked, unprotected, outages)


def status_of(outcomes: Iterable[Outcome]) -> Status:
    open_outcomes = set(outcomes) - {Outcome.RESTORED}
    if Outcome.UNKNOWN in open_outcomes:
        return Status.INCOMPLETE
    return Status.DRIFT if open_outcomes else Status.IN_SYNC
