import pytest

from retether.sandbox.actors import BACKSTAGE
from tests.sandbox.support import refused


@pytest.fixture(params=["target_group", "classic"])
def make(request):
    return lambda fleet, name: getattr(fleet, request.param)(name)


def states(fleet, group):
    return list(fleet.health(group).values())


def describe(box, arn, **more):
    answer = box.client("elbv2").describe_target_health(TargetGroupArn=arn, **more)
    return answer["TargetHealthDescriptions"]


def test_one_id_on_two_ports_is_two_targets(fleet):
    fleet.target_group("web")
    (host,) = fleet.instances(1)
    fleet.register("web", host, (host, 81))
    fleet.deregister("web", host)
    assert fleet.health("web") == {(host, 80): "draining", (host, 81): "initial"}


def test_a_target_is_initial_then_healthy_then_drains_for_the_delay(box, fleet, make):
    make(fleet, "web")
    (host,) = fleet.instances(1)
    fleet.register("web", host)
    assert states(fleet, "web") == ["initial"]
    box.run(10)
    fleet.register("web", host)
    assert states(fleet, "web") == ["healthy"]
    fleet.deregister("web", host)
    box.run(299)
    fleet.deregister("web", host)
    assert states(fleet, "web") == ["draining"]
    box.run(1)
    fleet.deregister("web", host)
    assert states(fleet, "web") == []


@pytest.mark.parametrize(("override", "seconds"), [(None, 30), (5, 5)])
def test_the_drain_is_the_groups_own_unless_overridden(start, override, seconds):
    box, fleet = start(drain_seconds=override)
    box.client("elbv2").modify_target_group_attributes(
        TargetGroupArn=fleet.target_group("web"),
        Attributes=[{"Key": "deregistration_delay.timeout_seconds", "Value": "30"}],
    )
    (host,) = fleet.instances(1)
    fleet.register("web", host)
    fleet.deregister("web", host)
    box.run(seconds - 1)
    assert states(fleet, "web") == ["draining"]
    box.run(1)
    assert states(fleet, "web") == []


@pytest.mark.parametrize(
    ("switch", "state"), [("works", "initial"), ("lost", "draining"), ("fails", "draining")]
)
def test_registering_during_a_drain(start, make, switch, state):
    box, fleet = start(write_during_drain=switch)
    named = make(fleet, "web")
    (host,) = fleet.instances(1)
    fleet.register("web", host)
    fleet.deregister("web", host)
    if switch == "fails":
        with refused("InvalidInstance" if named == "web" else "InvalidTarget"):
            fleet.register("web", host)
    else:
        fleet.register("web", host)
    assert states(fleet, "web") == [state]
    box.run(300)
    fleet.register("web", host)
    assert fleet.registered("web") == {host}


def test_one_bad_target_rejects_the_whole_call(box, fleet):
    fleet.target_group("web")
    good, stopped = fleet.instances(2)
    box.client("ec2").stop_instances(InstanceIds=[stopped])
    for bad in (stopped, "i-00000000000000000", "10.0.0.9"):
        with refused("InvalidTarget"):
            fleet.register("web", good, bad)
    assert fleet.registered("web") == set()


def test_targets_are_unused_while_no_listener_uses_the_group(box, fleet):
    arn = fleet.target_group("web", listener=False)
    fleet.register("web", *fleet.instances(1))
    box.run(10)
    assert describe(box, arn)[0]["TargetHealth"]["Reason"] == "Target.NotInUse"
    balancer = fleet.listen(arn)
    elbv2 = box.client("elbv2")
    assert states(fleet, "web") == ["healthy"]
    assert elbv2.describe_target_groups()["TargetGroups"][0]["LoadBalancerArns"] == [balancer]
    with refused("ResourceInUse"):
        elbv2.delete_target_group(TargetGroupArn=arn)
    fleet.stop_listening(arn)
    assert states(fleet, "web") == ["unused"]


def test_use_follows_changed_listeners_rules_and_deleted_load_balancers(box, fleet):
    elbv2 = box.client("elbv2")
    fleet.target_group("first")
    second, third = (fleet.target_group(name, listener=False) for name in ("second", "third"))
    balancer = elbv2.describe_load_balancers()["LoadBalancers"][0]["LoadBalancerArn"]
    listener = elbv2.describe_listeners(LoadBalancerArn=balancer)["Listeners"][0]["ListenerArn"]

    def used():
        groups = elbv2.describe_target_groups()["TargetGroups"]
        return {group["TargetGroupName"] for group in groups if group["LoadBalancerArns"]}

    elbv2.modify_listener(
        ListenerArn=listener, DefaultActions=[{"Type": "forward", "TargetGroupArn": second}]
    )
    (rule,) = elbv2.create_rule(
        ListenerArn=listener,
        Priority=1,
        Conditions=[{"Field": "path-pattern", "Values": ["/a"]}],
        Actions=[{"Type": "forward", "TargetGroupArn": third}],
    )["Rules"]
    assert used() == {"second", "third"}
    elbv2.delete_rule(RuleArn=rule["RuleArn"])
    assert used() == {"second"}
    elbv2.delete_load_balancer(LoadBalancerArn=balancer)
    assert used() == set()


