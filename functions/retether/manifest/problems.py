"""What is wrong with a file, and where."""

from typing import NoReturn, Protocol

from retether.core.text import printable
from retether.errors import RetetherError

MAX_PROBLEMS = 1000
_LONGEST_QUOTE = 60


class ManifestError(RetetherError):
    def __init__(self, problems: tuple[str, ...]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems
        """Each is `source:line:column: what is wrong. The fix.`"""


class Position(Protocol):
    """A line and a column, both counted from zero as libyaml does."""

    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...


class Problems:
    """Collects one file's problems, so that they can be reported together."""

    def __init__(self, source: str) -> None:
        self._source = printable(source)
        self._found: set[tuple[int, int, str]] = set()
        self.count = 0
        """Includes repeats: a fault under a YAML anchor is added again for each alias of it."""

    def add(self, at: Position, message: str) -> None:
        self._found.add((at.line, at.column, message))
        self.count += 1
        if self.count == MAX_PROBLEMS:
            self.stop(at, f"stopped after {MAX_PROBLEMS:,} problems. Fix these and check again.")

    def stop(self, at: Position, message: str) -> NoReturn:
        """Report a problem that makes the rest of the file unreadable."""
        raise self.error((at.line, at.column, message))

    def error(self, *last: tuple[int, int, str]) -> ManifestError:
        return ManifestError(
            tuple(
                f"{self._source}:{line + 1}:{column + 1}: {message}"
                for line, column, message in (*sorted(self._found), *last)
            )
        )


def quoted(text: str) -> str:
    """A short, single-line sample of the file's text."""
    sample = printable(text[: _LONGEST_QUOTE + 1])
    return f'"{sample[:_LONGEST_QUOTE]}..."' if len(sample) > _LONGEST_QUOTE else f'"{sample}"'
