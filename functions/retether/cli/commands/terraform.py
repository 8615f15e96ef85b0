"""`retether terraform apply`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from retether.cli.connect import Connection
from retether.cli.options import Exit, Profile, Region, StackName
from retether.cli.output import note
from retether.cli.tool import TerraformProgram
from retether.cli.verdicts import print_verdicts, warn_of
from retether.core.commands import DEFAULT_STACK
from retether.core.model.desired import Mode
from retether.core.model.links import Group
from retether.core.records.incident import Repair
from retether.core.text import count, listing
from retether.errors import AwsError, RetetherError
from retether.operations.generated import rewrite
from retether.operations.names import file_for
from retether.operations.orphans import find_orphans
from retether.operations.undo import take_back
from retether.terraform.check.listings import Listings
from retether.terraform.check.report import rows_of, summary
from retether.terraform.check.verdicts import Removal, Verdict, check
from retether.terraform.read.formats import explaining, read_plan
from retether.terraform.read.plan import Plan
from retether.terraform.read.ties import Place
from retether.terraform.sync.inventory import explained
from retether.terraform.sync.upkeep import State, Upkeep, read_state

commands = typer.Typer()
terraform = typer.Typer(
    no_args_is_help=True,
    help="Run Terraform or OpenTofu, and keep its manifest true.",
    epilog="Example: retether terraform apply tfplan --name web",
)
commands.add_typer(terraform, name="terraform")

_UNALTERED = "Check that --binary names Terraform or OpenTofu, and that nothing adds to its output."
_ALLOW = "To allow it next time, add the group or ASG to TakeBackFrom in the pipeline's policy."


@terraform.command(epilog="Example: retether terraform apply tfplan --name web --mode enforce")
def apply(
    plan_file: Annotated[
        Path, typer.Argument(metavar="PLANFILE", help="The file that `plan -out` wrote.")
    ],
    name: Annotated[str, typer.Option(metavar="N", help="This state's own manifest.")],
    mode: Annotated[
        Mode | None,
        typer.Option(help="The manifest's mode. It keeps its own, and a new one observes."),
    ] = None,
    allow_churn: Annotated[
        bool, typer.Option("--allow-churn", help="Apply a plan with churn, and repair it.")
    ] = False,
    binary: Annotated[
        str | None,
        typer.Option(
            metavar="PROGRAM",
            envvar="RETETHER_TERRAFORM",
            help="The tool to run. The default is terraform, or else tofu.",
        ),
    ] = None,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Check a plan, withdraw its intended removals, apply it, and publish the new state's links."""
    tool, connection = TerraformProgram(binary), Connection(profile, region, stack)
    file = file_for(connection.bucket, name)
    home = Place(connection.account(), connection.aws.region)
    with explaining("The output of `show -json`", _UNALTERED):
        plan = Plan(read_plan(tool.show(plan_file)))
        removals = _check(plan, connection, file, home, allow_churn)
        upkeep = Upkeep(plan, removals, _state(tool), name=name, home=home, mode=mode)
    with tool.taking_signals():
        started = connection.aws.clock.now()
        try:
            rewrite(connection.bucket, file, upkeep.withdraw)
        except RetetherError as error:
            raise RetetherError(f"{error}\nNothing was applied.") from error
        if upkeep.withdrawn:
            note(f"Withdrew {count(len(upkeep.withdrawn), 'link')} from {file}.")
        code = tool.apply(plan_file)
        try:
            _publish(connection, file, upkeep, _state(tool), succeeded=code == 0)
        except RetetherError as error:
            outcome = "failed" if code else "succeeded"
            note(f"The apply {outcome}, and then: {error}", "red")
            note(f"Plan and apply through retether again, to bring {file} up to date.", "red")
            raise typer.Exit(code or Exit.FAILED) from error
        if code == 0 and not _take_back(connection, upkeep, started):
            raise typer.Exit(Exit.FAILED)
    raise typer.Exit(code)


def _state(tool: TerraformProgram) -> State:
    with explaining("The output of `state pull`", _UNALTERED):
        return read_state(tool.pull_state())


def _check(
    plan: Plan, connection: Connection, file: str, home: Place, allow_churn: bool
) -> list[Removal]:
    desired = connection.manifests()()
    for broken in desired.broken:
        if broken.source == file:
            raise RetetherError("\n".join([*broken.problems, "Nothing was applied."]))
    warn_of(desired.broken)
    own = [entry for entry in desired.entries() if entry.source == file]
    others = [entry for entry in desired.entries() if entry.source != file]
    removals = check(plan, Listings(others, own, home, plan.estate.ports(home)))
    rows = rows_of(removals)
    if not allow_churn and any(row.verdict is Verdict.CHURN for row in rows):
        print_verdicts(rows)
        note("Nothing was applied. Cure the churn, or pass --allow-churn.", "red")
        raise typer.Exit(Exit.FOUND)
    for row in rows:
        if row.verdict is not Verdict.INTENDED:
            note(f"{row.verdict}: {row.subject} in {row.group}. {row.detail}", "yellow")
    note(summary(rows))
    return removals


def _publish(
    connection: Connection, file: str, upkeep: Upkeep, state: State, *, succeeded: bool
) -> None:
    edit = partial(upkeep.settle if succeeded else upkeep.salvage, after=state)
    manifest = rewrite(connection.bucket, file, edit)
    if manifest is None:
        note(f"A newer version of the state has published {file}, so it stays as it is.", "yellow")
        return
    for line in explained(upkeep.skipped):
        note(line, "yellow")
    if succeeded and (strays := upkeep.strays()):
        which = listing(sorted(f"{link.subject()} in {group.name}" for group, link in strays))
        note(
            f"This apply did not remove {which}, which the state does not want and {file} "
            "no longer lists. Remove any that is still there and should not serve.",
            "yellow",
        )
    links = sum(len(entry.selectors) + len(entry.targets) for entry in manifest.entries(file))
    caveat = "" if succeeded else " The apply did not finish, so links were only added."
    note(f"{file} lists {count(links, 'link')}, in {manifest.mode} mode.{caveat}")


def _take_back(connection: Connection, upkeep: Upkeep, started: float) -> bool:
    """Whether no orphan is left. A later apply would not find one, so a person must hear of it."""
    if not (dropped := upkeep.dropped()):
        return True
    try:
        desired = connection.manifests()()
        orphans = find_orphans(connection.aws, connection.store, desired, dropped, started)
    except RetetherError as error:
        note(f"The apply succeeded, but the repairs made meanwhile are not known: {error}", "red")
        note("Look in `retether history`, and `undo` any that the new state does not want.", "red")
        return False
    outcomes = [_take_out(connection, group, repairs) for group, repairs in orphans.items()]
    return all(outcomes)


def _take_out(connection: Connection, group: Group, repairs: list[Repair]) -> bool:
    try:
        taken = take_back(connection.aws, group, repairs)
    except RetetherError as error:
        subjects = ", ".join(repair.subject for repair in repairs)
        note(f"Could not take {subjects} back out of {group.name}: {error}", "red")
        note(
            "The apply succeeded, and the new state does not want what retether restored "
            "during it. Remove that yourself: a later apply will not.",
            "red",
        )
        if isinstance(error, AwsError) and error.denied:
            note(_ALLOW, "red")
        return False
    if taken:
        subjects = listing([repair.subject for repair in taken])
        note(f"Took {subjects} back out of {group.name}: the new state does not want it.")
    return True
