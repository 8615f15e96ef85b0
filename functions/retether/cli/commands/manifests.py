"""`manifests`."""

import sys
from typing import Annotated

import typer
from msgspec import Struct

from retether.aws.bucket import Listed
from retether.cli.connect import Connection
from retether.cli.options import Format, OutputFormat, Profile, Region, StackName
from retether.cli.output import print_json, print_table, say, styled
from retether.core.commands import DEFAULT_STACK
from retether.core.model.desired import BrokenManifest
from retether.core.text import printable, timestamp
from retether.errors import AwsError
from retether.operations.names import fetch

commands = typer.Typer()


class Published(Struct, frozen=True):
    name: str
    size: int
    changed: str
    state: str
    """valid, broken, or unreadable when the caller may not fetch it."""
    groups: int = 0
    modes: list[str] = []
    problems: tuple[str, ...] = ()


@commands.command(epilog="Example: retether manifests web > web.yaml")
def manifests(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Print this one as it is.", show_default=False),
    ] = None,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """List the published manifests, or print one."""
    connection = Connection(profile, region, stack)
    bucket = connection.bucket
    if name is not None:
        sys.stdout.buffer.write(fetch(bucket, name)[1].data)
        return
    described = connection.aws.threads.each(lambda item: _describe(item, connection), bucket.list())
    files = [file for file in described if file]
    if output is Format.JSON:
        print_json({"manifests": files})
    elif files:
        _print(files)
    else:
        say("No manifest is published. `retether snapshot` writes one for `retether publish`.")


def _describe(item: Listed, connection: Connection) -> Published | None:
    """None if it has just been removed."""
    facts = item.name, item.size, timestamp(item.changed_at)
    try:
        file = connection.bucket.get(item.name, item.size)
    except AwsError as error:
        if not error.denied:
            raise
        return Published(*facts, "unreadable", problems=(f"{item.name}: {error}",))
    if file is None:
        return None
    loaded = connection.load(file.data, item.name)
    if isinstance(loaded, BrokenManifest):
        return Published(*facts, "broken", problems=loaded.problems)
    modes = sorted({str(entry.settings.mode) for entry in loaded})
    return Published(*facts, "valid", len({entry.group for entry in loaded}), modes)


def _print(files: list[Published]) -> None:
    print_table(
        ("name", "bytes", "changed", "state", "groups", "mode"),
        (
            (
                file.name,
                f"{file.size:,}",
                file.changed,
                styled(file.state, "red" if file.problems else "green"),
                "" if file.problems else f"{file.groups:,}",
                ", ".join(file.modes),
            )
            for file in files
        ),
    )
    for file in files:
        if file.problems:
            say("\n" + "\n".join(map(printable, file.problems)), "red")
