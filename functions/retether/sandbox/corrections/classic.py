"""Classic load balancers: draining, health, and starting empty when recreated."""

from datetime import UTC, datetime, timedelta
from typing import Any

from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.corrections import registrations
from retether.sandbox.corrections.limits import page
from retether.sandbox.corrections.region import Region, TargetKey
from retether.sandbox.corrections.registry import Answer, answers, follows
from retether.sandbox.wire import ask_moto

_HEALTH = {
    "healthy": ("InService", "N/A", "N/A"),
    "draining": ("InService", "N/A", "Instance deregistration currently in progress."),
    "initial": ("OutOfService", "ELB", "Instance registration is still in progress."),
    "stopped": ("OutOfService", "Instance", "Instance is in stopped state."),
    "absent": (
        "OutOfService",
        "N/A",
        "Instance is not currently registered with the LoadBalancer.",
    ),
}
_FAILING = ("OutOfService", "Instance", "Instance has failed its health checks.")


@follows("elb", "CreateLoadBalancer")
def add_default_health_check(region: Region, call: ApiRequest) -> None:
    """AWS always reports one, and Terraform's provider crashes without it."""
    region.elb.configure_health_check(
        call.parameters["LoadBalancerName"],
        timeout=5,
        healthy_threshold=10,
        unhealthy_threshold=2,
        interval=30,
        target=f"TCP:{call.parameters['Listeners'][0]['InstancePort']}",
    )


@follows("elb", "CreateLoadBalancer")
def follow_the_clock(region: Region, call: ApiRequest) -> None:
    """On a clock that stands still, each must still have a later time than the last."""
    made_at = datetime.fromtimestamp(region.clock.now(), UTC) + timedelta(
        milliseconds=next(region.serials)
    )
    region.elb.load_balancers[call.parameters["LoadBalancerName"]].created_time = made_at


@follows("elb", "DeleteLoadBalancer")
def forget_instances(region: Region, call: ApiRequest) -> None:
    """An ASG goes on listing the name, but does not fill a new load balancer that takes it."""
    region.targets.forget(call.parameters["LoadBalancerName"])


@answers("elb", "RegisterInstancesWithLoadBalancer")
def register_all_or_none(region: Region, call: ApiRequest) -> Answer:
    name = _name(region, call)
    for instance_id, _ in _keys(call):
        instance = region.ec2.get_instance_by_id(instance_id)
        if not instance or instance.state == "terminated":
            raise refusal(f"EC2 instance {instance_id} is not valid", "InvalidInstance")
    wanted: dict[TargetKey, Json] = {key: {} for key in _keys(call)}
    registrations.register(region, name, wanted, region.options.write_during_drain)
    return {"Instances": [{"InstanceId": each} for each in _registered(region, name)]}


@answers("elb", "DeregisterInstancesFromLoadBalancer")
def drain_instances(region: Region, call: ApiRequest) -> Answer:
    name = _name(region, call)
    registrations.deregister(region, name, _keys(call))
    return {"Instances": [{"InstanceId": each} for each in _registered(region, name)]}


@answers("elb", "DescribeInstanceHealth")
def report_instance_health(region: Region, call: ApiRequest) -> Answer:
    name = _name(region, call)
    listed = registrations.listed(region, name, call.lag)

    def describe(key: TargetKey) -> Json:
        target = listed.get(key)
        state = target and registrations.condition(region, name, key, target, call.lag)
        values = (key[0], *_HEALTH.get(state or "absent", _FAILING))
        return dict(zip(("InstanceId", "State", "ReasonCode", "Description"), values, strict=True))

    return {"InstanceStates": [describe(key) for key in _keys(call) or listed]}


@answers("elb", "DescribeLoadBalancers")
def list_registered_instances(region: Region, call: ApiRequest) -> Answer:
    answer: Any = ask_moto(call, Marker=None, PageSize=len(region.elb.load_balancers))
    found = answer.result["LoadBalancerDescriptions"]
    balancers, marker = page(call, found, lambda balancer: balancer.name)
    for balancer in balancers:
        balancer.instance_sparse_ids = _registered(region, balancer.name, call.lag)
    answer.result.update(LoadBalancerDescriptions=balancers, NextMarker=marker)
    return answer  # type: ignore[no-any-return]


def _name(region: Region, call: ApiRequest) -> str:
    name: str = call.parameters["LoadBalancerName"]
    if name not in region.elb.load_balancers:
        raise refusal(f"There is no ACTIVE Load Balancer named '{name}'", "LoadBalancerNotFound")
    return name


def _keys(call: ApiRequest) -> list[TargetKey]:
    return [(each["InstanceId"], None) for each in call.parameters.get("Instances", ())]


def _registered(region: Region, name: str, lag: float = 0) -> list[str]:
    return [key[0] for key, each in region.targets.get(name, lag).items() if not each.draining]
