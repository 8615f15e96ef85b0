"""Attachments: one store behind all three families of calls, and their five states."""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.corrections import members, registrations
from retether.sandbox.corrections.limits import page
from retether.sandbox.corrections.region import AttachmentTimes, Region, is_classic
from retether.sandbox.corrections.registry import Answer, answers, follows
from retether.sandbox.options import DuringDrain

MOST_OF_A_KIND = 50
MOST_CHANGING_AT_ONCE = 10
REMOVED_SECONDS = 1


@answers(
    "autoscaling", "AttachLoadBalancerTargetGroups", "AttachLoadBalancers", "AttachTrafficSources"
)
def attach_all_or_none(region: Region, call: ApiRequest) -> Answer:
    asg, options = call.parameters["AutoScalingGroupName"], region.options
    if asg in region.refreshes:
        raise refusal(f"An instance refresh is in progress on {asg}", "InstanceRefreshInProgress")
    subnets = region.autoscaling.autoscaling_groups[asg].vpc_zone_identifier
    attached, added = dict(visible(region, asg)), []
    while_removing = options.attach_while_removing or options.write_during_drain
    for group, as_traffic_source in vetted_groups(region, call, subnets).items():
        state = state_of(region, asg, group) if group in attached else "Removed"
        if state == "Removing" and while_removing == DuringDrain.FAILS:
            raise refusal(f"{group} is being removed from {asg}")
        if state == "Removed" or (state == "Removing" and while_removing == DuringDrain.WORKS):
            added_at = region.clock.now() + options.asg_lag_seconds
            attached[group] = AttachmentTimes(added_at, as_traffic_source)
            added.append(group)
    kinds = [is_classic(group) for group, each in attached.items() if not each.detached]
    if max(kinds.count(True), kinds.count(False)) > MOST_OF_A_KIND:
        raise refusal(f"An ASG takes at most {MOST_OF_A_KIND} load balancers of each kind")
    _limit_changes_at_once(region, asg, added)
    _store(region, asg, attached, added)
    return {}


@answers(
    "autoscaling", "DetachLoadBalancerTargetGroups", "DetachLoadBalancers", "DetachTrafficSources"
)
def detach_and_drain(region: Region, call: ApiRequest) -> Answer:
    asg = call.parameters["AutoScalingGroupName"]
    covered = visible(region, asg, legacy="TrafficSources" not in call.parameters)
    attached = visible(region, asg)
    leaving = [group for group in _named(call) if group in covered and not covered[group].detached]
    _limit_changes_at_once(region, asg, leaving)
    for group in leaving:
        drain = registrations.drain_seconds(region, group)
        removed_at = region.clock.now() + region.options.asg_lag_seconds + drain
        unlisted_at = removed_at + min(drain, REMOVED_SECONDS)
        attached[group] = replace(attached[group], removed_at=removed_at, unlisted_at=unlisted_at)
    _store(region, asg, attached, leaving)
    return {}


@answers("autoscaling", "DescribeTrafficSources")
def describe_traffic_sources(region: Region, call: ApiRequest) -> Answer:
    kind = call.parameters.get("TrafficSourceType")
    states, token = _states(region, call, kind, legacy=False)
    sources = [
        traffic_source(group) | {"TrafficSource": group, "State": state} for group, state in states
    ]
    return {"TrafficSources": sources, "NextToken": token}


@answers("autoscaling", "DescribeLoadBalancerTargetGroups")
def describe_attached_target_groups(region: Region, call: ApiRequest) -> Answer:
    states, token = _states(region, call, "elbv2", legacy=True)
    groups = [{"LoadBalancerTargetGroupARN": group, "State": state} for group, state in states]
    return {"LoadBalancerTargetGroups": groups, "NextToken": token}


@answers("autoscaling", "DescribeLoadBalancers")
def describe_attached_classics(region: Region, call: ApiRequest) -> Answer:
    states, token = _states(region, call, "elb", legacy=True)
    groups = [{"LoadBalancerName": group, "State": state} for group, state in states]
    return {"LoadBalancers": groups, "NextToken": token}


