"""`publish` and `unpublish`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from retether.aws.bucket import Fetched
from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.cli.connect import Connection
from retether.cli.files import STDIN, read_input
from retether.cli.options import ApiRate, Format, OutputFormat, Profile, Region, StackName, Yes
from retether.cli.output import agrees, can_ask, print_json, progress, say
from retether.cli.preview import print_preview
from retether.core.commands import DEFAULT_STACK
from retether.core.model.desired import BrokenManifest, Entry, Mode
from retether.core.text import printable
from retether.errors import RetetherError
from retether.manifest.mode_switch import with_mode
from retether.manifest.parse import MAX_BYTES, ManifestError, parse
from retether.manifest.schema import SUFFIXES
from retether.operations.changes import Changes
from retether.operations.names import fetch, file_for, published_as
from retether.operations.preview import Preview, preview
from retether.service.manifests import BucketManifests

commands = typer.Typer()


@commands.command(epilog="Example: retether publish web.yaml")
def publish(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A manifest, or - for stdin.")],
    name: Annotated[
        str | None,
        typer.Option(metavar="N", help="The name to publish it under. The default is the file's."),
    ] = None,
    mode: Annotated[
        Mode | None, typer.Option(help="Publish with this top-level mode. FILE is not changed.")
    ] = None,
    yes: Yes = False,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
    api_rate: ApiRate = ELB_READS_PER_SECOND,
) -> None:
    """Show what a manifest changes and the repairs that it would start, ask, and upload it."""
    if file == STDIN and (name is None or not yes):
        raise RetetherError("A manifest from standard input needs both --name N and --yes.")
    source, data = "standard input" if file == STDIN else file, read_input(file, MAX_BYTES + 1)
    manifest = parse(data, source)
    written_mode = manifest.mode
    if mode and mode is not manifest.mode:
        data = with_mode(data, source, mode)
        manifest = parse(data, source)
    if name is None and not file.lower().endswith(SUFFIXES):
        raise RetetherError(f"{file} does not end in {', '.join(SUFFIXES)}. Add --name N.")

    connection = Connection(profile, region, stack, api_rate)
    if isinstance(loaded := connection.load(data, source), BrokenManifest):
        raise ManifestError(loaded.problems)
    bucket = connection.bucket
    name = file_for(bucket, Path(file).name if name is None else name)
    # Without the right to list the whole bucket, S3 answers a read of an absent key with a denial.
    listed = published_as(bucket, name)
    current = bucket.get(name, listed.size) if listed else None
    if current and current.data == data:
        _report(name, "unchanged", Preview(Changes(), [], []), output)
        return
    shown = _preview(connection, name, current, manifest.entries(name, connection.aws.clock.now()))
    if manifest.mode is not written_mode and file != STDIN:
        shown.warnings.append(
            f"{file} itself still says `mode: {written_mode}`. Edit it, or the next publish of it "
            "switches back."
        )
    replacing = current.etag if current else None
    _carry_out(
        "publish", name, shown, lambda: bucket.put(name, data, replacing=replacing), yes, output
    )


@commands.command(epilog="Example: retether unpublish web")
def unpublish(
    name: Annotated[str, typer.Argument(metavar="N", help="A published manifest.")],
    yes: Yes = False,
    output: OutputFormat = Format.TABLE,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
    api_rate: ApiRate = ELB_READS_PER_SECOND,
) -> None:
    """Show what stops being protected, ask, and remove a manifest. No link is removed."""
    connection = Connection(profile, region, stack, api_rate)
    bucket = connection.bucket
    name, current = fetch(bucket, name)
    shown = _preview(connection, name, current, [])
    _carry_out(
        "unpublish", name, shown, lambda: bucket.delete(name, etag=current.etag), yes, output
    )


def _preview(
    connection: Connection, name: str, current: Fetched | None, new: list[Entry]
) -> Preview:
    aws, old = connection.aws, connection.load(current.data, name) if current else []
    with progress("Checking the groups") as advance:
        found = preview(
            aws,
            BucketManifests(aws, connection.bucket, connection.account),
            connection.store,
            name,
            [] if isinstance(old, BrokenManifest) else old,
            new,
            read_only=connection.stack.read_only,
            progress=advance,
        )
    if isinstance(old, BrokenManifest):
        found.warnings.append(f"The published {name} is broken, so it protects nothing now.")
    return found


def _carry_out(
    verb: str, name: str, shown: Preview, write: Callable[[], None], yes: bool, output: Format
) -> None:
    if output is Format.TABLE:
        print_preview(shown)
    asking = output is Format.TABLE and can_ask()
    if not (yes or (asking and agrees(f"{verb.capitalize()} {name}?"))):
        if output is Format.JSON:
            _report(name, "not_confirmed", shown, output)
        fix = "" if asking else f" Add --yes to {verb} without being asked."
        raise RetetherError(f"Nothing was {verb}ed.{fix}")
    write()
    _report(name, f"{verb}ed", shown, output)


def _report(name: str, result: str, shown: Preview, output: Format) -> None:
    if output is Format.JSON:
        rest = {"findings": shown.findings, "warnings": shown.warnings}
        print_json({"name": name, "result": result, **msgspec.to_builtins(shown.changes), **rest})
    elif result == "unchanged":
        say(f"{name} is already published with this content.")
    else:
        say(printable(f"{result.capitalize()} {name}."), "green")
