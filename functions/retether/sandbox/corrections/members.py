"""Auto Scaling registers and deregisters its members when they change, and at no other time."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from retether.sandbox.actors import AUTO_SCALING
from retether.sandbox.calls import ApiRequest, Json
from retether.sandbox.corrections import registrations
from retether.sandbox.corrections.region import Region, TargetKey, is_classic
from retether.sandbox.corrections.registry import follows
from retether.sandbox.options import DuringDrain


@follows("autoscaling")
@follows("ec2", "TerminateInstances")
def follow_lifecycle_changes(region: Region, call: ApiRequest) -> None:
    if call.writes:
        named = call.parameters.get("AutoScalingGroupName")
        for asg in [named] if named else list(region.autoscaling.autoscaling_groups):
            take_stock(region, asg)


def take_stock(region: Region, asg: str) -> None:
    """Compare moto's instances with those last seen, and move the ones that came or went."""
    found = region.autoscaling.autoscaling_groups.get(asg)
    states = found.instance_states if found else []
    # moto scales in from the front of this list, and shuffles it each time.
    states.sort(key=lambda state: (state.lifecycle_state != "InService", state.instance_id))
    before = region.members.get(asg)
    after = {state.instance_id: _describe(state) for state in states}
    if after != before:
        region.members.put(asg, after)
        was, now = in_service(before), in_service(after)
        for group, attachment in region.attachments.get(asg).items():
            if not attachment.detached:
                region.later(0, partial(deregister, region, group, was - now))
                region.later(0, partial(register, region, asg, group, now - was))
    if not found:
        for history in (region.members, region.attachments):
            history.forget(asg)
        region.asg_extras.pop(asg, None)
        region.refreshes.pop(asg, None)


def in_service(members: Mapping[str, Json]) -> set[str]:
    return {name for name, member in members.items() if member["LifecycleState"] == "InService"}


def register(region: Region, asg: str, group: str, instance_ids: Iterable[str]) -> None:
    found = region.autoscaling.autoscaling_groups.get(asg)
    if not found or "AddToLoadBalancer" in found._suspended_processes:
        return
    running = [each for each in instance_ids if registrations.is_running(region, each)]
    if keys := _keys(region, group, running):
        registrations.register(region, group, {key: {} for key in keys}, DuringDrain.WORKS)
        _record(region, group, keys, "RegisterTargets", "RegisterInstancesWithLoadBalancer")


def deregister(region: Region, group: str, instance_ids: Iterable[str]) -> None:
    if keys := _keys(region, group, instance_ids):
        registrations.deregister(region, group, keys)
        _record(region, group, keys, "DeregisterTargets", "DeregisterInstancesFromLoadBalancer")


def _keys(region: Region, group: str, instance_ids: Iterable[str]) -> list[TargetKey]:
    if region.group(group) is None:
        return []
    port = registrations.default_port(region, group)
    return [(instance_id, port) for instance_id in sorted(instance_ids)]


def _record(region: Region, group: str, keys: list[TargetKey], modern: str, classic: str) -> None:
    if is_classic(group):
        service, operation = "elb", classic
        given = {"LoadBalancerName": group, "Instances": [{"InstanceId": key[0]} for key in keys]}
    else:
        service, operation = "elbv2", modern
        given = {"TargetGroupArn": group, "Targets": [{"Id": key[0]} for key in keys]}
    call = ApiRequest(region.clock.now(), AUTO_SCALING, service, operation, given, region.name)
    call.accepted = True
    region.record(call)


def _describe(state: Any) -> Json:
    return {
        "InstanceId": state.instance_id,
        "InstanceType": state.instance_type,
        "AvailabilityZone": state.availability_zone,
        "LifecycleState": state.lifecycle_state,
        "HealthStatus": state.health_status,
        "ProtectedFromScaleIn": bool(state.protected_from_scale_in),
    }
