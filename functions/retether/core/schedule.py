"""When a group next needs a check."""

from collections.abc import Iterable, Iterator

from retether.core.model.findings import Ruling
from retether.core.records.group import GroupRecord
from retether.core.situation import Situation
from retether.core.timing import (
    CONFIRM_SECONDS,
    HOLD_PROOF_SECONDS,
    PATIENCE_SECONDS,
    QUIET_SECONDS,
)

SECOND_LOOKS = (2, 5, 12, HOLD_PROOF_SECONDS)


def next_check_at(
    record: GroupRecord, rulings: Iterable[Ruling], situation: Situation
) -> float | None:
    moments = [*(ruling.decision.due for ruling in rulings), *_follow_ups(record, situation)]
    return min((moment for moment in moments if moment and moment > situation.now), default=None)


def _follow_ups(record: GroupRecord, situation: Situation) -> Iterator[float]:
    now, incident = situation.now, record.incident
    for link in filter(situation.live.has, list(situation.histories.calls)):
        # A link that is present just after its removal may only be a stale read.
        history = situation.histories[link]
        holds = [call for call in history.standing() if call.id in record.holding]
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
