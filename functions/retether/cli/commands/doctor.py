"""`doctor`."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec
import typer

from retether.cli.connect import Connection
from retether.cli.options import (
    DEFAULT_STACK,
    Exit,
    Format,
    OutputFormat,
    Profile,
    Region,
    StackName,
)
from retether.cli.output import print_json, print_table, progress, say, styled
from retether.core.checkup import Diagnosis, State
from retether.core.text import printable
from retether.errors import AwsError
from retether.service.doctor import Doctor

commands = typer.Typer()

_STYLES = {State.OK: "green", State.NOTE: "cyan", State.FAILED: "red", State.UNKNOWN: "magenta"}
_WORST_FIRST = {State.UNKNOWN: Exit.FAILED, State.FAILED: Exit.FOUND}


@commands.command(epilog="Example: retether doctor --region eu-west-1")
def doctor(
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Check the installation, and give the fix for each fault."""
    connection = Connection(profile, region, stack)
    # With no stack there is nothing to check. A denial is for each check to report.
    with suppress(AwsError):
        _ = connection.stack
    with progress("Checking"):
        checks = Doctor(
            connection.aws, lambda: connection.stack, lambda: connection.store, profile
        ).examine()
    states = {check.state for check in checks.values()}
    worst = next((state for state in _WORST_FIRST if state in states), State.OK)
    if output is Format.JSON:
        listed = [{"check": name, **msgspec.to_builtins(check)} for name, check in checks.items()]
        print_json({"status": worst, "checks": listed})
    else:
        _print(checks)
    raise typer.Exit(_WORST_FIRST.get(worst, Exit.OK))


def _print(checks: Mapping[str, Diagnosis]) -> None:
    print_table(
        ("check", "state", "detail"),
        ((name, styled(c.state, _STYLES[c.state]), c.detail) for name, c in checks.items()),
    )
    # Below the table, where a long command is not wrapped and can be pasted.
    for name, check in checks.items():
        if check.fix:
            say(f"\n{name}: {printable(check.fix)}", _STYLES[check.state])
        if check.command:
            say(f"  {check.command}")
