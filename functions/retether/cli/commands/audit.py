"""`audit` and `reconcile`."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from itertools import product
from typing import Annotated

import typer
from msgspec.structs import replace

from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.cli import report
from retether.cli.connect import Connection
from retether.cli.options import (
    AWS_PANEL,
    ApiRate,
    Format,
    Manifests,
    OutputFormat,
    Profile,
    Region,
    StackName,
)
from retether.cli.output import note, progress
from retether.cli.report import Section
from retether.core.commands import DEFAULT_STACK
from retether.core.model.findings import Finding
from retether.core.model.reasons import Reason
from retether.core.model.reports import Report
from retether.core.situation import Purpose
from retether.errors import AwsError, RetetherError
from retether.events.notes import Check
from retether.service.audit import Audit, Progress, audit
from retether.service.check import unreadable

RECENT_INCIDENT_SECONDS = 7 * 86400

commands = typer.Typer()

Groups = Annotated[
    list[str] | None,
    typer.Argument(metavar="GROUP", help="Only these groups.", show_default=False),
]


class AuditFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


@commands.command(
    "audit", epilog="Example: retether audit --region eu-west-1 --region us-east-1 --format json"
)
def audit_command(
    groups: Groups = None,
    manifest: Manifests = None,
    output: Annotated[
        AuditFormat, typer.Option("--format", help="html is one self-contained page.")
    ] = AuditFormat.TABLE,
    profile: Annotated[
        list[str] | None,
        typer.Option(help="An AWS profile; repeatable.", rich_help_panel=AWS_PANEL),
    ] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="An AWS Region; repeatable.", rich_help_panel=AWS_PANEL)
    ] = None,
    stack: StackName = DEFAULT_STACK,
    api_rate: ApiRate = ELB_READS_PER_SECOND,
) -> None:
    """Report the gaps between the manifests and AWS. Never writes."""
    places = list(product(_each_once(profile), _each_once(region)))
    counts = dict.fromkeys(places, (0, 0))
    with progress("Auditing") as advance:

        def section(place: tuple[str | None, str | None]) -> Section:
            def moved(done: int, total: int) -> None:
                counts[place] = done, total
                advance(*map(sum, zip(*counts.values(), strict=True)))

            connection = Connection(*place, stack, api_rate)
            try:
                found = _check(connection, manifest, groups or (), Purpose.AUDIT, moved)
                return _with_incidents(found, connection) if output is AuditFormat.HTML else found
            except RetetherError as error:
                if len(places) == 1:
                    raise
                failure = Finding.unknown("", Reason.READ_FAILED, str(error))
                return Section(Audit(Report.of([failure])), *place)

        # Each account and Region has its own rate limit, so they can run side by side.
        with ThreadPoolExecutor(8) as pool:
            sections = list(pool.map(section, places) if len(places) > 1 else map(section, places))
    all_local = manifest and not any(path.startswith("s3://") for path in manifest)
    _finish(_without_files_meant_elsewhere(sections) if all_local else sections, output)


@commands.command(epilog="Example: retether reconcile web --apply")
def reconcile(
    groups: Groups = None,
    manifest: Manifests = None,
    apply: Annotated[
        bool, typer.Option("--apply", help="Repair now. Skips the waits, but obeys every hold.")
    ] = False,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
    api_rate: ApiRate = ELB_READS_PER_SECOND,
) -> None:
    """Show the repairs that are due, and with --apply, make them."""
    connection = Connection(profile, region, stack, api_rate)
    purpose = Purpose.REPAIR_NOW if apply else Purpose.AUDIT
    with progress("Reconciling") as advance:
        section = _check(connection, manifest, groups or (), purpose, advance)
    for repaired in section.audit.groups:
        if repaired.wrote and connection.deployed:
            connection.prompt_worker(Check(repaired.group))  # It sends the alert.
    if any(finding.reason is Reason.RESTORABLE for finding in section.audit.report.findings):
        note("Nothing was changed. Add --apply to make the repairs.")
    _finish([section], AuditFormat(output))


def _check(
    connection: Connection,
    paths: Sequence[str] | None,
    groups: Sequence[str],
    purpose: Purpose,
    advance: Progress,
) -> Section:
    aws = connection.aws
    try:
        manifests = connection.manifests(paths)
    except AwsError as error:
        found = Audit(Report.of([unreadable("", error)]))
    else:
        store = connection.store_if_deployed()
        found = audit(
            aws, manifests, store, groups, purpose=purpose, published=not paths, progress=advance
        )
    return Section(found, connection.profile, aws.region)


def _with_incidents(section: Section, connection: Connection) -> Section:
    since = connection.aws.clock.now() - RECENT_INCIDENT_SECONDS
    try:
        return replace(
            section,
            incidents=connection.store_if_deployed().incidents(since, section.audit.records),
        )
    except AwsError as error:
        return replace(section, incidents_error=str(error))


def _without_files_meant_elsewhere(sections: list[Section]) -> list[Section]:
    """A local file that names its account or Region is at fault only if it fits none of them."""

    def broken(section: Section) -> set[str]:
        findings = section.audit.report.findings
        return {f.subject for f in findings if f.reason is Reason.MANIFEST_BROKEN}

    reached = [broken(section) for section in sections if section.audit.read_manifests]
    excused = set().union(*reached) - set.intersection(*reached) if reached else set()
    listed = {group.group.name for section in sections for group in section.audit.groups}

    def trimmed(found: Audit) -> Audit:
        old = found.report
        kept = [f for f in old.findings if f.group or f.subject not in excused]
        if len(kept) < len(old.findings):
            kept = [f for f in kept if f.reason is not Reason.NOT_LISTED or f.group not in listed]
        return replace(found, report=Report.of(kept, old.checked, old.unprotected, old.outages))

    return [replace(section, audit=trimmed(section.audit)) for section in sections]


def _each_once(values: list[str] | None) -> list[str | None]:
    given = [part.strip() for value in values or () for part in value.split(",") if part.strip()]
    return [*dict.fromkeys(given)] or [None]


def _finish(sections: list[Section], output: AuditFormat) -> None:
    match output:
        case AuditFormat.TABLE:
            report.print_as_table(sections)
        case AuditFormat.JSON:
            report.print_as_json(sections)
        case AuditFormat.MARKDOWN:
            print(*report.markdown(sections), sep="\n")
        case AuditFormat.HTML:
            from retether.cli.page import render

            sys.stdout.buffer.write(render(sections).encode())
    raise typer.Exit(report.EXITS[report.combined(sections).status])
