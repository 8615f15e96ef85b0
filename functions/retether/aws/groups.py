"""Reads target groups and Classic load balancers."""

from collections.abc import Iterable, Sequence

from retether.aws.session import Aws, Json, batches
from retether.core.links import Group, GroupKind, Link, TargetType
from retether.core.live import GroupInfo, Health
from retether.errors import AwsError

PAGE_SIZE = 400
ARNS_PER_CALL = 20
_NOT_FOUND = {"TargetGroupNotFound", "LoadBalancerNotFound"}
_HEALTH = {
    "healthy": Health.HEALTHY,
    "unavailable": Health.HEALTHY,  # Health checks are off, as is usual for Lambda, so it serves.
    "initial": Health.INITIAL,
    "unused": Health.UNUSED,
    "draining": Health.DRAINING,
}


def list_groups(aws: Aws, kind: GroupKind) -> list[GroupInfo]:
    return _describe(aws, kind, PageSize=PAGE_SIZE)


def describe_group(aws: Aws, group: Group) -> GroupInfo | None:
    key = "LoadBalancerNames" if group.kind is GroupKind.CLASSIC else "Names"
    found = _describe_if_all_exist(aws, group.kind, **{key: [group.name]})
    return found[0] if found else None


def deleted_among(aws: Aws, arns: Iterable[str]) -> frozenset[str]:
    """The ARNs that name no target group."""

    def deleted(asked: Sequence[str]) -> list[str]:
        if _describe_if_all_exist(aws, GroupKind.TARGET_GROUP, TargetGroupArns=asked):
            return []
        # AWS does not say which one it missed.
        middle = len(asked) // 2
        return deleted(asked[:middle]) + deleted(asked[middle:]) if middle else [*asked]

    return frozenset(
        arn for batch in batches(sorted(arns), ARNS_PER_CALL) for arn in deleted(batch)
    )


def read_targets(aws: Aws, info: GroupInfo) -> dict[Link, Health] | None:
    """None if the group has just been deleted."""
    try:
        if info.group.kind is GroupKind.CLASSIC:
            answer = aws.call("elb", "describe_instance_health", LoadBalancerName=info.identifier)
            return {Link(s["InstanceId"]): _classic_health(s) for s in answer["InstanceStates"]}
        return {
            target_link(described, info): health_of(described)
            for described in describe_targets(aws, info)
        }
    except AwsError as error:
        if error.code in _NOT_FOUND:
            return None
        raise


def describe_targets(aws: Aws, info: GroupInfo) -> list[Json]:
    answer = aws.call("elbv2", "describe_target_health", TargetGroupArn=info.identifier)
    return [
        described
        for described in answer["TargetHealthDescriptions"]
        if described["TargetHealth"].get("Reason") != "Target.NotRegistered"
    ]


def target_link(described: Json, info: GroupInfo) -> Link:
    return Link.target(described["Target"]["Id"], described["Target"].get("Port")).on(info.port)


def health_of(described: Json) -> Health:
    # `unhealthy.draining` falls to the default: that target is still registered.
    return _HEALTH.get(described["TargetHealth"]["State"], Health.UNHEALTHY)


def _classic_health(state: Json) -> Health:
    # Only the description tells these two from a settled instance.
    description = state.get("Description", "")
    if "deregistration" in description or "not currently registered" in description:
        return Health.DRAINING
    if "registration is still in progress" in description:
        return Health.INITIAL
    return Health.HEALTHY if state["State"] == "InService" else Health.UNHEALTHY


def _describe_if_all_exist(aws: Aws, kind: GroupKind, **filters: object) -> list[GroupInfo]:
    try:
        return _describe(aws, kind, **filters)
    except AwsError as error:
        if error.code in _NOT_FOUND:
            return []
        raise


def _describe(aws: Aws, kind: GroupKind, **filters: object) -> list[GroupInfo]:
    if kind is GroupKind.CLASSIC:
        found = aws.items("elb", "describe_load_balancers", "LoadBalancerDescriptions", **filters)
        return list(map(_classic, found))
    found = aws.items("elbv2", "describe_target_groups", "TargetGroups", **filters)
    return list(map(_target_group, found))


def _classic(described: Json) -> GroupInfo:
    name = described["LoadBalancerName"]
    group = Group(name, GroupKind.CLASSIC)
    return GroupInfo(group, name, vpc_id=described.get("VPCId"), load_balancers=(name,))


def _target_group(described: Json) -> GroupInfo:
    return GroupInfo(
        Group(described["TargetGroupName"]),
        described["TargetGroupArn"],
        TargetType(described.get("TargetType", "instance")),
        described.get("Port"),
        described.get("VpcId"),
        tuple(arn.split("/")[-2] for arn in described.get("LoadBalancerArns", ())),
    )
