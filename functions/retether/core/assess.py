"""One look at a group: what to remember, what to conclude, and when to look again."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from retether.core.evidence.holds import find_holds, record_holds
from retether.core.evidence.recording import (
    blame_blind_removals,
    record_port,
    record_read,
    record_zones,
)
from retether.core.evidence.removals import Histories
from retether.core.evidence.retention import forget_old
from retether.core.evidence.swaps import record_asgs, record_entries
from retether.core.incidents.lifecycle import track
from retether.core.model.desired import Entry
from retether.core.model.findings import Ruling
from retether.core.model.gaps import find_gaps, with_members
from retether.core.model.links import Group, Link
from retether.core.model.live import Live
from retether.core.model.reasons import Reason
from retether.core.records.group import GroupRecord
from retether.core.records.stack import Controls
from retether.core.rules.decide import decide, is_pending
from retether.core.rules.entry_problems import entry_problems
from retether.core.schedule import next_check_at
from retether.core.situation import Purpose, Situation

GATHER_SECONDS = 10
"""An alert waits this long for a gap that is about to be decided, so that one tells of both."""
LONGEST_GATHER_SECONDS = 120


class Assessment(Struct, frozen=True):
    live: Live
    histories: Histories
    rulings: list[Ruling]
    next_check_at: float | None

    @property
    def record(self) -> GroupRecord:
        return self.histories.record

    @property
    def confirm_by(self) -> float | None:
        """When the writes that reads do not show yet will count as lost."""
        decisions = (ruling.decision for ruling in self.rulings)
        return max(
            (d.due for d in decisions if d.due and d.reason is Reason.CONFIRMING), default=None
        )

    @property
    def is_gathering(self) -> bool:
        incident, now = self.record.incident, self.live.at
        if not incident or incident.was_outage or now - incident.opened_at > LONGEST_GATHER_SECONDS:
            return False
        dues = (ruling.decision.due for ruling in self.rulings if is_pending(ruling))
        return any(due and due - now <= GATHER_SECONDS for due in dues)


def assess(
    entries: Sequence[Entry],
    live: Live,
    record: GroupRecord,
    controls: Controls,
    purpose: Purpose,
    *,
    published: bool = True,
    just_written: frozenset[Link] = frozenset(),
) -> Assessment:
    """Entries that are not the published ones may add to the memory, but take nothing from it."""
    gaps, before = find_gaps(entries, live), record
    absent = with_members(gaps)
    past = Histories(record_zones(record_port(record, live), entries, live))
    past = past.of(record_read(past, live, absent))
    past = past.of(record_asgs(past, entries, live))
    past = past.of(blame_blind_removals(past, controls.blind_removals, absent, live.at))
    if published and entries:
        past = past.of(record_entries(past, entries, live, absent))
        holds = find_holds(past, entries, live, absent)
        past = past.of(record_holds(forget_old(past, holds, live, absent), holds))
    situation = Situation(entries, live, past, controls, purpose, just_written)
    rulings = decide(gaps, situation)
    record = track(rulings, situation)
    if not published:
        record = _with_earlier_findings(record, before)
    return Assessment(live, past.of(record), rulings, next_check_at(record, rulings, situation))


def _with_earlier_findings(record: GroupRecord, before: GroupRecord) -> GroupRecord:
    findings = {finding.subject: finding for finding in (*before.findings, *record.findings)}
    reported = tuple(sorted({*before.reported, *record.reported}))
    outage = record.outage or before.outage
    return replace(record, findings=tuple(findings.values()), reported=reported, outage=outage)


def shows_a_problem(group: Group, entries: Sequence[Entry], live: Live) -> bool:
    situation = Situation(entries, live, Histories(GroupRecord(group)), Controls(), Purpose.AUDIT)
    return bool(find_gaps(entries, live) or any(entry_problems(situation)))
