"""The AWS CLI's commands for removing a link, which findings suggest."""

from collections.abc import Sequence

from retether.core.commands import Command, command
from retether.core.model.links import GroupKind, Link

_DETACH = {
    GroupKind.TARGET_GROUP: ("detach-load-balancer-target-groups", "--target-group-arns"),
    GroupKind.CLASSIC: ("detach-load-balancers", "--load-balancer-names"),
}


def removal_command(
    kind: GroupKind,
    identifier: str,
    link: Link,
    group_port: int | None = None,
    zone: str | None = None,
) -> Command:
    """The AWS CLI's command that takes one link out of a group."""
    if link.is_attachment:
        return detach_command(kind, link.id, [identifier])
    if kind is GroupKind.CLASSIC:
        call = ("elb", "deregister-instances-from-load-balancer", "--load-balancer-name")
        return command("aws", *call, identifier, "--instances", link.id)
    fields = {"Id": link.id, "Port": link.port or group_port, "AvailabilityZone": zone}
    target = ",".join(f"{name}={value}" for name, value in fields.items() if value)
    return command(
        "aws", "elbv2", "deregister-targets", "--target-group-arn", identifier, "--targets", target
    )


def detach_command(kind: GroupKind, asg: str, identifiers: Sequence[str]) -> Command:
    call, option = _DETACH[kind]
    return command(
        "aws", "autoscaling", call, f"--auto-scaling-group-name={asg}", option, *identifiers
    )
