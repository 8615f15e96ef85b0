"""`retether validate` and `retether schema`. Neither needs AWS."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct

from retether.cli.files import manifest_files, read_input
from retether.cli.options import Exit, Format, OutputFormat
from retether.cli.output import print_json, say
from retether.core.text import count, printable
from retether.errors import RetetherError
from retether.manifest.json_schema import json_schema
from retether.manifest.parse import MAX_BYTES, ManifestError, parse

commands = typer.Typer()


class Validated(Struct, frozen=True):
    file: str
    valid: bool
    problems: tuple[str, ...] = ()
    groups: int = 0
    selectors: int = 0
    targets: int = 0


@commands.command(epilog="Example: retether validate web.yaml manifests/")
def validate(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Manifests, folders of them, or - for stdin."),
    ],
    output: OutputFormat = Format.TABLE,
) -> None:
    """Check manifests without AWS."""
    results = [result for path in dict.fromkeys(paths) for result in _validate_path(path)]
    valid = all(result.valid for result in results)
    if output is Format.JSON:
        print_json({"valid": valid, "files": results})
    else:
        for result in results:
            _print(result)
    raise typer.Exit(Exit.OK if valid else Exit.FAILED)


@commands.command(epilog="Example: retether schema > manifest.schema.json")
def schema() -> None:
    """Print the manifest's JSON Schema, for editors."""
    print_json(json_schema())


def _validate_path(path: str) -> Iterator[Validated]:
    try:
        yield from map(_validate_file, manifest_files(path))
    except RetetherError as error:
        yield Validated(printable(path), False, (str(error),))


def _validate_file(file: Path) -> Validated:
    name = printable(str(file))
    try:
        entries = parse(read_input(file, MAX_BYTES + 1), name).entries(name)
    except ManifestError as error:
        return Validated(name, False, error.problems)
    except RetetherError as error:
        return Validated(name, False, (str(error),))
    return Validated(
        name,
        True,
        groups=len({entry.group for entry in entries}),
        selectors=sum(len(entry.selectors) for entry in entries),
        targets=sum(len(entry.targets) for entry in entries),
    )


def _print(result: Validated) -> None:
    if result.valid:
        say(
            f"{result.file}: valid, with {count(result.groups, 'group')}, "
            f"{count(result.selectors, 'ASG selector')} and {count(result.targets, 'target')}",
            "green",
        )
    else:
        say("\n".join(result.problems), "red")
