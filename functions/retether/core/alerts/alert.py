"""An alert, and its forms for email and chat."""

import json
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from retether.core.commands import DEFAULT_STACK, Command, Destination
from retether.core.records.incident import ConcernKind
from retether.core.text import printable

MOST_LINES = 10


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


class StackAddress(Struct, frozen=True):
    stack: str
    account: str
    region: str

    def command(self, *words: str) -> Command:
        """A retether command that reaches this stack."""
        stack = None if self.stack == DEFAULT_STACK else self.stack
        return Destination(self.region, stack=stack).command("retether", *words)


class Alert(Struct, frozen=True):
    title: str
    lines: tuple[str, ...]
    next_steps: tuple[tuple[str, Command], ...]
    """Each is when to take it, and the command."""
    severity: Severity
    thread: str
    owners: tuple[str, ...] = ()
    group: str = ""
    topics: frozenset[ConcernKind] = frozenset()

    def subject(self) -> str:
        """SNS takes under 100 characters, and only printable ASCII."""
        return printable(f"[retether] {self.title}").encode("ascii", "replace").decode()[:99]

    def as_email(self) -> str:
        steps = (f"{when}:\n    {step}" for when, step in self.next_steps)
        return "\n".join([*map(printable, (self.title, "", *self.lines, "")), *steps])

    def as_chat(self) -> str:
        """Amazon Q Developer's custom notification, within its limits."""
        body = "\n".join(map(_inert, self.lines))[:7900]
        steps = (f"{when}: `{_inert(str(step))}`" for when, step in self.next_steps)
        content = {
            "textType": "client-markdown",
            "title": _inert(self.title)[:250],
            "description": f"```\n{body}\n```",
            "nextSteps": [step for step in steps if len(step) <= 350],
            "keywords": [_inert(word)[:75] for word in (self.severity, *self.owners)],
        }
        context = {"severity": self.severity, "owner": _inert(", ".join(self.owners)) or "none"}
        metadata = {"threadId": self.thread, "additionalContext": context}
        return json.dumps(
            {"version": "1.0", "source": "custom", "content": content, "metadata": metadata}
        )


def _inert(text: str) -> str:
    """Chat reads backticks, <links> and @mentions even in a code block, so they are defused."""
    lookalikes = {"`": "'", "<": "\u2039", ">": "\u203a", "@": "@\u200b"}
    return printable(text).translate(str.maketrans(lookalikes))


def capped(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    more = len(every) - MOST_LINES
    return [*every[:MOST_LINES], f"... and {more:,} more"] if more > 0 else every
