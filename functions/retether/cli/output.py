"""Results go to standard output and everything else to standard error, always as plain text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from retether.core.text import printable

PIPE_WIDTH = 10_000


def console(*, stderr: bool = False) -> Console:
    """Reads no markup, and wraps only on a terminal, so that piped output stays greppable."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not made.is_terminal:
        made.width = PIPE_WIDTH
    return made


def styled(text: str, style: str = "") -> Text:
    return Text("\n".join(map(printable, text.split("\n"))), style)


def say(text: str = "", style: str = "") -> None:
    console().print(styled(text, style))


def note(text: str, style: str = "") -> None:
    console(stderr=True).print(styled(text, style))


def print_json(value: object) -> None:
    sys.stdout.write(msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading.upper(), overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else printable(cell) for cell in row))
    console().print(table, soft_wrap=False)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar, on a terminal only. Call what it yields with the number done and the total."""
    from rich.progress import Progress

    errors = console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
