"""`retether check-plan`. It needs AWS only for manifests that are in S3."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from retether.cli.connect import Connection
from retether.cli.files import manifest_files, read_input
from retether.cli.options import Exit, Manifests, Profile, Region, StackName
from retether.cli.output import note, print_json
from retether.cli.verdicts import print_verdicts, warn_of
from retether.core.commands import DEFAULT_STACK
from retether.core.model.desired import Entry
from retether.errors import RetetherError
from retether.manifest.parse import MAX_BYTES, parse
from retether.operations.names import file_meant, path_meant
from retether.terraform.check.listings import Listings
from retether.terraform.check.report import markdown, rows_of
from retether.terraform.check.verdicts import Verdict, check
from retether.terraform.read.formats import MAKE_PLAN, explaining, read_plan
from retether.terraform.read.plan import Plan
from retether.terraform.read.ties import Place

commands = typer.Typer()


class PlanFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"


@commands.command(epilog="Example: terraform show -json tfplan | retether check-plan -")
def check_plan(
    file: Annotated[
        str,
        typer.Argument(
            metavar="PLAN.json", help="`terraform show -json` of a plan, or - for stdin."
        ),
    ],
    manifests: Manifests = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="This state's own manifest. Alone, it checks against the published manifests.",
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail if a removal is undecidable.")
    ] = False,
    output: Annotated[
        PlanFormat, typer.Option("--format", help="A table, JSON, or a pull request comment.")
    ] = PlanFormat.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Tell accidental removals in a Terraform plan from intended ones."""
    with explaining(file, f"Make the right file with: {MAKE_PLAN}"):
        plan = Plan(read_plan(read_input(file)))
        listings = _listings(plan, Connection(profile, region, stack), manifests or (), name)
        rows = rows_of(check(plan, listings))
    match output:
        case PlanFormat.TABLE:
            print_verdicts(rows)
        case PlanFormat.JSON:
            print_json({"removals": rows})
        case PlanFormat.MARKDOWN:
            sys.stdout.write(markdown(rows))
    failing = {Verdict.CHURN, Verdict.UNDECIDABLE} if strict else {Verdict.CHURN}
    raise typer.Exit(Exit.FOUND if any(row.verdict in failing for row in rows) else Exit.OK)


def _listings(
    plan: Plan, connection: Connection, paths: Sequence[str], name: str | None
) -> Listings:
    remote = [path for path in paths if path.startswith("s3://")]
    entries: list[Entry] = []
    places: dict[str, Place] = {}
    for path in paths:
        for file in () if path in remote else manifest_files(path):
            manifest = parse(read_input(file, MAX_BYTES + 1), str(file))
            entries += manifest.entries(str(file))
            places[str(file)] = Place(manifest.account, manifest.region)
    home = Place()
    own_files = {path_meant(name, places)} if name else set()
    if remote or (name and not paths):
        desired = connection.manifests(remote)()
        if name:
            files = {each.source for each in desired.entries()} | {b.source for b in desired.broken}
            # Among published manifests `team/web.yaml` is never `web`. Among given ones it may be.
            own_files.add((path_meant if remote else file_meant)(name, files))
        for broken in desired.broken:
            # Another team's published mistake must not stop this pipeline.
            if remote or broken.source in own_files:
                raise RetetherError("\n".join(broken.problems))
        warn_of(desired.broken)
        entries += desired.entries()
        home = Place(connection.account(), connection.aws.region)
    own = [entry for entry in entries if entry.source in own_files]
    if name and not own:
        note(f"No manifest named {name} lists anything yet.", "yellow")
    others = [entry for entry in entries if entry.source not in own_files]
    return Listings(others, own if name else None, home, plan.estate.ports(home), places)
