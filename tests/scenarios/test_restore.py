"""Churn that retether must repair."""

import pytest

from retether.sandbox.actors import ANSIBLE, TERRAFORM, Actor, assumed_role
from tests.scenarios.support import (
    AFTER_DRAIN,
    PAST_EVERY_WAIT,
    delete_asg,
    either_way_members_affect_removing,
    restoring,
    severities,
    wait_for_detach,
)
from tests.support import (
    SETTLE,
    emails,
    entry,
    group_of_instances,
    group_with_asg,
    protect,
    reasons,
    writes,
)

EKS = Actor("eks", assumed_role("AWSServiceRoleForAmazonEKSNodegroup", "EKS"), "eks.amazonaws.com")


def update_asg(box, name, by=TERRAFORM):
    box.client("autoscaling", by).update_auto_scaling_group(AutoScalingGroupName=name, MaxSize=9)


@pytest.mark.parametrize("traffic_source", [False, True])
def test_01_an_inline_list_strips_an_attachment(
    box, fleet, cli, let_repair, restored_alerts, traffic_source
):
    members = group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    update_asg(box, "web-blue")
    fleet.detach("web-blue", "web", by=TERRAFORM, traffic_source=traffic_source)
    removed_at = box.clock.now()
    let_repair()

    assert (writes(box)[0].operation, writes(box)[0].at) == (
        "AttachLoadBalancerTargetGroups",
        removed_at,
    )
    assert fleet.attached("web") == {"web-blue"}
    assert fleet.registered("web") == set(members)
    box.run(1800)
    (incident,) = cli("history", "--format", "json").json["incidents"]
    assert incident["callers"] == [{"arn": TERRAFORM.arn, "tool": "Terraform"}]
    assert incident["cause"] == "inline_list"
    steps = [moment["step"] for moment in incident["timeline"]]
    assert steps[:2] == ["removed", "noticed"]
    assert steps.index("restored") < steps.index("healthy")
    (alert,) = restored_alerts()
    assert TERRAFORM.arn in alert
    assert f"retether undo {incident['id']}" in alert


def test_02_a_flip_flop_is_said_to_recur(box, fleet, restored_alerts):
    members = group_with_asg(fleet, classic=True)
    protect(fleet, classic=[entry("web", asgs=["web-blue"])])

    for _ in range(3):
        fleet.detach("web-blue", "web", by=TERRAFORM)
        box.run(3600)
        assert fleet.attached("web") == {"web-blue"}
        assert fleet.registered("web") == set(members)

    assert ["recurs" in alert for alert in restored_alerts()] == [False, True, True]
    assert "ignore_changes" in restored_alerts()[1]


def test_03_one_of_two_instances_is_restored_after_the_settle_time(box, fleet, let_repair):
    instances = group_of_instances(fleet, classic=True)
    protect(fleet, classic=[entry("web", targets=instances)])

    fleet.deregister("web", instances[0], by=TERRAFORM)
    box.run(SETTLE - 1)
    assert writes(box) == []
    let_repair(1)

    assert fleet.registered("web") == set(instances)


def test_04_another_tools_detach_is_held(box, fleet):
    fleet.target_group("web"), fleet.target_group("other")
    fleet.asg("nodes", groups=["web", "other"])
    protect(fleet, entry("web", asgs=["nodes"]))

    fleet.detach("nodes", "web", by=ANSIBLE)
    box.run(PAST_EVERY_WAIT)

    assert writes(box) == []
    assert reasons(box) == {"nodes": "deliberate_removal"}
    (alert,) = emails(box)
    assert "retether release web --link nodes" in alert
    assert "callers.restore" in alert


def test_04_only_the_listed_group_of_an_asg_is_touched(box, fleet, let_repair):
    fleet.target_group("web"), fleet.target_group("other")
    fleet.asg("nodes", groups=["web", "other"])
    protect(fleet, entry("web", asgs=["nodes"]), **restoring(ANSIBLE))

    fleet.detach("nodes", "web", by=ANSIBLE)
    let_repair()

    assert fleet.attached("web") == fleet.attached("other") == {"nodes"}
    assert not any(fleet.identifier("other") in str(call.parameters) for call in writes(box))


def test_05_a_playbook_that_empties_a_group_is_held_and_alerted_at_once(box, fleet):
    listed, unlisted = group_of_instances(fleet), group_of_instances(fleet, "other")
    protect(fleet, entry("web", targets=listed))

    fleet.deregister("web", *listed, by=ANSIBLE)
    fleet.deregister("other", *unlisted, by=ANSIBLE)
    box.run()
    assert severities(box) == ["critical"]

    box.run(PAST_EVERY_WAIT)
    assert (writes(box), len(box.alerts)) == ([], 1)
    assert set(reasons(box).values()) == {"deliberate_removal"}


def test_05_only_the_listed_group_is_refilled_for_a_caller_under_restore(box, fleet, let_repair):
    listed, unlisted = group_of_instances(fleet), group_of_instances(fleet, "other")
    protect(fleet, entry("web", targets=listed), **restoring(ANSIBLE))

    fleet.deregister("web", *listed, by=ANSIBLE)
    fleet.deregister("other", *unlisted, by=ANSIBLE)
    removed_at = box.clock.now()
    let_repair()

    assert writes(box)[0].at == removed_at
    assert fleet.registered("web") == set(listed)
    assert fleet.registered("other") == set()


