"""Reads what tells who owns a group: its tags, and the ECS services that use it."""

from collections.abc import Iterator, Sequence
from functools import partial

from retether.aws.session import Aws, Json, batches
from retether.core.links import GroupKind
from retether.core.live import GroupInfo
from retether.errors import AwsError

GROUPS_PER_CALL = 20
SERVICES_PER_CALL = 10
ECS_PAGE_SIZE = 100
_TAG_CALLS = {
    GroupKind.TARGET_GROUP: ("elbv2", "ResourceArns", "ResourceArn"),
    GroupKind.CLASSIC: ("elb", "LoadBalancerNames", "LoadBalancerName"),
}

Tags = dict[str, dict[str, str]]


def read_tags(aws: Aws, infos: Sequence[GroupInfo]) -> Tags:
    """Each group's tags, by its identifier."""
    tags: Tags = {}
    for kind in GroupKind:
        identifiers = [info.identifier for info in infos if info.group.kind is kind]
        for found in aws.each(partial(_tags, aws, kind), batches(identifiers, GROUPS_PER_CALL)):
            tags |= found
    return tags


def ecs_services(aws: Aws) -> dict[str, str]:
    """The name of a service that uses each group, by the group's identifier."""

    def listed(cluster: str) -> list[tuple[str, Sequence[str]]]:
        arns = aws.items(
            "ecs", "list_services", "serviceArns", cluster=cluster, maxResults=ECS_PAGE_SIZE
        )
        return [(cluster, batch) for batch in batches(list(arns), SERVICES_PER_CALL)]

    def described(request: tuple[str, Sequence[str]]) -> Json:
        return aws.call("ecs", "describe_services", cluster=request[0], services=request[1])

    clusters = aws.items("ecs", "list_clusters", "clusterArns")
    requests = [request for cluster in aws.each(listed, clusters) for request in cluster]
    return {
        identifier: service["serviceName"]
        for answer in aws.each(described, requests)
        for service in answer["services"]
        for identifier in _groups_of(service)
        if identifier
    }


def _groups_of(service: Json) -> Iterator[str | None]:
    for user in (service, *service.get("taskSets", ())):
        for balancer in user.get("loadBalancers", ()):
            yield balancer.get("targetGroupArn") or balancer.get("loadBalancerName")
            yield balancer.get("advancedConfiguration", {}).get("alternateTargetGroupArn")


def _tags(aws: Aws, kind: GroupKind, identifiers: Sequence[str]) -> Tags:
    service, parameter, key = _TAG_CALLS[kind]
    try:
        answer = aws.call(service, "describe_tags", **{parameter: identifiers})
    except AwsError as error:
        if not error.code.endswith("NotFound"):
            raise
        # One group that has just been deleted fails the call for all of them.
        singly = identifiers if len(identifiers) > 1 else ()
        return {name: tags for one in singly for name, tags in _tags(aws, kind, [one]).items()}
    return {
        described[key]: {tag["Key"]: tag.get("Value", "") for tag in described.get("Tags", ())}
        for described in answer["TagDescriptions"]
    }
