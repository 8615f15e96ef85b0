"""`audit` and `reconcile`."""

import sys
from enum import StrEnum
from itertools import product
from typing import Annotated

import typer

from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.cli import report
from retether.cli.files import read_manifests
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
from retether.core.commands import DEFAULT_STACK
from retether.core.model.reasons import Reason
from retether.operations.audit import AuditScope, Section, audit_places, reconcile_place
from retether.operations.connection import Connection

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
    connections = [
        Connection(*place, stack, api_rate)
        for place in product(_each_once(profile), _each_once(region))
    ]
    scope = AuditScope(groups or (), manifest or (), read_manifests)
    with progress("Auditing") as advance:
        sections = audit_places(
            connections, scope, advance, with_incidents=output is AuditFormat.HTML
        )
    _finish(sections, output)


@commands.command(epilog="Example: retether reconcile web --apply")
def reconcile(
    groups: Groups = None,
    manifest: Manifests = None,
    apply: Annotated[
        bool,
        typer.Option(
            "--apply", help="Add them now. Needs no evidence and skips the waits, but obeys holds."
        ),
    ] = False,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
    api_rate: ApiRate = ELB_READS_PER_SECOND,
) -> None:
    """Show the missing links, and with --apply, add them with your own credentials."""
    connection = Connection(profile, region, stack, api_rate)
    scope = AuditScope(groups or (), manifest or (), read_manifests)
    with progress("Reconciling") as advance:
        section = reconcile_place(connection, scope, advance, repair=apply)
    reasons = {finding.reason for finding in section.audit.report.findings}
    if reasons & {Reason.RESTORABLE, Reason.NEVER_IN_PLACE}:
        note("Nothing was changed. Add --apply to make the repairs.")
    _finish([section], AuditFormat(output))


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
