"""`retether demo`."""

from pathlib import Path
from typing import Annotated

import typer

from retether.cli.output import say
from retether.errors import RetetherError

commands = typer.Typer()


@commands.command(epilog="Example: retether demo --page /tmp/demo.html")
def demo(
    page: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the audit page.")
    ] = Path("retether-demo.html"),
) -> None:
    """Break and heal a sample fleet in the sandbox. Needs no AWS account."""
    from retether.sandbox.isolation import isolated

    with isolated():
        from retether.cli.story import tell

        html = tell()
    try:
        page.write_text(html, encoding="utf-8")
    except OSError as error:
        raise RetetherError(f"Cannot write {page}: {error.strerror}. Use --page.") from error
    say(f"The audit page is in {page}")
