"""One look at a group: what to remember, what to conclude, and when to look again."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from retether.core import remember, successors
from retether.core.concerns import PATIENCE_SECONDS
from retether.core.decide import CONFIRM_SECONDS, decide, is_pending
from retether.core.desired import Entry
from retether.core.findings import Reason, Verdict
from retether.core.gaps import Gap, find_gaps, with_members
from retether.core.incidents import QUIET_SECONDS, track
from retether.core.left import entry_problems
from retether.core.links import Group, Link
from retether.core.live import GroupInfo, Live
from retether.core.memory import Controls, LinkState, Memory, Refusal, Repair, Write
from retether.core.removals import HOLD_PROOF_SECONDS, Histories
from retether.core.situation import Purpose, Situation
from retether.errors import AwsError

GATHER_SECONDS = 10
"""An alert waits this long for a gap that is about to be decided, so that one tells of both."""
LONGEST_GATHER_SECONDS = 120
SECOND_LOOKS = (2, 5, 12, HOLD_PROOF_SECONDS)


class Assessment(Struct, frozen=True):
    live: Live
    memory: Memory
    verdicts: list[Verdict]
    look_again_at: float | None

    @property
    def confirm_by(self) -> float | None:
        """When the writes that reads do not show yet will count as lost."""
        decisions = (verdict.decision for verdict in self.verdicts)
        return max(
            (d.due for d in decisions if d.due and d.reason is Reason.CONFIRMING), default=None
        )

    @property
    def is_gathering(self) -> bool:
        incident, now = self.memory.incident, self.live.at
        if not incident or incident.was_outage or now - incident.opened_at > LONGEST_GATHER_SECONDS:
            return False
        dues = (verdict.decision.due for verdict in self.verdicts if is_pending(verdict))
        return any(due and due - now <= GATHER_SECONDS for due in dues)


def assess(
    entries: Sequence[Entry],
    live: Live,
    memory: Memory,
    controls: Controls,
    purpose: Purpose,
    *,
    published: bool = True,
    just_written: frozenset[Link] = frozenset(),
) -> Assessment:
    """Entries that are not the published ones may add to the memory, but take nothing from it."""
    gaps, before = find_gaps(entries, live), memory
    absent = with_members(gaps)
    memory = remember.record_read(memory, live, absent)
    memory = successors.record_asgs(memory, entries, live)
    memory = remember.blame_blind_removals(memory, controls.blind_removals, absent, live.at)
    memory = remember.record_zones(memory, entries, live)
    if published and entries:
        memory = successors.record_entries(memory, entries, live, absent)
        memory = remember.forget_old(memory, entries, live, absent)
    situation = Situation(entries, live, memory, controls, purpose, just_written)
    verdicts = decide(gaps, situation)
    memory = track(verdicts, situation)
    if not published:
        memory = _with_earlier_findings(memory, before)
    moments = [*(v.decision.due for v in verdicts), *_follow_ups(memory, situation)]
    due = min((moment for moment in moments if moment and moment > live.at), default=None)
    return Assessment(live, memory, verdicts, due)


def _with_earlier_findings(memory: Memory, before: Memory) -> Memory:
    findings = {finding.subject: finding for finding in (*before.findings, *memory.findings)}
    reported = tuple(sorted({*before.reported, *memory.reported}))
    outage = memory.outage or before.outage
    return replace(memory, findings=tuple(findings.values()), reported=reported, outage=outage)


def shows_a_problem(group: Group, entries: Sequence[Entry], live: Live) -> bool:
    situation = Situation(entries, live, Memory(group), Controls(), Purpose.AUDIT)
    return bool(find_gaps(entries, live) or any(entry_problems(situation)))


def _follow_ups(memory: Memory, situation: Situation) -> Iterator[float]:
    now, incident = situation.now, memory.incident
    for link in filter(situation.live.has, list(situation.histories.calls)):
        # A link that is present just after its removal may only be a stale read.
        history = situation.histories[link]
        holds = [call for call in history.standing() if call.id in memory.holding]
        for call in (*history.unanswered(), *holds):
            yield from (call.at + seconds for seconds in SECOND_LOOKS)
    if incident is None:
        return
    if incident.settled:
        yield max(incident.active_at + QUIET_SECONDS, now + 1)
        return
    for repair in incident.repairs:
        awaited = situation.live.has(repair.link) and not (repair.healthy and repair.echoed)
        if awaited and now - repair.at < PATIENCE_SECONDS:
            pause = max(CONFIRM_SECONDS, now - repair.at)
            yield min(now + pause, repair.at + PATIENCE_SECONDS)
    if incident.untold:
        yield now + CONFIRM_SECONDS


def claim(assessment: Assessment, info: GroupInfo, gaps: Sequence[Gap], now: float) -> Memory:
    """Record writes before they are made, so that none is repeated or forgotten."""
    memory = assessment.memory
    incident = memory.incident
    assert incident, "a restorable gap opens an incident"
    histories, links = Histories(memory), dict(memory.links)
    repairs = {repair.link: repair for repair in incident.repairs}
    for gap in gaps:
        history = histories[gap.link]
        write = Write(now, incident.id, history.standing_ids(), history.state.seen_at)
        for member in gap.members:
            # The attach brings the members back, so whatever removes one next is a new removal.
            state = links.get(member.link.key, LinkState())
            links[member.link.key] = replace(state, spent=histories[member.link].standing_ids())
        links[gap.link.key] = replace(history.state, write=write)
        first = Repair(gap.link, gap.link.subject(info.port), info.identifier, now, writes=0)
        repair = repairs.get(gap.link, first)
        repairs[gap.link] = replace(
            repair,
            at=now,
            writes=repair.writes + 1,
            awaited=True,
            healthy=False,
            in_outage=repair.in_outage or memory.outage,
        )
    incident = replace(incident, repairs=tuple(repairs.values()), settled=False)
    return replace(memory, links=links, incident=incident)


def record_errors(memory: Memory, errors: Mapping[Link, AwsError], claimed_at: float) -> Memory:
    """Take back the claim on each write that certainly did not happen, and doubt the others."""
    links, undone = dict(memory.links), set()
    for link, error in errors.items():
        state = links.get(link.key)
        if state and state.write and state.write.at == claimed_at and not state.write.confirmed:
            count = state.refusal.count + 1 if state.refusal else 1
            refusal = Refusal(claimed_at, str(error)[:400], error.passing, count)
            write = None if error.refused else replace(state.write, failed=True)
            links[link.key] = replace(state, write=write, refusal=refusal)
            undone |= {link} if error.refused else set()
    incident = memory.incident
    if incident:
        repairs = (replace(r, writes=r.writes - (r.link in undone)) for r in incident.repairs)
        incident = replace(incident, repairs=tuple(repair for repair in repairs if repair.writes))
    return replace(memory, links=links, incident=incident)
