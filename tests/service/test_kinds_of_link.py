"""Every kind of link comes back as it was."""

import pytest

from retether.sandbox.actors import TERRAFORM
from tests.support import SETTLE, entry, group_of_instances, protect, reasons, writes


def described(box, fleet, group):
    found = box.client("elbv2").describe_target_health(TargetGroupArn=fleet.identifier(group))
    assert all(
        each["TargetHealth"]["State"] != "draining" for each in found["TargetHealthDescriptions"]
    )
    return [each["Target"] for each in found["TargetHealthDescriptions"]]


def test_one_of_several_ports_on_an_id(box, fleet):
    (host,) = group_of_instances(fleet, size=1)
    fleet.register("web", (host, 81), (host, 82))
    protect(fleet, entry("web", targets=[host, {"id": host, "port": 80}, {"id": host, "port": 81}]))

    fleet.deregister("web", (host, 81), (host, 82), by=TERRAFORM)
    box.run(SETTLE + 20)

    assert fleet.health("web") == {
        (host, 80): "healthy",
        (host, 81): "healthy",
        (host, 82): "draining",
    }


@pytest.mark.parametrize("zone", [{"availability_zone": "all"}, {}])
def test_an_address_outside_the_vpc(box, fleet, zone):
    fleet.target_group("web", target_type="ip")
    target = {"Id": "172.30.4.7", "Port": 443, "AvailabilityZone": "all"}
    fleet.register("web", target)
    protect(fleet, entry("web", targets=[{"id": "172.30.4.7", "port": 443, **zone}]))

    fleet.deregister("web", target, by=TERRAFORM)
    box.run()

    assert described(box, fleet, "web") == [target]


def test_an_ipv6_address_however_it_is_spelt(box, fleet):
    fleet.target_group("web", target_type="ip", IpAddressType="ipv6")
    target = {"Id": "2001:db8::7", "Port": 80, "AvailabilityZone": "all"}
    fleet.register("web", target)
    protect(fleet, entry("web", targets=["2001:0DB8:0:0:0:0:0:7"]))
    assert reasons(box) == {}

    fleet.deregister("web", target, by=TERRAFORM)
    box.run()

    assert described(box, fleet, "web") == [target]


def test_a_quic_server_id_is_kept(box, fleet):
    fleet.target_group("web", port=443, Protocol="QUIC")
    (host,) = fleet.instances(1)
    target = {"Id": host, "Port": 443, "QuicServerId": "0x0123456789abcdef"}
    fleet.register("web", target)
    protect(fleet, entry("web", targets=[{"id": host, "quic_server_id": "0x0123456789abcdef"}]))

    fleet.deregister("web", target, by=TERRAFORM)
    box.run()

    assert described(box, fleet, "web") == [target]


@pytest.mark.parametrize("kind", ["lambda", "alb"])
def test_a_function_or_a_load_balancer(box, fleet, kind):
    fleet.target_group("web", target_type=kind)
    function = "arn:aws:lambda:us-east-1:123456789012:function:hello"
    target = (
        function if kind == "lambda" else fleet.listen(fleet.target_group("inner", listener=False))
    )
    fleet.register("web", target)
    protect(fleet, entry("web", targets=[target]))
    assert reasons(box) == {}

    fleet.deregister("web", target, by=TERRAFORM)
    box.run(119)
    assert fleet.registered("web") == set(), "Terraform may be about to register another"
    box.run(1)

    assert fleet.registered("web") == {target}


@pytest.mark.options(legacy_calls_see_traffic_sources=False)
@pytest.mark.parametrize("classic", [False, True])
def test_an_asg_that_was_attached_as_a_traffic_source(box, fleet, classic):
    fleet.classic("web") if classic else fleet.target_group("web")
    fleet.asg("nodes")
    fleet.attach("nodes", "web", traffic_source=True)
    wish = entry("web", asgs=["nodes"])
    protect(fleet, classic=[wish]) if classic else protect(fleet, wish)
    assert (reasons(box), writes(box)) == ({}, [])

    fleet.deregister("web", *fleet.members("nodes"), by=TERRAFORM)
    box.run()

    assert fleet.registered("web") == set(fleet.members("nodes"))


def test_a_link_that_the_group_cannot_hold_is_left(box, fleet):
    fleet.target_group("web", target_type="ip")
    fleet.asg("nodes")
    (host,) = fleet.instances(1)
    protect(fleet, entry("web", asgs=["nodes"], targets=[host]))
    box.run(300)

    assert reasons(box) == {"nodes": "wrong_target_type", f"{host}:80": "wrong_target_type"}
    assert writes(box) == []


def test_more_targets_than_fit_one_call(box, fleet):
    instances = group_of_instances(fleet, size=250)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", *instances, by=TERRAFORM)
    box.run()

    assert fleet.registered("web") == set(instances)
    assert [len(call.parameters["Targets"]) for call in writes(box)] == [200, 50]


def test_an_asg_with_more_groups_than_fit_one_call(box, fleet):
    names = [f"web-{n}" for n in range(23)]
    for name in names:
        fleet.target_group(name)
    fleet.asg("nodes", size=1, groups=names)
    protect(fleet, entry("web-0", asgs=["nodes"]))

    fleet.detach("nodes", "web-0", by=TERRAFORM)
    box.run()

    assert fleet.attached("web-0") == {"nodes"}


def test_more_addresses_than_fit_one_filter(box, fleet):
    fleet.target_group("web", target_type="ip")
    protect(fleet, entry("web", targets=[f"10.0.200.{n}" for n in range(1, 251)]))

    asked = [
        call.parameters["Filters"]
        for call in box.calls
        if call.operation == "DescribeNetworkInterfaces"
    ]

    assert set(reasons(box).values()) == {"address_unused"}
    assert max(sum(len(each["Values"]) for each in filters) for filters in asked) <= 200
