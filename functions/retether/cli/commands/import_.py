"""`retether import`. It needs no AWS."""

import os
import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from retether.cli.files import read_input
from retether.cli.output import note
from retether.core.model.desired import Mode
from retether.core.text import count
from retether.manifest.parse import parse
from retether.manifest.write import dump
from retether.terraform.read.estate import Estate
from retether.terraform.read.formats import MAKE_PLAN, MAKE_STATE, explaining, read_document
from retether.terraform.read.plan import Plan
from retether.terraform.read.ties import Place
from retether.terraform.sync.inventory import (
    blank,
    explained,
    manifest_with,
    take_stock,
    take_stock_of_plan,
)
from retether.terraform.sync.upkeep import HEADING, stamp_of

commands = typer.Typer()

_FIX = f"Give a state (`{MAKE_STATE}`) or a plan (`{MAKE_PLAN}`)."


@commands.command("import", epilog="Example: terraform state pull | retether import - > web.yaml")
def import_(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A raw state, `show -json` of a state or plan, or - for stdin."
        ),
    ],
    mode: Annotated[Mode, typer.Option(help="The manifest's mode.")] = Mode.OBSERVE,
    account: Annotated[
        str | None, typer.Option(metavar="ID", help="Keep only this account's links.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep only this Region's links.")
    ] = None,
) -> None:
    """Print a manifest from a Terraform state or plan."""
    choice = Place(account, region)
    parse(dump(blank(choice)).encode(errors="replace"), "--account and --region")
    with explaining(file, _FIX):
        document = read_document(read_input(file))
        found = (
            take_stock_of_plan(Plan(document)) if document.is_plan else take_stock(Estate(document))
        )
        home = found.home(choice, os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION"))
        links, skipped = found.links(home)
    manifest = manifest_with(links, replace(blank(home, mode), terraform=stamp_of(document)))
    sys.stdout.write(dump(manifest, comments=[HEADING]))
    for line in explained(skipped):
        note(line, "yellow")
    if any(not claim.tie.site.place.fits(home) for claim in found.claims):
        note("To import the links of another place, pass --account or --region.", "yellow")
    note(f"Imported {count(len(links), 'link')}.")
