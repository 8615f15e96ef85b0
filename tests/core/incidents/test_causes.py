"""The likely cause of an incident, from the calls around the removal."""

import pytest

from retether.core.model.desired import Selector
from tests.core.support import (
    CLOUDFORMATION,
    DAY,
    OTHER_PIPELINE,
    PULUMI,
    TERRAFORM,
    Story,
    after_repairs,
    call,
    entry,
)


def cause(story, at=1):
    story.check(at)
    return story.incident.cause


@pytest.mark.parametrize(
    ("others", "by", "expected"),
    [
        ([], TERRAFORM, "unknown"),
        ([("add", "i-a", -2)], TERRAFORM, "create_before_destroy"),
        ([("add", "i-a", -300)], TERRAFORM, "create_before_destroy"),
        ([("add", "i-a", -301)], TERRAFORM, "unknown"),
        ([("add", "i-a", -2)], OTHER_PIPELINE, "unknown"),
        ([("add", "i-a", -2), ("add", "i-b", -2)], TERRAFORM, "create_before_destroy"),
        ([("add", "i-b", 1)], TERRAFORM, "shifted_list"),
        ([("remove", "i-b", 0)], TERRAFORM, "shifted_list"),
    ],
    ids=str,
)
def test_the_rest_of_the_apply_tells_why_a_target_was_dropped(others, by, expected):
    story = Story("i-a", "i-b")
    story.hear(*(call(action, name, by=by, at=at) for action, name, at in others))
    story.remove("i-a", by=TERRAFORM, at=0)

    assert cause(story) == expected


def test_a_lone_removal_from_a_classic_balancer_points_to_its_inline_list():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0, api="DeregisterInstancesFromLoadBalancer")

    assert cause(story) == "inline_list"


@pytest.mark.parametrize(
    ("by", "api", "in_use", "expected"),
    [
        pytest.param(TERRAFORM, None, True, "inline_list", id="Terraform"),
        pytest.param(PULUMI, None, True, "inline_list", id="Pulumi"),
        pytest.param(CLOUDFORMATION, None, True, "unknown", id="CloudFormation"),
        pytest.param(TERRAFORM, "DetachTrafficSources", True, "unknown", id="a source destroyed"),
        pytest.param(TERRAFORM, None, False, "unknown", id="the group is being destroyed"),
    ],
)
def test_a_detached_asg_points_to_an_inline_list(by, api, in_use, expected):
    story = Story(asgs={"blue": ["i-a"]}, in_use=in_use)
    story.remove("blue", by=by, at=0, api=api)

    assert cause(story) == expected


def test_no_cause_is_guessed_for_a_removal_that_counts_as_deliberate():
    story = Story(asgs={"blue": ["i-a"]}, leave=["role/*"])
    story.remove("blue", by=TERRAFORM, at=0)

    assert cause(story) == "unknown"


def with_a_second_asg(wish):
    story = Story(asgs={"web-1": ["i-a"]}, manifest=[entry(wish)])
    story.launch("web-2", "i-b")
    return story


def test_a_new_asg_beside_one_that_has_served_points_to_a_replacement():
    assert cause(with_a_second_asg(Selector(name_prefix="web-"))) == "replaced_asg"


def test_an_asg_that_was_just_created_points_to_a_replacement_though_the_old_one_is_gone():
    story = with_a_second_asg(Selector(name_prefix="web-"))
    story.delete("web-1")
    story.hear(call("create", "web-2", by=TERRAFORM, at=0))

    assert cause(story) == "replaced_asg"


def test_an_unlisted_asg_that_serves_in_place_of_a_deleted_one_is_a_replacement():
    story = with_a_second_asg("web-1")
    story.delete("web-1")
    story.appear("web-2")

    assert cause(story) == "replaced_asg"


def test_an_asg_that_was_simply_never_attached_is_no_replacement():
    story = Story(manifest=[entry("blue")], first_check=False)
    story.launch("blue", "i-a")

    assert cause(story) == "unknown"


def test_a_fight_outranks_the_cause_of_each_removal():
    story = after_repairs(5)
    story.remove("i-a", by=TERRAFORM, at=100)

    assert cause(story, at=101) == "fight"


def test_the_cause_is_kept_after_the_gap_has_closed():
    story = Story(asgs={"blue": ["i-a"]})
    story.remove("blue", by=TERRAFORM, at=0)
    story.repair(at=1)

    assert cause(story, at=60) == "inline_list"


@pytest.mark.parametrize(
    ("days", "alerted", "occurrence"),
    [
        pytest.param([0], True, 1, id="the first time"),
        pytest.param([0, 1, 2], True, 3, id="the third time"),
        pytest.param([0, 95, 96], True, 2, id="one was over 90 days ago"),
        pytest.param([0, 1, 2], False, 1, id="the others ended by themselves"),
    ],
)
def test_a_cause_that_recurs_is_counted(days, alerted, occurrence):
    story = Story("i-b", asgs={"blue": ["i-a"]})
    for at in (day * DAY for day in days):
        story.drop("blue", at=at)
        if alerted:
            story.repair(at=at + 15)
            story.echo("blue", at=at + 15)
        else:
            story.add("blue", by=TERRAFORM, at=at + 5)
        story.alert(at=at + 20)
        story.check(at=at + 21)
        story.check(at=at + 400)

    assert story.record.unfiled[-1].occurrence == occurrence
