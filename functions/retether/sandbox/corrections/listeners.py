"""Which load balancers use a target group. moto only ever adds to that list."""

from typing import Any

from retether.sandbox.calls import ApiRequest
from retether.sandbox.corrections.region import Region
from retether.sandbox.corrections.registry import follows


@follows("elbv2", "CreateListener", "ModifyListener", "DeleteListener", "DeleteLoadBalancer")
@follows("elbv2", "CreateRule", "ModifyRule", "DeleteRule")
def track_use_by_listeners(region: Region, call: ApiRequest) -> None:
    given = call.parameters
    named = given.get("LoadBalancerArn") or given.get("ListenerArn") or given["RuleArn"]
    # Listeners and rules carry their load balancer's type, name and id in their own ARNs.
    prefix, _, resource = named.rpartition(":")
    arn = "/".join([f"{prefix}:loadbalancer", *resource.split("/")[1:4]])

    used = _forwarded_to(region, region.elbv2.load_balancers.get(arn))
    for group in filter(None, map(region.group, used | region.forwarded_to.get(arn, set()))):
        others = [other for other in group.load_balancer_arns if other != arn]
        group.load_balancer_arns = [*others, arn] if group.arn in used else others
    region.forwarded_to[arn] = used


def _forwarded_to(region: Region, balancer: Any) -> set[str]:
    actions = []
    for listener in balancer.listeners.values() if balancer else ():
        actions += listener.default_actions
        actions += [each for rule in listener._non_default_rules.values() for each in rule.actions]
    groups_of = region.elbv2._get_target_group_arns_from
    return {arn for action in actions for arn in groups_of(action.data)}
