"""What in a group's present state a person should hear of."""

from collections.abc import Iterator, Sequence

from retether.core.model.desired import most_cautious
from retether.core.model.findings import Ruling
from retether.core.model.links import Link
from retether.core.model.reasons import Outcome, Reason
from retether.core.records.incident import Concern, ConcernKind, Incident
from retether.core.rules.decide import is_pending
from retether.core.situation import Situation
from retether.core.text import duration, listing
from retether.core.timing import CONFIRM_SECONDS, PATIENCE_SECONDS

_OWN_TOPICS = {
    Reason.DELETED_GROUP_LISTED: ConcernKind.DELETED_GROUP,
    Reason.FIGHT: ConcernKind.FIGHT,
}


def about_gaps(rulings: Sequence[Ruling], situation: Situation) -> Iterator[Concern]:
    for ruling in rulings:
        decision, key = ruling.decision, ruling.finding.key
        if decision.quiet:
            continue
        if decision.reason in _OWN_TOPICS:
            yield Concern(_OWN_TOPICS[decision.reason], key)
        elif decision.reason.outcome is Outcome.FAILED:
            yield Concern(ConcernKind.FAILED, key)
        elif not is_pending(ruling):
            yield Concern(ConcernKind.NOT_RESTORED, key)
    if situation.outage and rulings and not any(map(is_pending, rulings)):
        yield Concern(ConcernKind.OUTAGE, "outage")


def about_past_repairs(situation: Situation) -> Iterator[Concern]:
    """Repairs that what has since come to light shows to have been wrong."""
    if not situation.entries:
        return
    settings = most_cautious(entry.settings for entry in situation.entries)
    for key, state in situation.record.links.items():
        link = Link.from_key(key)
        if state.write is None or not situation.live.has(link):
            continue
        asg = situation.live.asgs.get(link.id) if link.is_attachment else None
        returned = [link, *(Link(i) for i in (asg.instances if asg else ()))]
        notes = [
            f"retether restored {situation.subject(each)} before it heard that {removal.caller} "
            "had removed it on purpose."
            for each in filter(situation.live.has, returned)
            for removal in situation.histories[each].overridden(state.write, settings)
        ]
        if asg and situation.successors:
            notes.append(
                f"{listing(situation.successors)} was attached after retether restored "
                f"{link.id}, so that removal may have been a cutover."
            )
        for note in notes:
            yield Concern(ConcernKind.UNDO, note, note, state.write.incident)


def about_repairs(incident: Incident, situation: Situation) -> Iterator[Concern]:
    def concern(topic: ConcernKind, note: str = "") -> Concern:
        return Concern(topic, f"{incident.id} {topic}", note)

    now, repairs = situation.now, incident.repairs
    if any(repair.restored for repair in repairs):
        yield concern(ConcernKind.RESTORED)
    elif any(now - repair.at >= CONFIRM_SECONDS for repair in repairs):
        yield concern(ConcernKind.UNCONFIRMED)
    if any(repair.restored and repair.in_outage for repair in repairs):
        yield concern(ConcernKind.RESTORED_IN_OUTAGE)
    overdue = [r for r in repairs if r.restored and now - r.at >= PATIENCE_SECONDS]
    patience = duration(PATIENCE_SECONDS)
    if sick := [r.subject for r in overdue if not r.healthy and situation.live.has(r.link)]:
        yield concern(
            ConcernKind.UNHEALTHY,
            f"{listing(sick)} is registered, but not healthy after {patience}. "
            "Check the health check and the application.",
        )
    if not all(repair.echoed for repair in overdue):
        yield concern(
            ConcernKind.NO_EVENTS,
            f"The event of this repair has not come back in {patience}. Without events, a "
            "person's removal looks like any other. Run: retether doctor",
        )
