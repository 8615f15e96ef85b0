"""How long an accident is left alone. The longest wait that fits applies."""

import pytest

from tests.core.support import OTHER_PIPELINE, PERSON, TERRAFORM, Story, after_repairs, call

NOW = ("restorable", None)


@pytest.mark.parametrize(
    ("settle", "at", "decision"),
    [
        (15, 1, ("settling", 15)),
        (15, 14.9, ("settling", 15)),
        (15, 15, NOW),
        (60, 30, ("settling", 60)),
        (0, 0, NOW),
    ],
)
def test_a_group_that_still_serves_settles_from_the_time_of_the_removal(settle, at, decision):
    story = Story("i-a", "i-b", settle=settle)
    story.drop("i-a", at=0)

    assert story.check(at=at).decisions == {"i-a:80": decision}


def test_a_wait_says_when_it_ends():
    story = Story("i-a", "i-b")
    story.drop("i-a", at=0)

    assert "restored at 2027-01-15T08:00:15Z unless you hold" in story.check(at=1).details["i-a:80"]


def test_a_second_removal_starts_the_wait_again():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.remove("i-a", by=TERRAFORM, at=10)

    assert story.check(at=15).decisions == {"i-a:80": ("settling", 25)}


@pytest.mark.parametrize("health", ["unhealthy", "initial"])
def test_the_wait_ends_as_soon_as_the_group_has_no_healthy_target(health):
    story = Story("i-a", "i-b", settle=3600)
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.appear("i-b", health=health)

    assert story.check(at=2).decisions == {"i-a:80": NOW}


def test_an_outage_is_repaired_while_the_asgs_members_still_read_as_healthy():
    story = Story(asgs={"blue": ["i-a"]})
    story.hear(call("remove", "blue", by=TERRAFORM, at=0))
    story.drain("blue")

    assert story.check(at=0).decisions == {"blue": NOW}


@pytest.mark.parametrize("others", [[], ["i-b"]], ids=["in an outage", "while serving"])
@pytest.mark.parametrize("settle", [0, 15])
def test_a_gap_that_nobody_is_known_to_have_made_is_not_closed_at_once(others, settle):
    story = Story("i-a", *others, settle=settle)
    story.vanish("i-a")
    story.check(at=0)

    assert story.check(at=3).reasons == {"i-a:80": "no_removal_on_record"}


@pytest.mark.parametrize(
    ("name", "settle", "at", "decision"),
    [
        ("blue", 15, 1, ("group_unused", 600)),
        ("blue", 15, 600, NOW),
        ("blue", 2, 1, ("group_unused", 80)),
        ("i-b", 15, 1, ("settling", 15)),
    ],
)
def test_an_asg_stays_off_an_unused_group_that_may_be_about_to_go(name, settle, at, decision):
    story = Story("i-b", asgs={"blue": ["i-a"]}, in_use=False, settle=settle)
    story.remove(name, by=TERRAFORM, at=0)
    story.check(at=0)

    assert list(story.check(at=at).decisions.values()) == [decision]


@pytest.fixture
def draining():
    """Terraform has detached the only ASG as a traffic source, and it is still `Removing`."""
    story = Story(asgs={"blue": ["i-a"]})
    story.hear(call("remove", "blue", by=TERRAFORM, at=0, api="DetachTrafficSources"))
    story.drain("blue")
    return story


@pytest.mark.parametrize(("at", "due"), [(0, 3), (5, 15), (15, 45), (300, 330)])
def test_a_traffic_source_is_polled_while_it_drains_even_in_an_outage(draining, at, due):
    draining.check(at=0)

    assert draining.check(at=at).decisions == {"blue": ("traffic_source_removing", due)}


def test_a_traffic_source_returns_one_settle_time_after_its_drain(draining):
    draining.check(at=1)
    draining.vanish("blue")

    assert draining.check(at=100).decisions == {"blue": ("traffic_source_removing", 115)}
    assert draining.check(at=110).decisions == {"blue": ("traffic_source_removing", 115)}
    assert draining.check(at=115).decisions == {"blue": NOW}


