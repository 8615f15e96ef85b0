import pytest

from retether.sandbox.actors import AUTO_SCALING, TERRAFORM
from tests.sandbox.support import api_events, attachment_states, describe_asg, refused

ASG = {"AutoScalingGroupName": "app"}


def serving(fleet, kind="target_group"):
    getattr(fleet, kind)("web")
    fleet.asg("app", groups=["web"])
    fleet.box.run(10)
    return fleet.members("app")


@pytest.mark.parametrize("kind", ["target_group", "classic"])
@pytest.mark.parametrize("traffic_source", [False, True])
def test_an_attachment_goes_through_five_states(start, kind, traffic_source):
    box, fleet = start(asg_lag_seconds=2, drain_seconds=30)
    getattr(fleet, kind)("web")
    fleet.asg("app")
    members = set(fleet.members("app"))

    def after(seconds):
        box.run(seconds)
        return attachment_states(box, "app"), fleet.registered("web")

    fleet.attach("app", "web", traffic_source=traffic_source)
    assert after(0) == (["Adding"], set())
    assert after(2) == (["Added"], members)
    assert after(10) == (["InService"], members)
    fleet.detach("app", "web", traffic_source=traffic_source)
    assert after(0) == (["Removing"], members)
    assert after(2) == (["Removing"], set())
    assert after(30) == (["Removed"], set())
    assert after(1) == ([], set())


@pytest.mark.parametrize("switch", ["works", "fails", "lost"])
def test_attaching_while_removing(start, switch):
    box, fleet = start(write_during_drain=switch)
    members = set(serving(fleet))
    fleet.detach("app", "web")
    if switch == "fails":
        with refused("ValidationError"):
            fleet.attach("app", "web")
    else:
        fleet.attach("app", "web")
    assert fleet.attached("web") == ({"app"} if switch == "works" else set())
    assert fleet.registered("web") == (members if switch == "works" else set())
    box.run(300)
    fleet.attach("app", "web")
    assert fleet.registered("web") == members


@pytest.mark.parametrize("kind", ["target_group", "classic"])
@pytest.mark.parametrize("prolongs", [True, False])
def test_whether_a_registered_member_prolongs_removing(start, kind, prolongs):
    box, fleet = start(members_prolong_removing=prolongs, drain_seconds=30)
    member, *_ = serving(fleet, kind)
    fleet.detach("app", "web", traffic_source=True)
    box.run(5)
    fleet.register("web", member)
    box.run(600)
    assert attachment_states(box, "app") == (["Removing"] if prolongs else [])
    assert fleet.registered("web") == {member}

    fleet.deregister("web", member)
    box.run(29)
    assert attachment_states(box, "app") == (["Removing"] if prolongs else [])
    box.run(2)
    assert attachment_states(box, "app") == []


def test_a_target_from_outside_the_asg_never_prolongs_removing(start):
    box, fleet = start(members_prolong_removing=True, drain_seconds=30)
    serving(fleet)
    fleet.detach("app", "web", traffic_source=True)
    box.run(5)
    fleet.register("web", *fleet.instances(1))
    box.run(24)
    assert attachment_states(box, "app") == ["Removing"]
    box.run(2)
    assert attachment_states(box, "app") == []


@pytest.mark.parametrize("lists", [True, False])
def test_whether_an_asg_lists_a_removing_group(start, lists):
    box, fleet = start(asg_lists_removing=lists)
    serving(fleet)
    fleet.detach("app", "web")
    found = describe_asg(box, "app")
    assert len(found["TargetGroupARNs"]) == len(found["TrafficSources"]) == lists


@pytest.mark.parametrize("sees", [True, False])
def test_whether_legacy_calls_cover_traffic_sources(start, sees):
    box, fleet = start(legacy_calls_see_traffic_sources=sees)
    arn = fleet.target_group("web")
    fleet.asg("app")
    fleet.attach("app", "web", traffic_source=True)
    legacy = box.client("autoscaling").describe_load_balancer_target_groups(**ASG)
    found = describe_asg(box, "app")
    assert len(legacy["LoadBalancerTargetGroups"]) == len(found["TargetGroupARNs"]) == sees
    assert found["TrafficSources"] == [{"Identifier": arn, "Type": "elbv2"}]
    fleet.detach("app", "web")
    assert fleet.attached("web") == (set() if sees else {"app"})


def test_nothing_puts_back_a_member_that_was_deregistered(fleet):
    missing, *_ = serving(fleet)
    fleet.deregister("web", missing)
    fleet.target_group("other")
    fleet.attach("app", "web")
    fleet.attach("app", "other")
    fleet.scale("app", 3)
    assert fleet.registered("web") == set(fleet.members("app")) - {missing}
    fleet.detach("app", "web")
    assert fleet.registered("web") == set()


def leave(operation):
    return lambda client, host: getattr(client("autoscaling"), operation)(
        **ASG, InstanceIds=[host], ShouldDecrementDesiredCapacity=True
    )


@pytest.mark.parametrize("kind", ["target_group", "classic"])
@pytest.mark.parametrize(
    "take_out",
    [
        leave("enter_standby"),
        leave("detach_instances"),
        lambda client, _: client("autoscaling").set_desired_capacity(**ASG, DesiredCapacity=1),
        lambda client, host: client("ec2").terminate_instances(InstanceIds=[host]),
        lambda client, host: client("autoscaling").terminate_instance_in_auto_scaling_group(
            InstanceId=host, ShouldDecrementDesiredCapacity=False
        ),
    ],
    ids=["standby", "detach", "scale-in", "ec2-terminate", "asg-terminate"],
)
def test_auto_scaling_deregisters_a_member_that_leaves(box, fleet, kind, take_out):
    first, second = serving(fleet, kind)
    take_out(box.client, first)
    assert fleet.registered("web") == set(fleet.members("app")) >= {second}
    assert first not in fleet.registered("web")
    (removal,) = [each for each in api_events(box) if each["eventName"].startswith("Deregister")]
    assert removal["userIdentity"]["arn"] == AUTO_SCALING.arn
    assert removal["userAgent"] == removal["userIdentity"]["invokedBy"]


