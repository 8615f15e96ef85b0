"""An API call as hooks see it, and the two ways that a hook can spoil one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from retether.sandbox.actors import Actor

Json = dict[str, Any]


@dataclass(eq=False)
class ApiRequest:
    """One attempt: each of botocore's retries is another call."""

    at: float
    actor: Actor
    service: str
    """As boto3 names it: `elbv2`."""
    operation: str
    """As AWS names it: `RegisterTargets`."""
    parameters: Json
    region: str
    user_agent: str = field(default="", repr=False)
    error: str | None = None
    """The error code that the caller got."""
    accepted: bool = False
    """Whether AWS carried it out, even if the answer was then lost."""
    lag: float = 0
    """How many seconds out of date the answer is. A `before_call` hook may set it."""

    @property
    def function(self) -> str | None:
        return self.actor.function

    @property
    def writes(self) -> bool:
        reads = ("BatchGet", "Describe", "Get", "Head", "List", "Lookup", "Query", "Scan")
        return not self.operation.startswith(reads)


Hook = Callable[[ApiRequest], object]


class Fault(Exception):  # noqa: N818
    """An error answer from AWS."""

    def __init__(self, code: str, status: int = 400, message: str = "") -> None:
        self.code = code
        self.status = status
        self.message = message or f"The sandbox answered {code}."
        super().__init__(f"{code}: {self.message}")


class Killed(BaseException):
    """Ends the calling function on the spot. No `except Exception` can catch it."""


def refusal(message: str, code: str = "ValidationError") -> Fault:
    return Fault(code, 400, message)
