"""Takes back retether's own repairs, with the operator's credentials."""

from collections.abc import Sequence

from msgspec.structs import replace

from retether.aws.groups import remove_links
from retether.aws.session import Aws
from retether.core.callers import Caller, Tool
from retether.core.calls import Action, Call
from retether.core.links import Group, Link
from retether.core.live import Live
from retether.core.memory import Incident, Memory, Moment, Repair, Step
from retether.core.remember import record_calls
from retether.core.timeline import with_moment
from retether.errors import RetetherError
from retether.service.reading import Reader
from retether.service.store import Store


def repairs_since(store: Store, moment: float) -> dict[Group, list[Repair]]:
    """Every write that retether has made, or is just making, since then."""
    repairs: dict[Group, list[Repair]] = {}
    for incident in store.incidents():
        if recent := [repair for repair in incident.repairs if repair.at >= moment]:
            repairs.setdefault(incident.group, []).extend(recent)
    return repairs


def take_back(aws: Aws, group: Group, repairs: Sequence[Repair]) -> list[Repair]:
    """Remove those of the repaired links that are still there, and return them."""
    live = _read(aws, group, repairs)
    if live.info is None:
        return []
    # A group that was recreated under the same name is not the one that was repaired.
    present = {
        r.link: r for r in repairs if r.identifier == live.info.identifier and live.has(r.link)
    }
    remove_links(aws, live.info, live, list(present))
    return list(present.values())


def would_cause_outage(aws: Aws, incident: Incident) -> bool:
    live = _read(aws, incident.group, incident.repairs)
    leaving = {repair.link for repair in incident.repairs}
    for asg in live.asgs.values():
        leaving |= set(map(Link, asg.instances)) if Link.attachment(asg.name) in leaving else set()
    staying = {link: health for link, health in live.targets.items() if link not in leaving}
    return any(map(live.has, leaving)) and replace(live, targets=staying).is_outage()


def undo(aws: Aws, store: Store, incident: Incident) -> list[Repair]:
    """Hold what the incident restored, so that it stays out, and then take it back."""
    if not incident.repairs:
        raise RetetherError(
            f"retether restored nothing in {incident.id}, so there is nothing to undo."
        )
    if any(moment.step is Step.UNDONE for moment in incident.timeline):
        raise RetetherError(f"{incident.id} has been undone already. See: retether status")
    now, caller = aws.clock.now(), Caller(aws.identity.arn, Tool.RETETHER)
    links = tuple(repair.link for repair in incident.repairs)
    removal = Call(f"undo/{incident.id}/{now}", now, "Undo", Action.REMOVE, caller, links)
    store.update(
        Memory(incident.group),
        lambda memory: record_calls(
            replace(memory, holding=(*memory.holding, removal.id)), [removal]
        ),
    )
    removed = take_back(aws, incident.group, incident.repairs)
    undone = Moment(now, Step.UNDONE, tuple(r.subject for r in removed), f"by {caller.arn}")

    def note(memory: Memory) -> Memory:
        if memory.incident is None or memory.incident.id != incident.id:
            return memory
        return replace(memory, incident=with_moment(memory.incident, undone))

    latest = store.update(Memory(incident.group), note).value.incident
    if latest is None or latest.id != incident.id:
        store.file(with_moment(incident, undone))
    return removed


def _read(aws: Aws, group: Group, repairs: Sequence[Repair]) -> Live:
    reader, asgs = Reader(aws), [repair.link.id for repair in repairs if repair.link.is_attachment]
    return reader.complete(reader.glance(group), (), Memory(group), asgs)
