"""The sandbox's switches. Where AWS's behaviour is unknown, each possibility has one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

ACCOUNT = "123456789012"
REGION = "us-east-1"
STACK_NAME = "retether"


class DuringDrain(StrEnum):
    """What becomes of a write that would cancel a drain."""

    WORKS = "works"
    FAILS = "fails"
    LOST = "lost"


class BatchHops(StrEnum):
    """Whose count of hops Lambda gives to a batch whose messages differ."""

    FEWEST = "fewest"
    FIRST = "first"
    MOST = "most"


@dataclass(frozen=True, kw_only=True)
class Options:
    write_during_drain: str = DuringDrain.WORKS
    """For registering a draining target, and for attaching a group that is `Removing`."""
    attach_while_removing: str | None = None
    """A different answer for the attach alone."""
    asg_lists_removing: bool = False
    """Whether DescribeAutoScalingGroups lists a group that is `Removing`."""
    legacy_calls_see_traffic_sources: bool = True
    """Whether the older calls and keys cover what AttachTrafficSources attached."""
    members_prolong_removing: bool = False
    """Whether an attachment stays `Removing` for as long as one of its members is registered."""
    drain_seconds: float | None = None
    """Replaces every group's own deregistration delay."""
    healthy_after_seconds: float = 10
    asg_lag_seconds: float = 0
    """How long Auto Scaling takes to move its members after an attach or a detach."""
    asg_calls_per_second: float = 10
    """Auto Scaling's rate limit, with a burst of four seconds' worth, while limits are on."""
    batch_hops: str = BatchHops.MOST
    event_delay_seconds: float = 0
    history_delay_seconds: float = 120
    sweep_seconds: float | None = None
    """Replaces the template's schedule. 0 means never."""
    trail: bool = True
    stack: bool = True
    """Whether the account starts with the stack deployed."""
    most_function_mb: int = 10_240
    """Some new accounts allow only 512."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    template: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        BatchHops(self.batch_hops)
        DuringDrain(self.write_during_drain)
        DuringDrain(self.attach_while_removing or self.write_during_drain)
