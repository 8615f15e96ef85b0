"""`status`, `history` and `undo`."""

from typing import Annotated, Any

import msgspec
import typer

from retether.cli.connect import Connection
from retether.cli.options import Format, OutputFormat, Profile, Region, StackName, Yes
from retether.cli.output import agrees, can_ask, note, print_json, print_table, say
from retether.cli.report import print_findings
from retether.core.commands import DEFAULT_STACK, command
from retether.core.evidence.holds import deliberate_holds
from retether.core.incidents.causes import EXPLANATIONS
from retether.core.model.findings import Finding
from retether.core.records.group import GroupRecord
from retether.core.records.incident import Cause, Incident
from retether.core.records.stack import Controls, Hold
from retether.core.text import count, listing, printable, suggestion, timestamp
from retether.errors import RetetherError
from retether.events.notes import Check
from retether.operations import undo as undoing

commands = typer.Typer()


@commands.command(epilog="Example: retether status --format json")
def status(
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Show the holds, the open incidents and the gaps that the worker knows of."""
    connection = Connection(profile, region, stack)
    store, now = connection.store, connection.aws.clock.now()
    records = [stored.value for _, stored in sorted(store.group_records().items())]
    stop = store.stack_record(Controls).value.stop_at(now)
    held = [_operator_hold("*", stop)] if stop else []
    held += [row for record in records for row in _holds(record, now)]
    incidents = [m.incident for m in records if m.incident and m.incident.is_open]
    findings = [*map(Finding.broken, connection.published_if_readable().broken)]
    findings += [finding for record in records for finding in record.findings]
    if output is Format.JSON:
        stories = list(map(_incident_json, incidents))
        print_json({"holds": held, "incidents": stories, "findings": findings})
        return
    if stop:
        say(f"All repairs are stopped until {timestamp(stop.until)}.\n", "bold red")
    say(count(len(held), "hold"), "bold")
    if held:
        print_table(
            ("group", "link", "until", "why"),
            (
                (
                    h["group"],
                    h["link"] or "all",
                    h["until"] or "released",
                    f"{h['reason']} ({h['by']})",
                )
                for h in held
            ),
        )
    say()
    say(count(len(incidents), "open incident"), "bold")
    _print_incidents(incidents)
    if findings:
        say()
        say(count(len(findings), "finding"), "bold")
        print_findings(findings)


@commands.command(epilog="Example: retether history web")
def history(
    group: Annotated[
        str | None,
        typer.Argument(metavar="GROUP", help="A group, or an incident's id, to tell in full."),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=90, help="How far back to look.")] = 90,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """List incidents, the newest first. Name a group to see their timelines."""
    connection = Connection(profile, region, stack)
    incidents = connection.store.incidents(connection.aws.clock.now() - days * 86400)
    incidents = [each for each in incidents if group in (None, each.group.name, each.id)]
    if output is Format.JSON:
        print_json({"incidents": list(map(_incident_json, incidents))})
    elif not incidents:
        say(f"No incident{f' in {group}' if group else ''} in the last {count(days, 'day')}.")
        listed = {each.name for each in connection.published_if_readable().groups}
        if group and group not in listed:
            note(f"No manifest lists {group}. {suggestion(group, listed)}", "yellow")
    elif group is None:
        _print_incidents(incidents)
    else:
        for incident in incidents:
            _print_story(incident)


@commands.command(epilog="Example: retether undo 20270102-153101-4f9a2c")
def undo(
    incident: Annotated[str, typer.Argument(help="The id from an alert or from `history`.")],
    yes: Yes = False,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Hold what one incident restored, and remove it again with your own credentials."""
    connection = Connection(profile, region, stack)
    found = next((each for each in connection.store.incidents() if each.id == incident), None)
    if found is None:
        raise RetetherError(f"There is no incident {incident}. To list them, run: retether history")
    name = found.group.name
    if undoing.would_cause_outage(connection.aws, found):
        note(f"This leaves {name} with no healthy target.", "bold red")
        if can_ask() and not (yes or agrees("Undo it anyway?")):
            raise RetetherError("Nothing was undone.")
    removed = undoing.undo(connection.aws, connection.store, found)
    connection.prompt_worker(Check(found.group))
    subjects = listing([repair.subject for repair in removed])
    say(f"Removed {subjects} from {name}." if removed else f"It had already left {name}.")
    say(f"It is held until it is added back, or until: {command('retether', 'release', name)}")
    say("If it should stay out, take it out of the manifest too.")


def _holds(record: GroupRecord, now: float) -> list[dict[str, Any]]:
    name = record.group.name
    deliberate = {
        link: {
            "group": name,
            "link": link.subject(record.port),
            "kind": "deliberate",
            "by": call.caller.arn,
            "reason": f"removed with {call.caller.agent or call.caller.tool}",
            "since": timestamp(call.at),
            "until": None,
        }
        for link, call in deliberate_holds(record)
    }
    placed = [_operator_hold(name, hold) for hold in record.holds if hold.until > now]
    return [*placed, *deliberate.values()]


def _operator_hold(group: str, hold: Hold) -> dict[str, Any]:
    return {
        "group": group,
        "link": hold.link,
        "kind": "operator",
        "by": hold.by,
        "reason": hold.reason,
        "since": timestamp(hold.since),
        "until": timestamp(hold.until),
    }


def _incident_json(incident: Incident) -> dict[str, Any]:
    """The public shape, which stays the same whatever becomes of the stored one."""
    return {
        "id": incident.id,
        "group": incident.group.name,
        "opened": timestamp(incident.opened_at),
        "open": incident.is_open,
        "outage": incident.was_outage,
        "cause": incident.cause,
        "occurrence": incident.occurrence,
        "callers": [{"arn": c.arn, "tool": c.agent or c.tool} for c in incident.callers],
        "restored": [repair.subject for repair in incident.repairs if repair.restored],
        "findings": msgspec.to_builtins(incident.findings),
        "timeline": [
            {"at": timestamp(m.at), "step": m.step, "subjects": m.subjects, "note": m.note}
            for m in incident.timeline
        ],
    }


def _print_incidents(incidents: list[Incident]) -> None:
    if incidents:
        print_table(
            ("incident", "group", "what", "cause"),
            ((each.id, each.group.name, each.summary, each.cause) for each in incidents),
        )


def _print_story(incident: Incident) -> None:
    say(f"{incident.id}  {incident.group.name}: {incident.summary}", "bold")
    for moment in incident.timeline:
        what = printable(" ".join(filter(None, (listing(moment.subjects), moment.note))))
        say(f"  {timestamp(moment.at)}  {moment.step:<9} {what}")
    for finding in incident.findings:
        say(printable(f"  {finding.outcome.capitalize()}: {finding.subject}. {finding.detail}"))
    if incident.cause is not Cause.UNKNOWN:
        explanation, cure = EXPLANATIONS[incident.cause]
        say(f"  Likely cause: {explanation}\n  Cure: {cure}")
    say()