@follows("elbv2", "RegisterTargets", "DeregisterTargets")
@follows("elb", "RegisterInstancesWithLoadBalancer", "DeregisterInstancesFromLoadBalancer")
def stay_removing_while_a_member_is_registered(region: Region, call: ApiRequest) -> None:
    if not region.options.members_prolong_removing:
        return
    group = call.parameters.get("TargetGroupArn") or call.parameters["LoadBalancerName"]
    targets, now = registrations.listed(region, group), region.clock.now()
    for asg in region.autoscaling.autoscaling_groups:
        attachment, own = visible(region, asg).get(group), region.members.get(asg)
        if attachment and attachment.detached and state_of(region, asg, group) == "Removing":
            ends = (each.drained_at or inf for key, each in targets.items() if key[0] in own)
            removed_at = max(ends, default=now)
            times = replace(
                attachment, removed_at=removed_at, unlisted_at=removed_at + REMOVED_SECONDS
            )
            region.attachments.put(asg, {**region.attachments.get(asg), group: times})


def visible(
    region: Region, asg: str, lag: float = 0, *, legacy: bool = False
) -> dict[str, AttachmentTimes]:
    hides = legacy and not region.options.legacy_calls_see_traffic_sources
    return {
        group: each
        for group, each in region.attachments.get(asg, lag).items()
        if each.unlisted_at > region.clock.now() - lag and not (hides and each.as_traffic_source)
    }


def state_of(region: Region, asg: str, group: str, lag: float = 0) -> str:
    attachment, moment = region.attachments.get(asg, lag)[group], region.clock.now() - lag
    if attachment.removed_at is not None:
        return "Removing" if moment < attachment.removed_at else "Removed"
    if moment < attachment.added_at:
        return "Adding"
    own = region.members.get(asg, lag)
    passed = attachment.at_creation or any(
        key[0] in own and registrations.condition(region, group, key, target, lag) == "healthy"
        for key, target in registrations.listed(region, group, lag).items()
    )
    return "InService" if passed else "Added"


def traffic_source(group: str) -> Json:
    return {"Identifier": group, "Type": "elb" if is_classic(group) else "elbv2"}


def vetted_groups(region: Region, call: ApiRequest, subnets: str | None) -> dict[str, bool]:
    """The groups that a call attaches, and whether each is given as a traffic source."""
    vpc = region.ec2.get_subnet(subnets.split(",")[0]).vpc_id if subnets else None
    for source in call.parameters.get("TrafficSources", ()):
        if source.get("Type", "elbv2") != traffic_source(source["Identifier"])["Type"]:
            raise refusal(f"The type of traffic source {source['Identifier']} is not valid")
    named = _named(call)
    for group in named:
        found: Any = region.group(group)
        if found is None:
            raise refusal(f"Provided load balancers or target groups may not be valid: {group}")
        if not is_classic(group) and found.target_type != "instance":
            raise refusal(f"The target type of {group} must be 'instance'")
        if not is_classic(group) and vpc not in (None, found.vpc_id):
            raise refusal(f"{group} is in another VPC")
    return named


def _named(call: ApiRequest) -> dict[str, bool]:
    given = call.parameters
    legacy = [*given.get("TargetGroupARNs", ()), *given.get("LoadBalancerNames", ())]
    sources = [source["Identifier"] for source in given.get("TrafficSources", ())]
    return dict.fromkeys(sources, True) | dict.fromkeys(legacy, False)


def _limit_changes_at_once(region: Region, asg: str, groups: list[str]) -> None:
    """An attach or a detach counts until Auto Scaling has moved the members."""
    now = region.attachments.get(asg)
    before = region.attachments.get(asg, region.options.asg_lag_seconds)
    changing = {group for group in now if now[group] != before.get(group)}
    if len(changing | set(groups)) > MOST_CHANGING_AT_ONCE:
        raise refusal(
            "Trying to update too many Load Balancers/Target Groups at once. "
            f"The limit is {MOST_CHANGING_AT_ONCE}"
        )


def _store(
    region: Region, asg: str, attached: dict[str, AttachmentTimes], changed: list[str]
) -> None:
    region.attachments.put(asg, attached)
    serving = members.in_service(region.members.get(asg))
    for group in changed:
        if attached[group].detached:
            chore = partial(members.deregister, region, group, serving)
        else:
            chore = partial(_register_members, region, asg, group)
        region.later(region.options.asg_lag_seconds, chore)


def _register_members(region: Region, asg: str, group: str) -> None:
    members.register(region, asg, group, members.in_service(region.members.get(asg)))


def _states(
    region: Region, call: ApiRequest, kind: str | None, *, legacy: bool
) -> tuple[list[tuple[str, str]], str | None]:
    asg = call.parameters["AutoScalingGroupName"]
    listed = visible(region, asg, call.lag, legacy=legacy)
    of_kind = [group for group in listed if kind in (None, traffic_source(group)["Type"])]
    groups, token = page(call, of_kind, str)
    return [(group, state_of(region, asg, group, call.lag)) for group in groups], token
