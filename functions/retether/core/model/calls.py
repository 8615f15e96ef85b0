"""An API call, as a group's record keeps it."""

from enum import StrEnum

from msgspec import Struct

from retether.core.model.callers import Caller
from retether.core.model.links import Link


class Action(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class Call(Struct, frozen=True):
    id: str
    """CloudTrail's `eventID`, which the copies of one event share."""
    at: float
    """CloudTrail's `eventTime`. It has whole seconds, so calls in one second have no order."""
    name: str
    action: Action
    caller: Caller
    links: tuple[Link, ...] = ()
    """What the call touched in this group. A call about an ASG itself has its attachment."""

    @property
    def is_about_asgs(self) -> bool:
        return self.name.startswith(("Attach", "Detach")) or self.name.endswith("AutoScalingGroup")
