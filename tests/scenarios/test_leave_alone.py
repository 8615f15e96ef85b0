"""Removals that retether must not undo."""

from dataclasses import replace

import pytest

from retether.sandbox.actors import ANSIBLE, AWS_CLI, CODEDEPLOY, CONSOLE, ECS, TERRAFORM
from tests.scenarios.support import PAST_EVERY_WAIT
from tests.support import (
    SETTLE,
    emails,
    entry,
    findings,
    group_of_instances,
    group_with_asg,
    protect,
    reasons,
    writes,
)

MANY_SWEEPS = 3 * 3600


@pytest.mark.parametrize("state", ["scale-in", "Standby", "Terminating:Wait", "Warmed:Running"])
def test_12_auto_scaling_takes_a_running_instance_out(box, fleet, state):
    members = group_with_asg(fleet, size=3)
    also_as_targets = [] if state == "scale-in" else members
    protect(fleet, entry("web", asgs=["web-blue"], targets=also_as_targets))

    if state == "scale-in":
        fleet.scale("web-blue", 2)
    else:
        fleet.set_lifecycle(members[0], state)
    box.run(900)

    assert len(fleet.registered("web") & set(members)) == 2
    assert (writes(box), findings(box), box.alerts) == ([], [], [])


def test_13_an_instance_is_deregistered_and_then_terminated(box, fleet):
    retired, *_ = instances = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", retired, by=TERRAFORM)
    box.run(5)
    box.client("ec2", TERRAFORM).terminate_instances(InstanceIds=[retired])
    box.run(1800)

    assert writes(box) == []
    assert reasons(box) == {f"{retired}:80": "instance_gone"}
    (alert,) = emails(box)
    assert "remove it from fleet.yaml" in alert


@pytest.mark.parametrize("outage", [False, True])
def test_14_a_deploy_parks_the_old_fleet(box, fleet, outage):
    parked = group_with_asg(fleet, asg="web-v1")
    fleet.asg("web-v2", size=0 if outage else 2, groups=["web"])
    protect(fleet, entry("web", asgs=[{"name_prefix": "web-v"}]))

    box.client("autoscaling", ANSIBLE).suspend_processes(
        AutoScalingGroupName="web-v1", ScalingProcesses=["AddToLoadBalancer"]
    )
    fleet.deregister("web", *parked, by=ANSIBLE)
    box.run(1800)

    assert writes(box) == []
    assert set(reasons(box).values()) == {"registration_suspended"}
    assert [alert.attributes["severity"] for alert in box.alerts] == ["critical"] * outage


def test_15_a_rolling_deploy_is_silent(box, fleet, works):
    host, *_ = instances = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", host, by=ANSIBLE)
    box.run(240 if works else 301)  # Its own call has the same trouble in a drain.
    fleet.register("web", host, by=ANSIBLE)
    box.run(900)

    assert (writes(box), box.alerts) == ([], [])


def test_15_a_host_that_never_comes_back_stays_out_with_an_alert(box, fleet):
    host, *others = instances = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", host, by=ANSIBLE)
    box.run(599)
    assert box.alerts == []
    box.run(2)
    (alert,) = emails(box)
    assert f"retether release web --link {host}" in alert
    assert "callers.restore" in alert
    assert "assumed-role/ansible/*" in alert

    box.run(PAST_EVERY_WAIT)
    assert fleet.registered("web") == set(others)
    assert (writes(box), len(box.alerts)) == ([], 1)


@pytest.mark.parametrize("person", [CONSOLE, AWS_CLI], ids=lambda actor: actor.name)
def test_16_a_host_that_a_person_pulled_stays_out(box, fleet, let_repair, person):
    pulled, other = instances = group_of_instances(fleet)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", pulled, by=person)
    box.run(60)
    fleet.deregister("web", pulled, by=TERRAFORM)
    box.run(MANY_SWEEPS)
    assert fleet.registered("web") == {other}
    assert reasons(box) == {f"{pulled}:80": "deliberate_removal"}
    (alert,) = emails(box)
    assert person.arn in alert

    fleet.register("web", pulled, by=person)
    box.run(20)
    fleet.deregister("web", pulled, by=replace(TERRAFORM, arn=person.arn))
    let_repair(SETTLE)
    assert fleet.registered("web") == set(instances)


@pytest.mark.parametrize("green_first_by", [None, 0, 3600])
@pytest.mark.parametrize("green_is_heard_of", [True, False])
def test_17_blue_stays_out_after_a_cutover(box, fleet, green_first_by, green_is_heard_of):
    group_with_asg(fleet)
    fleet.asg("web-green")
    protect(fleet, entry("web", asgs=["web-blue"]))

    def attach_green():
        box.events.drop = not green_is_heard_of
        fleet.attach("web-green", "web", by=TERRAFORM)
        box.events.drop = False

    if green_first_by is not None:
        attach_green()
        box.run(green_first_by)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    if green_first_by is None:
        attach_green()
    box.run(1800)

    assert writes(box) == []
    assert reasons(box) == {"web-blue": "superseded"}
    assert '- "web-green"' in emails(box)[0]


def test_17_a_canary_older_than_the_manifest_does_not_block_a_repair(box, fleet, let_repair):
    group_with_asg(fleet)
    fleet.asg("canary", size=1, groups=["web"])
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=TERRAFORM)
    let_repair(SETTLE)

    assert fleet.attached("web") == {"web-blue", "canary"}
    assert not any("may have been" in email for email in emails(box))


@pytest.mark.parametrize("copy", ["CodeDeploy_web_d-ABC123", "copy-with-any-name"])
def test_18_codedeploys_copy_is_not_attached(box, fleet, copy):
    group_with_asg(fleet, tags={"app": "web"})
    protect(fleet, entry("web", asgs=[{"tags": {"app": "web"}}]))

    fleet.asg(copy, tags={"app": "web"}, by=CODEDEPLOY)
    box.run(2 * 3600)

    assert writes(box) == []
    assert reasons(box) == {copy: "codedeploy_copy"}


@pytest.mark.parametrize("taken_over", [False, True])
def test_19_an_address_that_has_changed_hands(box, fleet, taken_over):
    fleet.target_group("web", target_type="ip")
    address = fleet.address()
    fleet.register("web", address)
    protect(fleet, entry("web", targets=[address]))

    fleet.release_address(address)
    if taken_over:
        fleet.address(address)
    fleet.deregister("web", address, by=TERRAFORM)
    box.run(1800)

    assert writes(box) == []
    assert reasons(box) == {
        f"{address}:80": "address_reassigned" if taken_over else "address_unused"
    }


def test_19_a_port_that_ecs_gave_up(box, fleet):
    fleet.target_group("web")
    (host,) = fleet.instances(1)
    fleet.register("web", (host, 32768))
    protect(fleet, entry("web", targets=[{"id": host, "port": 32768}]))

    fleet.deregister("web", (host, 32768), by=ECS)
    box.run(MANY_SWEEPS)

    assert writes(box) == []


def test_20_a_destroy_leaves_no_deleted_group_on_an_asg(box, fleet):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.stop_listening(fleet.identifier("web"), TERRAFORM)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run(330)
    fleet.delete_group("web", by=TERRAFORM)
    box.run(1800)

    assert writes(box) == []
    (asg,) = box.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    assert asg["TargetGroupARNs"] == []
