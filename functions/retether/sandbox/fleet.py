"""Builds, disturbs and inspects a fleet, through ordinary API calls wherever there is one.

Groups go by name, whichever kind they are. A target is an id, or an id and a port.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from retether.sandbox.actors import BACKSTAGE, SETUP, Actor
from retether.sandbox.calls import Json
from retether.sandbox.corrections import attachments, members, registrations
from retether.sandbox.corrections.region import TargetKey, is_classic
from retether.sandbox.corrections.target_groups import IMPOSABLE_STATES
from retether.sandbox.network import Network
from retether.sandbox.sandbox import Sandbox

Target = str | tuple[str, int] | Json
"""A mapping is passed on as it is, for a zone or a QUIC server id."""


class Fleet(Network):
    def __init__(self, box: Sandbox) -> None:
        super().__init__(box)
        self._last_known: dict[str, str] = {}

    # ---- Building

    def target_group(
        self,
        name: str,
        port: int = 80,
        target_type: str = "instance",
        listener: bool = True,
        by: Actor = SETUP,
        **extra: Any,
    ) -> str:
        """`extra` goes to CreateTargetGroup."""
        given: Json = {"Name": name, "TargetType": target_type}
        if target_type != "lambda":
            protocol = "TCP" if target_type == "alb" else "HTTP"
            given |= {"Port": port, "Protocol": protocol, "VpcId": self.vpc}
        (made,) = self.box.client("elbv2", by).create_target_group(**given | extra)["TargetGroups"]
        arn: str = made["TargetGroupArn"]
        self._last_known[name] = arn
        if listener:
            self.listen(arn, network=not made.get("Protocol", "HTTP").startswith("HTTP"))
        return arn

    def classic(self, name: str, by: Actor = SETUP) -> str:
        """With connection draining on, as the console makes one."""
        elb = self.box.client("elb", by)
        elb.create_load_balancer(
            LoadBalancerName=name,
            Listeners=[{"Protocol": "HTTP", "LoadBalancerPort": 80, "InstancePort": 80}],
            Subnets=self.subnets,
            SecurityGroups=[self.security_group],
        )
        elb.modify_load_balancer_attributes(
            LoadBalancerName=name,
            LoadBalancerAttributes={"ConnectionDraining": {"Enabled": True, "Timeout": 300}},
        )
        self._last_known[name] = name
        return name

    def asg(
        self,
        name: str,
        size: int = 2,
        groups: Iterable[str] = (),
        tags: Mapping[str, str] | None = None,
        health_check_type: str = "EC2",
        by: Actor = SETUP,
    ) -> str:
        named = [self.identifier(group) for group in groups]
        self.box.client("autoscaling", by).create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchTemplate={"LaunchTemplateId": self.launch_template},
            MinSize=0,
            MaxSize=max(100, size),
            DesiredCapacity=size,
            VPCZoneIdentifier=",".join(self.subnets),
            HealthCheckType=health_check_type,
            TargetGroupARNs=[group for group in named if not is_classic(group)],
            LoadBalancerNames=[group for group in named if is_classic(group)],
            Tags=[{"Key": key, "Value": value} for key, value in (tags or {}).items()],
        )
        return name

    def publish(self, name: str, text: str | bytes, by: Actor = SETUP) -> None:
        bucket = self.box.outputs["Bucket"]
        self.box.client("s3", by).put_object(Bucket=bucket, Key=f"manifests/{name}", Body=text)

    def unpublish(self, name: str, by: Actor = SETUP) -> None:
        bucket = self.box.outputs["Bucket"]
        self.box.client("s3", by).delete_object(Bucket=bucket, Key=f"manifests/{name}")

    # ---- Changing links

    def register(self, group: str, *targets: Target, by: Actor = SETUP) -> None:
        self._move(group, targets, by, "register_targets", "register_instances_with_load_balancer")

    def deregister(self, group: str, *targets: Target, by: Actor = SETUP) -> None:
        self._move(
            group, targets, by, "deregister_targets", "deregister_instances_from_load_balancer"
        )

    def attach(self, asg: str, group: str, by: Actor = SETUP, traffic_source: bool = False) -> None:
        self._link("attach", asg, group, by, traffic_source)

    def detach(self, asg: str, group: str, by: Actor = SETUP, traffic_source: bool = False) -> None:
        self._link("detach", asg, group, by, traffic_source)

    def scale(self, asg: str, size: int, by: Actor = SETUP) -> None:
        autoscaling = self.box.client("autoscaling", by)
        autoscaling.set_desired_capacity(AutoScalingGroupName=asg, DesiredCapacity=size)

    def delete_group(self, group: str, by: Actor = SETUP) -> None:
        """Listeners first. ASGs go on listing it."""
        named = self.identifier(group)
        if is_classic(named):
            self.box.client("elb", by).delete_load_balancer(LoadBalancerName=named)
        else:
            self.stop_listening(named, by)
            self.box.client("elbv2", by).delete_target_group(TargetGroupArn=named)

    def instance_refresh(self, asg: str, running: bool) -> None:
        client = self.box.client("autoscaling")
        call = client.start_instance_refresh if running else client.cancel_instance_refresh
        call(AutoScalingGroupName=asg)

    # ---- What no API call can bring about

    def set_health(self, group: str, target: Target, state: str | None) -> None:
        """Impose a state until the target is next deregistered. None lifts it."""
        if state is not None and state not in IMPOSABLE_STATES:
            raise ValueError(f"{state!r} is not one of {sorted(IMPOSABLE_STATES)}.")
        named, given = self.identifier(group), _described(target)
        with self.box.gateway.region() as region:
            key = given["Id"], given.get("Port", registrations.default_port(region, named))
            targets = registrations.listed(region, named)
            region.targets.put(named, targets | {key: replace(targets[key], health=state)})

    def set_lifecycle(self, instance: str, state: str) -> None:
        """Auto Scaling registers or deregisters it as it enters or leaves `InService`."""
        with self.box.gateway.region() as region:
            (member,) = region.autoscaling.describe_auto_scaling_instances([instance])
            member.lifecycle_state = state
            members.take_stock(region, member.auto_scaling_group_name)

    def set_operator(self, asg: str, principal: str = "eks.amazonaws.com") -> None:
        with self.box.gateway.region() as region:
            region.asg_extras.setdefault(asg, {})["Operator"] = {"Principal": principal}

    def set_deleting(self, asg: str) -> None:
        with self.box.gateway.region() as region:
            region.asg_extras.setdefault(asg, {})["Status"] = "Delete in progress"

    # ---- Inspecting. These leave no trace, and no hook or stale read affects them.

    def identifier(self, group: str) -> str:
        """The ARN or Classic name of the group that has this name, or else last had it."""
        with self.box.gateway.region() as region:
            if region.group(self._last_known.get(group, group)):
                return self._last_known.get(group, group)
            for found in region.elbv2.target_groups.values():
                if found.name == group:
                    self._last_known[group] = found.arn
        return self._last_known.get(group, group)

    def members(self, asg: str) -> list[str]:
        """The ids of its `InService` instances."""
        with self.box.gateway.region() as region:
            return sorted(members.in_service(region.members.get(asg)))

    def health(self, group: str) -> dict[TargetKey, str]:
        """A Classic instance has no port, and its state is given in a target group's words."""
        named = self.identifier(group)
        if not is_classic(named):
            found = self.box.client("elbv2", BACKSTAGE).describe_target_health(TargetGroupArn=named)
            return {
                (each["Target"]["Id"], each["Target"].get("Port")): each["TargetHealth"]["State"]
                for each in found["TargetHealthDescriptions"]
            }
        found = self.box.client("elb", BACKSTAGE).describe_instance_health(LoadBalancerName=named)
        return {(each["InstanceId"], None): _state(each) for each in found["InstanceStates"]}

    def registered(self, group: str) -> set[str]:
        return {key[0] for key, state in self.health(group).items() if state != "draining"}

    def attached(self, group: str) -> set[str]:
        """The ASGs that are attached and not `Removing`."""
        named = self.identifier(group)
        with self.box.gateway.region() as region:
            return {
                asg
                for asg in region.autoscaling.autoscaling_groups
                if (each := region.attachments.get(asg).get(named)) and not each.detached
            }

    def _move(
        self, group: str, targets: Iterable[Target], by: Actor, modern: str, classic: str
    ) -> None:
        named, described = self.identifier(group), [_described(each) for each in targets]
        if is_classic(named):
            instances = [{"InstanceId": each["Id"]} for each in described]
            call = getattr(self.box.client("elb", by), classic)
            call(LoadBalancerName=named, Instances=instances)
        else:
            getattr(self.box.client("elbv2", by), modern)(TargetGroupArn=named, Targets=described)

    def _link(self, verb: str, asg: str, group: str, by: Actor, traffic_source: bool) -> None:
        named = self.identifier(group)
        given: Json
        if traffic_source:
            noun, given = "traffic_sources", {"TrafficSources": [attachments.traffic_source(named)]}
        elif is_classic(named):
            noun, given = "load_balancers", {"LoadBalancerNames": [named]}
        else:
            noun, given = "load_balancer_target_groups", {"TargetGroupARNs": [named]}
        call = getattr(self.box.client("autoscaling", by), f"{verb}_{noun}")
        call(AutoScalingGroupName=asg, **given)


def _described(target: Target) -> Json:
    if isinstance(target, tuple):
        return {"Id": target[0], "Port": target[1]}
    return {"Id": target} if isinstance(target, str) else target


def _state(instance: Json) -> str:
    if "deregistration" in instance["Description"]:
        return "draining"
    if instance["State"] == "InService":
        return "healthy"
    return "initial" if instance["ReasonCode"] == "ELB" else "unhealthy"
