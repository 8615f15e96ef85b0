"""The kinds of throwaway resource, and the tag that marks each."""

from enum import StrEnum

from msgspec import Struct

TAG = "retether:verify"
"""Its value is the name of the stack that was being verified."""


class ThingKind(StrEnum):
    """In the order of removal. The manifest goes first, or the stack would report the rest."""

    MANIFEST = "manifest"
    ASG = "Auto Scaling group"
    LOAD_BALANCER = "load balancer"
    SUBSCRIPTION = "subscription"
    RULE = "rule"
    QUEUE = "queue"
    TARGET_GROUP = "target group"
    LAUNCH_TEMPLATE = "launch template"
    SECURITY_GROUP = "security group"
    SUBNET = "subnet"
    VPC = "VPC"


class Thing(Struct, frozen=True):
    kind: ThingKind
    name: str
    id: str
    """What the call that deletes it takes."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"
