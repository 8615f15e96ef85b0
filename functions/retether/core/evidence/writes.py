"""The record of retether's own writes: each is claimed before it is made."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from retether.core.evidence.removals import Histories
from retether.core.model.gaps import Gap
from retether.core.model.links import Link
from retether.core.model.live import GroupInfo
from retether.core.records.group import GroupRecord, LinkState, Refusal, Write
from retether.core.records.incident import Repair
from retether.errors import AwsError


def claim(histories: Histories, info: GroupInfo, gaps: Sequence[Gap], now: float) -> GroupRecord:
    """Record writes before they are made, so that none is repeated or forgotten."""
    record = histories.record
    incident = record.incident
    assert incident, "a restorable gap opens an incident"
    links = dict(record.links)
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
            in_outage=repair.in_outage or record.outage,
        )
    incident = replace(incident, repairs=tuple(repairs.values()), settled=False)
    return replace(record, links=links, incident=incident)


def record_errors(
    record: GroupRecord, errors: Mapping[Link, AwsError], claimed_at: float
) -> GroupRecord:
    """Take back the claim on each write that certainly did not happen, and doubt the others."""
    links, undone = dict(record.links), set()
    for link, error in errors.items():
        state = links.get(link.key)
        if state and state.write and state.write.at == claimed_at and not state.write.confirmed:
            count = state.refusal.count + 1 if state.refusal else 1
            refusal = Refusal(claimed_at, str(error)[:400], error.passing, count)
            write = None if error.refused else replace(state.write, failed=True)
            links[link.key] = replace(state, write=write, refusal=refusal)
            undone |= {link} if error.refused else set()
    incident = record.incident
    if incident:
        repairs = (replace(r, writes=r.writes - (r.link in undone)) for r in incident.repairs)
        incident = replace(incident, repairs=tuple(repair for repair in repairs if repair.writes))
    return replace(record, links=links, incident=incident)
