"""`doctor`."""

from contextlib import suppress

import msgspec
import typer

from retether.cli.checkup import examine, print_checks
from retether.cli.options import Exit, Format, OutputFormat, Profile, Region, StackName
from retether.cli.output import print_json
from retether.core.commands import DEFAULT_STACK
from retether.errors import AwsError
from retether.operations.connection import Connection
from retether.operations.diagnosis import DiagnosisState

commands = typer.Typer()

_WORST_FIRST = {DiagnosisState.UNKNOWN: Exit.FAILED, DiagnosisState.FAILED: Exit.FOUND}


@commands.command(epilog="Example: retether doctor --region eu-west-1")
def doctor(
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Check the installation, and give the fix for each fault."""
    connection = Connection(profile, region, stack)
    # Fail at once if there is no stack. If AWS refuses the lookup, carry on: each diagnosis that
    # needs the stack reports the refusal.
    with suppress(AwsError):
        _ = connection.stack
    checks = examine(connection)
    states = {check.state for check in checks.values()}
    worst = next((state for state in _WORST_FIRST if state in states), DiagnosisState.OK)
    if output is Format.JSON:
        listed = [{"check": name, **msgspec.to_builtins(check)} for name, check in checks.items()]
        print_json({"status": worst, "checks": listed})
    else:
        print_checks(checks)
    raise typer.Exit(_WORST_FIRST.get(worst, Exit.OK))
