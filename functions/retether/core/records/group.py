"""What the table stores. Every field is part of the stored format: see docs/architecture.md."""

from collections.abc import Mapping

from retether.core.model.calls import Call
from retether.core.model.findings import Finding
from retether.core.model.links import Group
from retether.core.records.base import StoredStruct
from retether.core.records.incident import Cause, Incident
from retether.core.records.stack import Hold


class Write(StoredStruct, frozen=True):
    """retether's latest attempt to restore a link, recorded before the call is made."""

    at: float
    incident: str
    answers: tuple[str, ...] = ()
    """The removals that it undoes."""
    seen_before: float = 0.0
    confirmed: bool = False
    failed: bool = False
    """The call ended in a timeout or a server's error, so it probably had no effect."""


class Refusal(StoredStruct, frozen=True):
    at: float
    error: str
    passing: bool
    count: int = 1


class LinkState(StoredStruct, frozen=True):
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


class AsgState(StoredStruct, frozen=True):
    attached_since: float | None = None
    seen_attached: bool = False
    known_to_author: bool = False
    """It was attached when the manifest's entry last changed, so it is no successor."""
    made_by_codedeploy: bool = False


class Edit(StoredStruct, frozen=True):
    """The last change to one file's entry for a group."""

    digest: str
    at: float


class GroupRecord(StoredStruct, frozen=True):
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
