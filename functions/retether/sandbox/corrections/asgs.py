"""Auto Scaling groups: creating, describing, refreshing, and who may change one."""

from datetime import UTC, datetime
from typing import Any

from moto.moto_api._internal import mock_random

from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.corrections import attachments
from retether.sandbox.corrections.limits import page
from retether.sandbox.corrections.region import AttachmentTimes, Region, is_classic
from retether.sandbox.corrections.registry import Answer, answers, checks
from retether.sandbox.wire import ask_moto


@checks("autoscaling")
def refuse_unknown_and_operated_asgs(region: Region, call: ApiRequest) -> None:
    asg = call.parameters.get("AutoScalingGroupName")
    if asg is None or call.operation == "CreateAutoScalingGroup":
        return
    if asg not in region.autoscaling.autoscaling_groups:
        raise refusal(f"AutoScalingGroup name not found - AutoScalingGroup '{asg}' not found")
    operator = region.asg_extras.get(asg, {}).get("Operator")
    if call.writes and operator and operator["Principal"] != call.actor.invoked_by:
        raise refusal(f"Only {operator['Principal']} may change {asg}")


@answers("autoscaling", "CreateAutoScalingGroup")
def create_with_attachments(region: Region, call: ApiRequest) -> Answer:
    asg, now = call.parameters["AutoScalingGroupName"], region.clock.now()
    if asg in region.autoscaling.autoscaling_groups:
        raise refusal(f"AutoScalingGroup by this name already exists: {asg}", "AlreadyExists")
    groups = attachments.vetted_groups(region, call, call.parameters.get("VPCZoneIdentifier"))
    # moto never hears of an attachment, so it never registers anything.
    answer = ask_moto(call, TargetGroupARNs=[], LoadBalancerNames=[])
    region.autoscaling.autoscaling_groups[asg].created_time = datetime.fromtimestamp(now, UTC)
    made = {
        group: AttachmentTimes(now, source, at_creation=True) for group, source in groups.items()
    }
    region.attachments.put(asg, made)
    return answer


@answers("autoscaling", "DescribeAutoScalingGroups")
def describe_asgs(region: Region, call: ApiRequest) -> Answer:
    names = set(call.parameters.get("AutoScalingGroupNames", ()))
    found = region.autoscaling.describe_auto_scaling_groups(names, call.parameters.get("Filters"))
    if not call.parameters.get("IncludeManagedResources", True):
        found = [asg for asg in found if "Operator" not in region.asg_extras.get(asg.name, {})]
    asgs, token = page(call, found, lambda asg: asg.name)
    return {"AutoScalingGroups": [_describe(region, call, asg) for asg in asgs], "NextToken": token}


@answers("autoscaling", "DescribeAutoScalingInstances")
def describe_members(region: Region, call: ApiRequest) -> Answer:
    asked = set(call.parameters.get("InstanceIds", ()))
    found = [
        # This call alone shouts the health status.
        member | {"AutoScalingGroupName": asg, "HealthStatus": member["HealthStatus"].upper()}
        for asg in region.autoscaling.autoscaling_groups
        for instance_id, member in region.members.get(asg, call.lag).items()
        if instance_id in asked or not asked
    ]
    instances, token = page(call, found, lambda member: member["InstanceId"])
    return {"AutoScalingInstances": instances, "NextToken": token}


@answers("autoscaling", "StartInstanceRefresh")
def start_refresh(region: Region, call: ApiRequest) -> Answer:
    """It replaces nothing, and lasts until it is cancelled."""
    asg = call.parameters["AutoScalingGroupName"]
    if asg in region.refreshes:
        raise refusal(f"An instance refresh is in progress on {asg}", "InstanceRefreshInProgress")
    region.refreshes[asg] = str(mock_random.uuid4())
    return {"InstanceRefreshId": region.refreshes[asg]}


@answers("autoscaling", "CancelInstanceRefresh")
def cancel_refresh(region: Region, call: ApiRequest) -> Answer:
    asg = call.parameters["AutoScalingGroupName"]
    if asg not in region.refreshes:
        raise refusal(f"No instance refresh is running on {asg}", "ActiveInstanceRefreshNotFound")
    return {"InstanceRefreshId": region.refreshes.pop(asg)}


def _describe(region: Region, call: ApiRequest, asg: Any) -> Json:
    hidden = {"Removed"} if region.options.asg_lists_removing else {"Removing", "Removed"}

    def groups(*, legacy: bool) -> list[str]:
        return [
            group
            for group, each in attachments.visible(
                region, asg.name, call.lag, legacy=legacy
            ).items()
            if not each.detached
            or attachments.state_of(region, asg.name, group, call.lag) not in hidden
        ]

    # Only DescribeAutoScalingInstances and DescribeWarmPool know of a warm pool's instances.
    members = region.members.get(asg.name, call.lag).values()
    instances = [each for each in members if not each["LifecycleState"].startswith("Warmed")]
    legacy = groups(legacy=True)
    return {
        "AutoScalingGroupName": asg.name,
        "AutoScalingGroupARN": asg.arn,
        "LaunchConfigurationName": getattr(asg, "launch_configuration_name", None),
        "LaunchTemplate": None if asg.mixed_instances_policy else asg.launch_template,
        "MixedInstancesPolicy": asg.mixed_instances_policy,
        "MinSize": asg.min_size,
        "MaxSize": asg.max_size,
        "DesiredCapacity": asg.desired_capacity,
        "DefaultCooldown": asg.default_cooldown,
        "AvailabilityZones": asg.availability_zones,
        "LoadBalancerNames": [group for group in legacy if is_classic(group)],
        "TargetGroupARNs": [group for group in legacy if not is_classic(group)],
        "TrafficSources": [attachments.traffic_source(group) for group in groups(legacy=False)],
        "HealthCheckType": asg.health_check_type,
        "HealthCheckGracePeriod": asg.health_check_grace_period,
        "Instances": instances if call.parameters.get("IncludeInstances", True) else None,
        "CreatedTime": asg.created_time,
        "SuspendedProcesses": sorted(asg.suspended_processes, key=str),
        "PlacementGroup": asg.placement_group,
        "VPCZoneIdentifier": asg.vpc_zone_identifier,
        "EnabledMetrics": asg.enabled_metrics,
        "Tags": asg.tags,
        "TerminationPolicies": asg.termination_policies,
        "NewInstancesProtectedFromScaleIn": asg.new_instances_protected_from_scale_in,
        "ServiceLinkedRoleARN": asg.service_linked_role_arn,
        "CapacityRebalance": asg.capacity_rebalance,
        "WarmPoolConfiguration": asg.warm_pool,
        **region.asg_extras.get(asg.name, {}),
    }