def test_06_create_before_destroy_leaves_only_an_initial_target(
    box, fleet, let_repair, restored_alerts
):
    fleet.target_group("web", target_type="ip")
    old, new = [fleet.address() for _ in range(3)], fleet.address()
    fleet.register("web", *old)
    protect(fleet, entry("web", targets=old))

    for address in (new, *old):
        fleet.register("web", address, by=TERRAFORM)
        box.run()
    for address in old:
        fleet.deregister("web", address, by=TERRAFORM)
        box.run()
    assert writes(box), "the third removal made an outage, which does not wait"
    let_repair()

    assert fleet.registered("web") == {new, *old}
    box.run(1800)
    (alert,) = restored_alerts()
    assert "create_before_destroy" in alert


@pytest.mark.parametrize("selector", [{"name_prefix": "eks-ingress-"}, {"tags": {"pool": "edge"}}])
def test_07_a_selector_follows_a_replaced_asg(box, fleet, restored_alerts, selector):
    group_with_asg(fleet, asg="eks-ingress-1a", tags={"pool": "edge"})
    protect(fleet, entry("web", asgs=[selector]))

    fleet.asg("eks-ingress-2b", tags={"pool": "edge"}, health_check_type="ELB", by=EKS)
    delete_asg(box, "eks-ingress-1a", by=EKS)
    box.run(4 * SETTLE)

    assert fleet.attached("web") == {"eks-ingress-2b"}
    assert fleet.registered("web") == set(fleet.members("eks-ingress-2b"))
    assert "The ASG was replaced" in restored_alerts()[0]


def test_07_a_literal_name_is_never_guessed_at(box, fleet):
    group_with_asg(fleet, asg="eks-ingress-1a")
    protect(fleet, entry("web", asgs=["eks-ingress-1a"]))

    fleet.asg("eks-ingress-2b", by=EKS)
    delete_asg(box, "eks-ingress-1a", by=EKS)
    box.run(1800)

    assert writes(box) == []
    assert reasons(box) == {"eks-ingress-1a": "asg_gone"}
    (alert,) = emails(box)
    assert "No ASG is named eks-ingress-1a" in alert


def test_08_a_recreated_classic_load_balancer_gets_its_members(box, fleet):
    members = group_with_asg(fleet, classic=True)
    protect(fleet, classic=[entry("web", asgs=["web-blue"])])

    fleet.delete_group("web", by=TERRAFORM)
    box.run(5)
    fleet.classic("web", by=TERRAFORM)
    box.run(4 * SETTLE)

    assert fleet.registered("web") == set(members)


def test_09_a_name_follows_a_recreated_group_and_an_arn_does_not(box, fleet):
    by_name, by_arn = group_of_instances(fleet), group_of_instances(fleet, "pinned")
    old_arn = fleet.identifier("pinned")
    protect(fleet, entry("web", targets=by_name), {"arn": old_arn, "targets": by_arn})

    for name in ("web", "pinned"):
        fleet.delete_group(name, by=TERRAFORM)
        fleet.target_group(name, port=8080, by=TERRAFORM)
    box.run(4 * SETTLE)

    assert set(fleet.health("web")) == {(instance, 8080) for instance in by_name}
    assert fleet.registered("pinned") == set()
    assert reasons(box) == {old_arn: "group_gone"}


def test_10_only_a_draining_target_is_a_gap(box, fleet, let_repair):
    draining, *others = instances = group_of_instances(fleet, size=4)
    protect(fleet, entry("web", targets=instances))
    for instance, state in zip(others, ("unhealthy", "unused", "unhealthy.draining"), strict=True):
        fleet.set_health("web", instance, state)

    fleet.deregister("web", draining, by=TERRAFORM)
    let_repair()

    assert fleet.registered("web") == set(instances)
    assert {t["Id"] for call in writes(box) for t in call.parameters["Targets"]} == {draining}


@either_way_members_affect_removing
def test_11_the_old_asg_bridges_the_gap_to_its_replacement(box, fleet, let_repair, prolongs):
    members = group_with_asg(fleet, asg="web-v1")
    protect(fleet, entry("web", asgs=[{"name_prefix": "web-v"}]))

    fleet.detach("web-v1", "web", by=TERRAFORM)
    let_repair()
    assert fleet.registered("web") == set(members)

    box.run(180)
    fleet.asg("web-v2", by=TERRAFORM)
    fleet.attach("web-v2", "web", by=TERRAFORM)
    delete_asg(box, "web-v1")
    box.run(1800)
    assert fleet.attached("web") == {"web-v2"}
    assert reasons(box) == {}


@either_way_members_affect_removing
@pytest.mark.parametrize("old_asg_is_deleted", [True, False])
def test_11_replacing_a_traffic_source_does_not_fail_the_apply(
    box, fleet, prolongs, old_asg_is_deleted
):
    group_with_asg(fleet, asg="web-v1")
    protect(fleet, entry("web", asgs=[{"name_prefix": "web-v"}]))

    fleet.detach("web-v1", "web", by=TERRAFORM, traffic_source=True)
    wait_for_detach(box, "web-v1")
    box.run(180)
    fleet.asg("web-v2", by=TERRAFORM)
    fleet.attach("web-v2", "web", by=TERRAFORM, traffic_source=True)
    if old_asg_is_deleted:
        delete_asg(box, "web-v1")
    box.run(AFTER_DRAIN)

    assert fleet.attached("web") == {"web-v2"}
    assert fleet.registered("web") == set(fleet.members("web-v2"))
