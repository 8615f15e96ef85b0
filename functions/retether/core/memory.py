"""What the table stores. Every field is part of the stored format: see docs/architecture.md."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from retether.core.callers import Caller
from retether.core.calls import Call
from retether.core.findings import Finding, Outcome, Reason
from retether.core.links import Group, Link

HISTORY_SECONDS = 90 * 86400


class _Stored(Struct, frozen=True, omit_defaults=True):
    pass


class Hold(_Stored, frozen=True):
    """An operator's "leave this alone"."""

    by: str
    reason: str
    since: float
    until: float
    link: str | None = None
    """An ASG's name, an id or `id:port`. None holds everything."""


class Write(_Stored, frozen=True):
    """retether's latest attempt to restore a link, recorded before the call is made."""

    at: float
    incident: str
    answers: tuple[str, ...] = ()
    """The removals that it undoes."""
    seen_before: float = 0.0
    confirmed: bool = False
    failed: bool = False
    """The call ended in a timeout or a server's error, so it probably had no effect."""


class Refusal(_Stored, frozen=True):
    at: float
    error: str
    passing: bool
    count: int = 1


class LinkState(_Stored, frozen=True):
    seen_at: float = 0.0
    """The latest read that showed it present."""
    missing_since: float | None = None
    drained_at: float | None = None
    spent: tuple[str, ...] = ()
    """Removals whose gap has closed, and which therefore explain no later one."""
    released: tuple[str, ...] = ()
    write: Write | None = None
    refusal: Refusal | None = None
    restored_at: tuple[float, ...] = ()
    fight_round: int = 0


class AsgState(_Stored, frozen=True):
    attached_since: float | None = None
    seen_attached: bool = False
    known_to_author: bool = False
    """It was attached when the manifest's entry last changed, so it is no successor."""
    made_by_codedeploy: bool = False


class Edit(_Stored, frozen=True):
    """The last change to one file's entry for a group."""

    digest: str
    at: float


class Cause(StrEnum):
    INLINE_LIST = "inline_list"
    CREATE_BEFORE_DESTROY = "create_before_destroy"
    SHIFTED_LIST = "shifted_list"
    REPLACED_ASG = "replaced_asg"
    FIGHT = "fight"
    UNKNOWN = "unknown"


class Step(StrEnum):
    REMOVED = "removed"
    NOTICED = "noticed"
    RESTORED = "restored"
    HEALTHY = "healthy"
    RETURNED = "returned"
    """Something other than retether put the link back."""
    ALERTED = "alerted"
    RELEASED = "released"
    UNDONE = "undone"


class Moment(_Stored, frozen=True):
    at: float
    step: Step
    subjects: tuple[str, ...] = ()
    note: str = ""


class Repair(_Stored, frozen=True):
    link: Link
    subject: str
    identifier: str
    at: float
    writes: int = 1
    restored: bool = False
    """Whether a read has shown it. Until then the write may have been lost."""
    awaited: bool = False
    """No read has shown its latest write."""
    in_outage: bool = False
    healthy: bool = False
    echoed: bool = False
    """Whether the write's own event came back."""


class Topic(StrEnum):
    """What an alert can be about. An incident alerts on each at most once."""

    RESTORED = "restored"
    RESTORED_IN_OUTAGE = "restored_in_outage"
    UNCONFIRMED = "unconfirmed"
    FAILED = "failed"
    NOT_RESTORED = "not_restored"
    OUTAGE = "outage"
    DELETED_GROUP = "deleted_group"
    FIGHT = "fight"
    UNDO = "undo"
    UNHEALTHY = "unhealthy"
    NO_EVENTS = "no_events"


class Concern(_Stored, frozen=True):
    """Something that a person should hear of, once."""

    topic: Topic
    key: str
    note: str = ""
    undo: str | None = None
    """The incident whose repair now looks wrong."""


class Incident(_Stored, frozen=True):
    id: str
    group: Group
    opened_at: float
    active_at: float
    """The last time that anything happened."""
    closed_at: float | None = None
    settled: bool = False
    """Nothing is left to do; it stays open a little for the rest of the same apply."""
    owners: tuple[str, ...] = ()
    was_outage: bool = False
    cause: Cause = Cause.UNKNOWN
    occurrence: int = 1
    """How many incidents in this group have had this cause, this one included."""
    callers: tuple[Caller, ...] = ()
    removals: tuple[str, ...] = ()
    timeline: tuple[Moment, ...] = ()
    repairs: tuple[Repair, ...] = ()
    findings: tuple[Finding, ...] = ()
    """The gaps that remained at its latest look."""
    untold: tuple[Concern, ...] = ()
    told: tuple[Topic, ...] = ()
    sending_until: float = 0.0

    @property
    def summary(self) -> str:
        outcomes = Counter(finding.outcome for finding in self.findings)
        outcomes[Outcome.RESTORED] = sum(repair.restored for repair in self.repairs)
        parts = [f"{outcomes[outcome]:,} {outcome}" for outcome in Outcome if outcomes[outcome]]
        if self.findings and all(f.reason is Reason.OBSERVE_MODE for f in self.findings):
            parts = [f"would restore {len(self.findings):,}"]
        return ("outage, " if self.was_outage else "") + (", ".join(parts) or "ended by itself")


class Memory(_Stored, frozen=True):
    """Everything known about one group. One conditional write covers it all."""

    group: Group
    port: int | None = None
    entry_digest: str = ""
    edits: Mapping[str, Edit] = {}
    entry_changed_at: float = 0.0
    """The edit that the ASGs' `known_to_author` refers to."""
    asgs: Mapping[str, AsgState] = {}
    interfaces: Mapping[str, str] = {}
    zones: Mapping[str, str] = {}
    """The zone in which each wanted address outside the VPC was last registered, unless `all`."""
    calls: tuple[Call, ...] = ()
    holding: tuple[str, ...] = ()
    """The calls that hold a link. They stay deliberate, whatever becomes of the manifests."""
    links: Mapping[str, LinkState] = {}
    holds: tuple[Hold, ...] = ()
    findings: tuple[Finding, ...] = ()
    healthy: int = 0
    outage: bool = False
    reported: tuple[str, ...] = ()
    incident: Incident | None = None
    unfiled: tuple[Incident, ...] = ()
    """Closed incidents, until each is safely in a record of its own."""
    past_causes: tuple[tuple[float, Cause], ...] = ()
    check_due: float = 0.0
    check_hops: int = 0


class Controls(_Stored, frozen=True):
    """What bears on every group."""

    stop: Hold | None = None
    blind_removals: tuple[Call, ...] = ()

    def stop_at(self, now: float) -> Hold | None:
        return self.stop if self.stop and self.stop.until > now else None


class SweepState(_Stored, frozen=True):
    running_until: float = 0.0
    resume_after: Group | None = None
    finished_at: float = 0.0


class Pulse(_Stored, frozen=True):
    """The last heartbeat that came through the queue."""

    at: float = 0.0


class Notices(_Stored, frozen=True):
    """Alerts about the installation that were sent, and whose cause remains."""

    sent: tuple[str, ...] = ()
