"""Target groups: identity by id and port, draining, health, and what may be registered."""

from ipaddress import ip_address, ip_network
from typing import Any

from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.corrections import registrations
from retether.sandbox.corrections.limits import page
from retether.sandbox.corrections.region import Region, TargetKey
from retether.sandbox.corrections.registry import Answer, answers
from retether.sandbox.wire import ask_moto

MOST_TARGETS = {"instance": 1000, "ip": 1000, "lambda": 1, "alb": 1}
_QUIC_STAND_INS = {"QUIC": "UDP", "TCP_QUIC": "TCP_UDP"}
_HEALTH = {
    "healthy": ("healthy", None, None),
    "initial": ("initial", "Elb.RegistrationInProgress", "Target registration is in progress"),
    "unhealthy": ("unhealthy", "Target.FailedHealthChecks", "Health checks failed"),
    "unhealthy.draining": ("unhealthy.draining", "Target.FailedHealthChecks", None),
    "unavailable": ("unavailable", "Target.HealthCheckDisabled", "Health checks are disabled"),
    "internal_error": ("unavailable", "Elb.InternalError", "Health is unavailable"),
    "draining": ("draining", "Target.DeregistrationInProgress", "Deregistration is in progress"),
    "unused": ("unused", "Target.NotInUse", "No load balancer uses the target group"),
    "stopped": ("unused", "Target.InvalidState", "Target is not running"),
    "absent": ("unused", "Target.NotRegistered", "Target is not registered to the target group"),
}
IMPOSABLE_STATES = _HEALTH.keys() - {"draining", "stopped", "absent"}


@answers("elbv2", "CreateTargetGroup")
def accept_quic(region: Region, call: ApiRequest) -> Answer:
    protocol = call.parameters.get("Protocol", "")
    if protocol not in _QUIC_STAND_INS:
        return ask_moto(call)
    answer: Any = ask_moto(call, Protocol=_QUIC_STAND_INS[protocol])
    answer.result["TargetGroups"][0].protocol = protocol
    return dict(answer.result)


@answers("elbv2", "DeleteTargetGroup")
def delete_unless_a_listener_uses_it(region: Region, call: ApiRequest) -> Answer:
    """An ASG that lists the group does not stop this, and goes on listing it."""
    group = _group(region, call)
    if group.load_balancer_arns:
        raise refusal(f"'{group.arn}' is in use by a listener or a rule", "ResourceInUse")
    del region.elbv2.target_groups[group.arn]
    region.targets.forget(group.arn)
    return {}


@answers("elbv2", "DescribeTargetGroups")
def page_target_groups(region: Region, call: ApiRequest) -> Answer:
    found: Any = ask_moto(call).result
    groups, marker = page(call, found["TargetGroups"], lambda group: group.name)
    return {"TargetGroups": groups, "NextMarker": marker}


@answers("elbv2", "RegisterTargets")
def register_all_or_none(region: Region, call: ApiRequest) -> Answer:
    group = _group(region, call)
    wanted = {
        _key(region, call, target): _vetted(region, group, target)
        for target in call.parameters["Targets"]
    }
    listed = registrations.listed(region, group.arn)
    staying = {key for key, target in listed.items() if not target.draining}
    if len(staying | wanted.keys()) > MOST_TARGETS[group.target_type]:
        raise refusal(f"'{group.arn}' cannot hold more targets", "TooManyTargets")
    registrations.register(region, group.arn, wanted, region.options.write_during_drain)
    return {}


@answers("elbv2", "DeregisterTargets")
def drain_targets(region: Region, call: ApiRequest) -> Answer:
    group = _group(region, call)
    keys = [_key(region, call, target) for target in call.parameters["Targets"]]
    registrations.deregister(region, group.arn, keys)
    return {}


@answers("elbv2", "DescribeTargetHealth")
def report_target_health(region: Region, call: ApiRequest) -> Answer:
    group = _group(region, call)
    listed = registrations.listed(region, group.arn, call.lag)

    def describe(key: TargetKey) -> Json:
        target = listed.get(key)
        state = target and registrations.condition(region, group.arn, key, target, call.lag)
        health = _HEALTH[state or "absent"]
        port = key[1] if group.health_check_port == "traffic-port" else group.health_check_port
        return {
            "Target": {"Id": key[0], "Port": key[1], **(target.details if target else {})},
            "HealthCheckPort": port and str(port),
            "TargetHealth": dict(zip(("State", "Reason", "Description"), health, strict=True)),
        }

    asked = [_key(region, call, target) for target in call.parameters.get("Targets", ())]
    return {"TargetHealthDescriptions": [describe(key) for key in asked or listed]}


def _group(region: Region, call: ApiRequest) -> Any:
    arn = call.parameters["TargetGroupArn"]
    if arn not in region.elbv2.target_groups:
        raise refusal(f"Target groups '{arn}' not found", "TargetGroupNotFound")
    return region.elbv2.target_groups[arn]


def _key(region: Region, call: ApiRequest, target: Json) -> TargetKey:
    port = target.get("Port")
    return target["Id"], port or registrations.default_port(
        region, call.parameters["TargetGroupArn"]
    )


def _vetted(region: Region, group: Any, target: Json) -> Json:
    """What AWS keeps of a target besides its id and port, if it takes the target at all."""
    name, zone, quic = target["Id"], target.get("AvailabilityZone"), target.get("QuicServerId")
    if bool(quic) != (group.protocol in _QUIC_STAND_INS):
        raise refusal("A QUIC server id is required in QUIC groups, and forbidden in others")
    if zone and group.target_type in ("instance", "alb"):
        raise refusal(f"A zone is not supported for targets of type '{group.target_type}'")
    match group.target_type:
        case "instance":
            valid = registrations.is_running(region, name)
            valid = valid and region.ec2.get_instance(name).vpc_id == group.vpc_id
        case "lambda":
            if "Port" in target:
                raise refusal("A port is not supported for targets of type 'lambda'")
            valid, zone = name.startswith("arn:aws:lambda:"), "all"
        case "alb":
            balancer = region.elbv2.load_balancers.get(name)
            ports = [int(each.port) for each in balancer.listeners.values()] if balancer else []
            valid = int(target.get("Port", group.port)) in ports
        case _:
            zone = _zone_of_address(region, group, name, zone)
            valid = zone is not None
    if not valid:
        raise refusal(
            f"The following targets are not in a running state, or not valid for this group, "
            f"and cannot be registered: '{name}'",
            "InvalidTarget",
        )
    return {"AvailabilityZone": zone, "QuicServerId": quic}


def _zone_of_address(region: Region, group: Any, text: str, given: str | None) -> str | None:
    """Only the range is checked. AWS is not known to ask who holds the address."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if f"ipv{address.version}" != (group.ip_address_type or "ipv4"):
        return None
    if address.version == 6:
        return given or "all"
    for subnets in region.ec2.subnets.values():
        for subnet in subnets.values():
            if subnet.vpc_id == group.vpc_id and address in subnet.cidr:
                return given or str(subnet.availability_zone)
    if address.is_global or address in ip_network(region.ec2.get_vpc(group.vpc_id).cidr_block):
        return None
    if not given:
        raise refusal(f"The Availability Zone is required for '{text}', which is outside the VPC")
    cross_zone = group.attributes.get("load_balancing.cross_zone.enabled") != "false"
    if given == "all" and group.protocol.startswith("HTTP") and not cross_zone:
        raise refusal(f"'{text}' needs a zone of the VPC, since cross-zone load balancing is off")
    return given
