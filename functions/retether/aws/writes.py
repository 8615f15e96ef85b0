"""The calls that change what is behind a group."""

from collections.abc import Sequence

from retether.aws.session import Aws, Json, batches
from retether.core.desired import WantedTarget
from retether.core.links import GroupKind, Link
from retether.core.live import GroupInfo

TARGETS_PER_CALL = 200


def attach(aws: Aws, info: GroupInfo, asg: str) -> None:
    """Uses the legacy calls, because every kind of detach call can undo them."""
    _change_attachment(aws, "attach", info, asg)


def register(aws: Aws, info: GroupInfo, targets: Sequence[WantedTarget]) -> None:
    _change_targets(aws, "register", info, targets)


def remove(aws: Aws, info: GroupInfo, links: Sequence[Link]) -> None:
    """For an operator's credentials only: no role of the stack is allowed these calls."""
    targets = [WantedTarget(link) for link in links if not link.is_attachment]
    for batch in batches(targets, TARGETS_PER_CALL):
        _change_targets(aws, "deregister", info, batch)
    for link in links:
        if link.is_attachment:
            _change_attachment(aws, "detach", info, link.id)


def _change_attachment(aws: Aws, verb: str, info: GroupInfo, asg: str) -> None:
    if info.group.kind is GroupKind.CLASSIC:
        operation, key = f"{verb}_load_balancers", "LoadBalancerNames"
    else:
        operation, key = f"{verb}_load_balancer_target_groups", "TargetGroupARNs"
    aws.call("autoscaling", operation, AutoScalingGroupName=asg, **{key: [info.identifier]})


def _change_targets(aws: Aws, verb: str, info: GroupInfo, targets: Sequence[WantedTarget]) -> None:
    if info.group.kind is GroupKind.CLASSIC:
        operation = f"{verb}_instances_{'with' if verb == 'register' else 'from'}_load_balancer"
        instances = [{"InstanceId": target.link.id} for target in targets]
        aws.call("elb", operation, LoadBalancerName=info.identifier, Instances=instances)
    else:
        described = [_described(target, info) for target in targets]
        aws.call("elbv2", f"{verb}_targets", TargetGroupArn=info.identifier, Targets=described)


def _described(target: WantedTarget, info: GroupInfo) -> Json:
    fields = {
        "Id": target.link.id,
        "Port": target.link.port or info.port,
        "AvailabilityZone": target.availability_zone,
        "QuicServerId": target.quic_server_id,
    }
    return {name: value for name, value in fields.items() if value is not None}
