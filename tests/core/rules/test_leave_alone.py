"""The cases where restoring would be wrong or impossible, even in an outage."""

import pytest
from msgspec.structs import replace

from retether.core.model.desired import Selector
from retether.core.model.links import TargetType
from retether.core.situation import Purpose
from tests.core.support import CODEDEPLOY, HOUR, OTHER_ARN, TERRAFORM, WEB_ARN, Story, call, entry

FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:resize"
SERVES_ANOTHER = {"uses_elb_health_checks": True, "sources": frozenset({OTHER_ARN})}


def reconcile(story):
    """A person who asks needs no removal on record, so what no rule forbids is `restorable`."""
    return story.check(at=1, purpose=Purpose.REPAIR_NOW)


@pytest.mark.parametrize(
    ("group_takes", "name", "reason"),
    [
        ("ip", "i-a", "wrong_target_type"),
        ("ip", "blue", "wrong_target_type"),
        ("instance", "10.0.0.7", "wrong_target_type"),
        ("alb", FUNCTION, "wrong_target_type"),
        ("lambda", FUNCTION, "restorable"),
    ],
)
def test_a_group_holds_only_its_own_type_of_target(group_takes, name, reason):
    story = Story(manifest=[entry(name)])
    story.info = replace(story.info, target_type=TargetType(group_takes))

    assert list(reconcile(story).reasons.values()) == [reason]


@pytest.mark.parametrize(("name", "subject"), [("blue", "blue"), ("i-a", "i-a:80")])
@pytest.mark.parametrize(
    ("facts", "reason", "advice"),
    [
        ({"deleting": True}, "asg_deleting", "Check that web.yaml lists what replaces it"),
        ({"operator": "eks.amazonaws.com"}, "asg_operated", "Only eks.amazonaws.com may change"),
        ({"registration_suspended": True}, "registration_suspended", "AddToLoadBalancer"),
    ],
)
def test_an_asgs_own_state_forbids_restoring_it_or_a_member(name, subject, facts, reason, advice):
    story = Story(asgs={"blue": ["i-a"]})
    story.alter("blue", **facts)
    story.remove(name, by=TERRAFORM, at=0)

    seen = story.check(at=1)
    assert seen.decisions == {subject: (reason, None)}
    assert advice in seen.details[subject]


def test_a_named_asg_that_is_gone_is_reported_once():
    story = Story(asgs={"blue": ["i-a"]})
    story.delete("blue")

    assert story.check(at=1).reasons == {"blue": "asg_gone"}


def test_an_asg_that_was_replaced_comes_with_the_line_for_the_manifest():
    story = Story(asgs={"blue": ["i-a"], "green": ["i-b"]}, manifest=[entry("blue")])
    story.delete("blue")

    seen = story.check(at=1)
    assert seen.reasons == {"blue": "asg_replaced"}
    assert 'In web.yaml, put `- "green"` under auto_scaling_groups' in seen.details["blue"]


@pytest.mark.parametrize(
    ("asgs", "advice"),
    [({}, "remove it from web.yaml."), ({"blue": ["i-a"]}, "let Auto Scaling replace it.")],
    ids=["a listed target", "a member"],
)
@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("pending", "instance_not_running"),
        ("stopping", "instance_not_running"),
        ("stopped", "instance_not_running"),
        ("shutting-down", "instance_gone"),
        ("terminated", "instance_gone"),
        (None, "instance_gone"),
    ],
)
def test_only_a_running_instance_is_registered(asgs, advice, state, reason):
    story = Story(asgs=asgs) if asgs else Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.instance_states["i-a"] = state

    seen = story.check(at=1)
    assert seen.reasons == {"i-a:80": reason}
    assert seen.details["i-a:80"].endswith(advice)


def test_members_of_a_detached_asg_are_not_taken_for_gone_because_ec2_was_not_asked():
    story = Story(asgs={"blue": ["i-a"]})
    story.instance_states["i-a"] = None
    story.remove("blue", by=TERRAFORM, at=0)

    assert story.repair(at=1, lost=True).reasons["i-a:80"] == "restorable"


@pytest.mark.parametrize(
    ("interfaces", "outside_vpc", "reason"),
    [
        ({"10.0.0.7": "eni-first"}, set(), "restorable"),
        ({"10.0.0.7": "eni-second"}, set(), "address_reassigned"),
        ({}, set(), "address_unused"),
        ({}, {"10.0.0.7"}, "restorable"),
    ],
)
def test_an_address_is_registered_only_for_the_workload_that_had_it(
    interfaces, outside_vpc, reason
):
    story = Story("10.0.0.7")
    story.remove("10.0.0.7", by=TERRAFORM, at=0)
    story.interfaces, story.outside_vpc = interfaces, outside_vpc

    assert story.check(at=1).reasons == {"10.0.0.7:80": reason}


def test_an_address_with_no_interface_on_record_has_not_moved():
    story = Story("10.0.0.7", first_check=False)
    story.remove("10.0.0.7", by=TERRAFORM, at=0)

    assert story.check(at=1).reasons == {"10.0.0.7:80": "restorable"}