@pytest.mark.parametrize(
    ("by", "at", "reason"),
    [
        (TERRAFORM, 0, "restorable"),
        (TERRAFORM, -300, "restorable"),
        (TERRAFORM, -301, "traffic_source_removing"),
        (TERRAFORM, 1, "traffic_source_removing"),
        (OTHER_PIPELINE, 0, "traffic_source_removing"),
    ],
    ids=str,
)
def test_a_traffic_source_dropped_by_an_update_of_the_asg_does_not_wait(draining, by, at, reason):
    draining.hear(call("update", "blue", by=by, at=at))

    assert draining.check(at=2).reasons == {"blue": reason}


@pytest.mark.parametrize(
    ("repairs", "every", "decision"),
    [
        pytest.param(4, 20, NOW, id="four repairs"),
        pytest.param(5, 20, ("fight", 160), id="five repairs"),
        pytest.param(5, 150, ("fight", 810), id="five in ten minutes exactly"),
        pytest.param(5, 151, NOW, id="five in over ten minutes"),
    ],
)
def test_five_repairs_in_ten_minutes_are_a_fight_even_in_an_outage(repairs, every, decision):
    story = after_repairs(repairs, every)
    story.remove("i-a", by=TERRAFORM, at=repairs * every)

    assert story.check(at=repairs * every + 1).decisions == {"i-a:80": decision}


def test_the_pause_in_a_fight_doubles_from_one_minute_to_fifteen():
    story, at = after_repairs(5), 100
    for pause in (60, 120, 240, 480, 900, 900):
        story.remove("i-a", by=TERRAFORM, at=at)
        assert story.check(at=at).decisions == {"i-a:80": ("fight", at + pause)}
        story.repair(at=at + pause)
        at += pause + 10


@pytest.mark.parametrize(("calm", "reason"), [(600, "fight"), (601, "restorable")])
def test_a_fight_is_over_once_a_repair_has_lasted_ten_minutes(calm, reason):
    story, last_repair = after_repairs(5), 81
    story.remove("i-a", by=TERRAFORM, at=last_repair + calm)

    assert story.check(at=last_repair + calm).reasons == {"i-a:80": reason}


def test_a_fight_names_the_other_side_and_the_way_to_pause_it():
    story = after_repairs(5)
    story.remove("i-a", by=OTHER_PIPELINE, at=100)

    detail = story.check(at=101).details["i-a:80"]
    assert "by role/other-pipeline with Terraform" in detail
    assert detail.endswith("run: retether hold web --for 2h --reason fight")


def test_a_removal_that_is_heard_of_late_settles_from_when_its_gap_was_first_seen():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)

    assert story.check(at=100).decisions == {"i-a:80": ("settling", 115)}
    assert story.check(at=115).decisions == {"i-a:80": NOW}


@pytest.mark.parametrize(
    "target",
    [
        "arn:aws:lambda:us-east-1:123456789012:function:resize",
        "arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/front/0123",
    ],
    ids=["a function", "a load balancer"],
)
@pytest.mark.parametrize(("at", "decision"), [(119, ("sole_target", 120)), (120, NOW)])
def test_a_group_that_holds_one_target_stays_empty_for_two_minutes(target, at, decision):
    story = Story(target)
    story.drop(target, at=0)

    assert list(story.check(at=at).decisions.values()) == [decision]


def test_a_members_wait_starts_again_when_its_asg_is_attached():
    story = Story(asgs={"blue": ["i-a"]})
    story.drop("blue", at=0)
    story.add("blue", by=PERSON, at=100)
    story.vanish("i-a")  # The attach may have registered it, and someone may have pulled it since.

    assert story.check(at=100).reasons == {"i-a:80": "no_removal_on_record"}
    assert story.check(at=160).reasons == {"i-a:80": "restorable"}
