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
    drain_seconds: float | None = None
    """Replaces every group's own deregistration delay."""
    healthy_after_seconds: float = 10
    asg_lag_seconds: float = 0
    """How long Auto Scaling takes to move its members after an attach or a detach."""
    event_delay_seconds: float = 0
    sweep_seconds: float | None = None
    """Replaces the template's schedule. 0 means never."""
    trail: bool = True
    parameters: Mapping[str, str] = field(default_factory=dict)
    template: Path | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        DuringDrain(self.write_during_drain)
        DuringDrain(self.attach_while_removing or self.write_during_drain)