def test_stopped_and_absent_targets_have_their_own_reasons(box, fleet):
    arn = fleet.target_group("web")
    stopped, absent = fleet.instances(2)
    fleet.register("web", stopped)
    box.client("ec2").stop_instances(InstanceIds=[stopped])
    found = describe(box, arn, Targets=[{"Id": stopped}, {"Id": absent}])
    reasons = [each["TargetHealth"]["Reason"] for each in found]
    assert reasons == ["Target.InvalidState", "Target.NotRegistered"]


def test_zones_are_detected_inside_the_vpc_and_required_outside(box, fleet):
    arn = fleet.target_group("web", target_type="ip")
    with refused("ValidationError"):
        fleet.register("web", "172.30.4.7")
    with refused("InvalidTarget"):
        fleet.register("web", {"Id": "8.8.8.8", "AvailabilityZone": "all"})
    fleet.register("web", "10.0.0.9", {"Id": "172.30.4.7", "AvailabilityZone": "all"})
    zones = [each["Target"]["AvailabilityZone"] for each in describe(box, arn)]
    assert zones == ["us-east-1a", "all"]


def test_a_quic_group_requires_and_keeps_the_server_id(box, fleet):
    arn = fleet.target_group("web", Protocol="QUIC")
    (host,) = fleet.instances(1)
    with refused("ValidationError"):
        fleet.register("web", host)
    fleet.register("web", {"Id": host, "QuicServerId": "0x0123456789abcdef"})
    assert describe(box, arn)[0]["Target"]["QuicServerId"] == "0x0123456789abcdef"


def test_a_lambda_group_holds_one_function_with_no_port_and_no_drain(fleet):
    fleet.target_group("api", target_type="lambda")
    function = "arn:aws:lambda:us-east-1:123456789012:function:api"
    fleet.register("api", function)
    assert list(fleet.health("api")) == [(function, None)]
    with refused("TooManyTargets"):
        fleet.register("api", f"{function}-2")
    fleet.deregister("api", function)
    assert fleet.health("api") == {}


def test_an_alb_target_needs_a_listener_on_the_groups_port(fleet):
    balancer = fleet.listen(fleet.target_group("web", listener=False))
    fleet.target_group("right", target_type="alb")
    fleet.target_group("wrong", port=443, target_type="alb")
    fleet.register("right", balancer)
    assert fleet.registered("right") == {balancer}
    with refused("InvalidTarget"):
        fleet.register("wrong", balancer)


def test_a_draining_classic_instance_says_so_and_is_not_listed_as_registered(box, fleet):
    fleet.classic("old")
    leaving, staying = fleet.instances(2)
    fleet.register("old", leaving, staying)
    fleet.deregister("old", leaving)
    elb = box.client("elb")
    health = elb.describe_instance_health(LoadBalancerName="old")["InstanceStates"]
    assert health[0]["Description"] == "Instance deregistration currently in progress."
    (found,) = elb.describe_load_balancers()["LoadBalancerDescriptions"]
    assert found["Instances"] == [{"InstanceId": staying}]
    assert found["HealthCheck"]["Target"] == "TCP:80"
    with refused("LoadBalancerNotFound"):
        elb.describe_instance_health(LoadBalancerName="other")


def test_an_imposed_state_lasts_until_it_is_lifted(box, fleet):
    fleet.target_group("web")
    (host,) = fleet.instances(1)
    fleet.register("web", host)
    fleet.set_health("web", host, "unhealthy.draining")
    box.run(60)
    assert states(fleet, "web") == ["unhealthy.draining"]
    fleet.set_health("web", host, None)
    assert states(fleet, "web") == ["healthy"]


def test_target_groups_page_by_400_and_tags_by_20(box, fleet):
    arns = [fleet.target_group(f"g{n}", listener=False, by=BACKSTAGE) for n in range(401)]
    elbv2 = box.client("elbv2")
    pages = elbv2.get_paginator("describe_target_groups").paginate()
    assert [len(page["TargetGroups"]) for page in pages] == [400, 1]
    with refused("ValidationError"):
        elbv2.describe_tags(ResourceArns=arns[:21])


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("10.0.200.7", "addresses.private-ip-address"),
        ("2600:1f18::7", "ipv6-addresses.ipv6-address"),
    ],
)
def test_an_address_can_change_hands(box, fleet, address, name):
    def holders():
        filters = [{"Name": name, "Values": [address]}, {"Name": "status", "Values": ["in-use"]}]
        found = box.client("ec2").describe_network_interfaces(Filters=filters)
        return [each["NetworkInterfaceId"] for each in found["NetworkInterfaces"]]

    fleet.address(address)
    (first,) = holders()
    fleet.address(address)
    (second,) = holders()
    assert first != second
    fleet.release_address(address)
    assert holders() == []


def test_a_terminated_instance_gives_up_its_interface(box, fleet):
    ec2, (gone, kept) = box.client("ec2"), fleet.instances(2)
    ec2.terminate_instances(InstanceIds=[gone])
    (interface,) = ec2.describe_network_interfaces()["NetworkInterfaces"]
    assert interface["Attachment"]["InstanceId"] == kept
    asked = [{"Name": "instance-id", "Values": [gone, "i-00000000000000000"]}]
    (reservation,) = ec2.describe_instances(Filters=asked)["Reservations"]
    assert [each["State"]["Name"] for each in reservation["Instances"]] == ["terminated"]
