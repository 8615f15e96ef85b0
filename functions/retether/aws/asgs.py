"""Reads Auto Scaling groups."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from retether.aws.session import Aws, Json, batches
from retether.core.live import Asg, Attachment
from retether.errors import AwsError

PAGE_SIZE = 100
NAMES_PER_CALL = 50
_STATES = {
    "Adding": Attachment.ADDING,
    "Removing": Attachment.REMOVING,
    "Removed": None,
}


def list_asgs(aws: Aws, *, with_instances: bool = True) -> list[Asg]:
    return list(_describe(aws, IncludeInstances=with_instances))


def describe_asgs(aws: Aws, names: Iterable[str]) -> dict[str, Asg]:
    return {
        asg.name: asg
        for batch in batches(sorted(names), NAMES_PER_CALL)
        for asg in _describe(aws, AutoScalingGroupNames=batch)
    }


def owners_of(aws: Aws, instances: Iterable[str]) -> dict[str, dict[str, str]]:
    """The lifecycle states of those that belong to an ASG, under that ASG's name."""

    def describe(batch: Sequence[str]) -> list[Json]:
        operation = "describe_auto_scaling_instances"
        return [*aws.items("autoscaling", operation, "AutoScalingInstances", InstanceIds=batch)]

    owners: dict[str, dict[str, str]] = {}
    for found in chain(*aws.each(describe, batches(sorted(instances), NAMES_PER_CALL))):
        states = owners.setdefault(found["AutoScalingGroupName"], {})
        states[found["InstanceId"]] = found["LifecycleState"]
    return owners


def read_attachments(aws: Aws, asgs: Sequence[Asg], identifier: str) -> dict[str, Attachment]:
    states = aws.each(lambda asg: _read_attachment(aws, asg, identifier), asgs)
    return {asg.name: state for asg, state in zip(asgs, states, strict=True) if state}


def _read_attachment(aws: Aws, asg: Asg, identifier: str) -> Attachment | None:
    """Only this call covers every way of attaching, and tells Removing from attached."""
    if not asg.has_traffic_sources:
        return Attachment.ATTACHED if identifier in asg.sources else None
    page: Json = {}
    while True:
        try:
            answer = aws.call(
                "autoscaling", "describe_traffic_sources", AutoScalingGroupName=asg.name, **page
            )
        except AwsError as error:
            if asg.deleting and error.code == "ValidationError":
                return None
            raise
        for source in answer.get("TrafficSources", ()):
            if source["Identifier"] == identifier:
                return _STATES.get(source.get("State"), Attachment.ATTACHED)
        if not answer.get("NextToken"):
            return None
        page = {"NextToken": answer["NextToken"]}


def _describe(aws: Aws, **filters: object) -> Iterator[Asg]:
    operation = "describe_auto_scaling_groups"
    found = aws.items(
        "autoscaling", operation, "AutoScalingGroups", MaxRecords=PAGE_SIZE, **filters
    )
    return map(_asg, found)


def _asg(described: Json) -> Asg:
    suspended = {process["ProcessName"] for process in described.get("SuspendedProcesses", ())}
    sources = (
        *described.get("TargetGroupARNs", ()),
        *described.get("LoadBalancerNames", ()),
        *(source["Identifier"] for source in described.get("TrafficSources", ())),
    )
    return Asg(
        described["AutoScalingGroupName"],
        {tag["Key"]: tag.get("Value", "") for tag in described.get("Tags", ())},
        {each["InstanceId"]: each["LifecycleState"] for each in described.get("Instances", ())},
        frozenset(sources),
        deleting="delet" in described.get("Status", "").lower(),
        registration_suspended="AddToLoadBalancer" in suspended,
        operator=described.get("Operator", {}).get("Principal"),
        uses_elb_health_checks="ELB" in described.get("HealthCheckType", ""),
        has_traffic_sources="TrafficSources" in described,
    )
