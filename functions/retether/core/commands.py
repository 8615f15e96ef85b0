"""A command that retether suggests, and what makes it reach the right stack."""

import shlex

from msgspec import Struct

from retether.core.text import printable

DEFAULT_STACK = "retether"


class Command(Struct, frozen=True):
    words: tuple[str, ...]

    def __str__(self) -> str:
        """Safe to paste, whatever the names in it hold."""
        return printable(shlex.join(self.words))


def command(*words: str) -> Command:
    return Command(words)


class Destination(Struct, frozen=True):
    """The options that send a pasted command to one account, Region and stack."""

    region: str
    profile: str | None = None
    stack: str | None = None

    def command(self, *words: str) -> Command:
        """The words start with `retether` or `aws`."""
        stack = self.stack if words[0] == "retether" else None
        options = {"--region": self.region, "--profile": self.profile, "--stack": stack}
        given = (word for name, value in options.items() if value for word in (name, value))
        return command(*words, *given)