def selected_by_tag(name, tags=(), **facts):
    """Blue serves the group, and its selector now matches a second ASG."""
    story = Story(asgs={"blue": ["i-a"]}, first_check=False)
    story.alter("blue", tags={"app": "web"})
    story.publish(entry(Selector(tags=(("app", "web"),))))
    story.check(at=-60)
    story.launch(name, "i-b", tags={"app": "web", **dict(tags)}, **facts)
    return story


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        (SERVES_ANOTHER, "would_recycle_fleet"),
        (SERVES_ANOTHER | {"uses_elb_health_checks": False}, "restorable"),
        (SERVES_ANOTHER | {"sources": frozenset()}, "restorable"),
    ],
)
def test_a_selector_does_not_attach_an_asg_that_a_failed_check_would_recycle(facts, reason):
    assert reconcile(selected_by_tag("green", **facts)).reasons == {"green": reason}


@pytest.mark.parametrize("sign", ["named", "seen attached", "heard detached", "other deleted"])
def test_an_asg_that_is_known_to_belong_here_is_attached_despite_its_health_checks(sign):
    story = selected_by_tag("green", **SERVES_ANOTHER)
    if sign == "named":
        story.publish(*story.entries, entry("green"))
    elif sign == "seen attached":
        story.appear("green")
        story.check(at=-30)
        story.vanish("green")
    elif sign == "heard detached":
        story.remove("green", by=TERRAFORM, at=0)
    else:
        story.deleted_groups = {OTHER_ARN}

    rulings = reconcile(story).assessment.rulings
    assert [v.decision.reason for v in rulings if v.gap] == ["restorable"]


@pytest.mark.parametrize(
    ("name", "tags", "made_by", "reason"),
    [
        ("CodeDeploy_web_d-1", {}, TERRAFORM, "codedeploy_copy"),
        ("green", {"CodeDeployProvisioningDeploymentId": "d-1"}, TERRAFORM, "codedeploy_copy"),
        ("green", {}, CODEDEPLOY, "codedeploy_copy"),
        ("green", {}, TERRAFORM, "restorable"),
    ],
)
def test_codedeploys_copy_of_an_asg_that_still_serves_is_left_to_it(name, tags, made_by, reason):
    story = selected_by_tag(name, tags)
    story.hear(call("create", name, by=made_by, at=0))

    assert reconcile(story).reasons == {name: reason}


def test_codedeploys_copy_is_attached_once_the_original_is_gone():
    story = selected_by_tag("CodeDeploy_web_d-1")
    story.delete("blue")

    assert reconcile(story).reasons == {"CodeDeploy_web_d-1": "restorable"}


def test_a_group_that_is_gone_is_one_finding_and_no_gaps():
    story = Story("i-a", asgs={"blue": ["i-b"]})
    story.vanish("i-a", "blue")
    story.info = None

    seen = story.check(at=1)
    assert seen.reasons == {"web": "group_gone"}
    assert "Recreate it, or remove it from web.yaml" in seen.details["web"]


def test_an_entry_with_an_arn_does_not_follow_a_recreated_group():
    story = Story("i-a", arn=WEB_ARN)
    story.vanish("i-a")
    story.info = replace(story.info, identifier=WEB_ARN.replace("/0123", "/89ab"))

    seen = story.check(at=1)
    assert seen.reasons == {WEB_ARN: "group_gone"}
    assert "List it by name to follow the new one" in seen.details[WEB_ARN]


@pytest.mark.parametrize(
    ("selector", "subject"),
    [
        (Selector(name_prefix="web-"), "web-*"),
        (Selector("blue", tags=(("app", "web"),)), "blue app=web"),
    ],
)
def test_a_selector_that_matches_nothing_is_reported(selector, subject):
    story = Story(asgs={"blue": ["i-a"]}, manifest=[entry(selector)])

    assert story.check(at=1).reasons == {subject: "selector_matches_nothing"}


def test_an_asg_that_lists_a_deleted_group_comes_with_the_command_that_frees_it():
    story = Story(asgs={"blue": [], "dying": [], "theirs": []}, manifest=[entry("blue", "dying")])
    for name in story.asgs:
        story.alter(name, sources=frozenset({WEB_ARN, OTHER_ARN}), deleting=name == "dying")
    story.deleted_groups = {OTHER_ARN}

    seen = story.check(at=1)
    assert seen.reasons == {"blue": "deleted_group_listed"}
    assert seen.details["blue"].endswith(
        "Run: aws autoscaling detach-load-balancer-target-groups "
        f"--auto-scaling-group-name=blue --target-group-arns {OTHER_ARN}"
    )


def test_a_stopped_instance_is_left_out_though_it_belongs_to_a_detached_asg():
    story = Story("i-a", asgs={"blue": ["i-a"]})
    story.remove("blue", by=TERRAFORM, at=0)
    story.instance_states["i-a"] = "stopped"

    assert story.check(at=1).reasons["i-a:80"] == "instance_not_running"


def test_codedeploys_copy_is_still_known_after_the_event_of_its_creation_is_forgotten():
    story = selected_by_tag("green")
    story.hear(call("create", "green", by=CODEDEPLOY, at=0))
    story.check(at=2 * HOUR)

    assert story.check(at=3 * HOUR).reasons == {"green": "codedeploy_copy"}