def test_leaving_standby_registers_again(box, fleet):
    members = serving(fleet)
    leave("enter_standby")(box.client, members[0])
    box.client("autoscaling").exit_standby(**ASG, InstanceIds=members[:1])
    assert fleet.registered("web") == set(members)


@pytest.mark.parametrize(("state", "listed"), [("Terminating:Wait", 2), ("Warmed:Running", 1)])
def test_a_member_outside_service_is_deregistered_but_runs(box, fleet, state, listed):
    first, second = serving(fleet)
    fleet.set_lifecycle(first, state)
    assert fleet.registered("web") == {second}
    assert len(describe_asg(box, "app")["Instances"]) == listed
    found = box.client("autoscaling").describe_auto_scaling_instances(InstanceIds=[first])
    assert [each["LifecycleState"] for each in found["AutoScalingInstances"]] == [state]


def test_the_detach_is_announced_before_the_deregistration_that_it_causes(box, fleet):
    serving(fleet)
    fleet.detach("app", "web", by=TERRAFORM)
    names = [each["eventName"] for each in api_events(box)[-2:]]
    assert names == ["DetachLoadBalancerTargetGroups", "DeregisterTargets"]


def test_deleting_an_asg_drains_its_members_and_a_namesake_starts_detached(box, fleet):
    serving(fleet)
    box.client("autoscaling").delete_auto_scaling_group(**ASG, ForceDelete=True)
    assert set(fleet.health("web").values()) == {"draining"}
    fleet.asg("app")
    assert attachment_states(box, "app") == []
    with refused("AlreadyExists"):
        fleet.asg("app")


def test_instances_launched_while_registration_is_suspended_stay_out(box, fleet):
    members = serving(fleet)
    client = box.client("autoscaling")
    client.suspend_processes(**ASG, ScalingProcesses=["AddToLoadBalancer"])
    fleet.scale("app", 3)
    client.resume_processes(**ASG)
    assert len(fleet.members("app")) == 3
    assert fleet.registered("web") == set(members)


def test_detaching_one_classic_leaves_the_other(fleet):
    fleet.asg("app", groups=[fleet.classic("one"), fleet.classic("two")])
    fleet.detach("app", "one")
    assert (fleet.registered("one"), fleet.registered("two")) == (set(), set(fleet.members("app")))


def test_a_recreated_classic_is_listed_but_empty(box, fleet):
    serving(fleet, "classic")
    fleet.delete_group("web")
    fleet.classic("web")
    assert describe_asg(box, "app")["LoadBalancerNames"] == ["web"]
    assert fleet.registered("web") == set()


def test_a_deleted_target_group_stays_listed_until_it_is_detached(box, fleet):
    serving(fleet)
    arn = fleet.identifier("web")
    fleet.delete_group("web")
    live = fleet.target_group("live")
    fleet.attach("app", "live")
    assert describe_asg(box, "app")["TargetGroupARNs"] == [arn, live]
    assert len(attachment_states(box, "app")) == 2
    fleet.detach("app", "web")
    with refused("ValidationError"):
        fleet.attach("app", "web")
    assert describe_asg(box, "app")["TargetGroupARNs"] == [live]


def test_a_refused_attach_attaches_nothing(box, fleet):
    fleet.asg("app")
    arns = [fleet.target_group(f"g{n}") for n in range(11)]
    addresses = fleet.target_group("addresses", target_type="ip")
    attach = box.client("autoscaling").attach_load_balancer_target_groups
    for asg, groups in [("app", arns), ("app", [arns[0], addresses]), ("other", arns[:1])]:
        with refused("ValidationError"):
            attach(AutoScalingGroupName=asg, TargetGroupARNs=groups)
    assert attachment_states(box, "app") == []


def test_an_instance_refresh_blocks_attaching_but_not_detaching(fleet):
    serving(fleet)
    fleet.instance_refresh("app", running=True)
    fleet.detach("app", "web")
    with refused("InstanceRefreshInProgress"):
        fleet.attach("app", "web")
    fleet.instance_refresh("app", running=False)
    fleet.attach("app", "web")
    assert fleet.attached("web") == {"app"}


def test_only_its_operator_may_change_an_asg(box, fleet):
    serving(fleet)
    fleet.set_operator("app")
    fleet.set_deleting("app")
    found = describe_asg(box, "app")
    assert found["Operator"] == {"Principal": "eks.amazonaws.com"}
    assert found["Status"] == "Delete in progress"
    with refused("ValidationError"):
        fleet.detach("app", "web")


def test_asgs_page_filter_by_tag_and_can_omit_instances(box, fleet):
    names = [fleet.asg(f"a{n}", size=int(n == 7), tags={"n": str(n)}) for n in range(51)]
    client = box.client("autoscaling")
    pages = client.get_paginator("describe_auto_scaling_groups").paginate()
    assert [len(page["AutoScalingGroups"]) for page in pages] == [50, 1]
    with refused("ValidationError"):
        client.describe_auto_scaling_groups(AutoScalingGroupNames=names)
    tagged = client.describe_auto_scaling_groups(Filters=[{"Name": "tag:n", "Values": ["7"]}])
    (found,) = tagged["AutoScalingGroups"]
    assert (found["AutoScalingGroupName"], len(found["Instances"])) == ("a7", 1)
    assert "Instances" not in describe_asg(box, "a7", IncludeInstances=False)
