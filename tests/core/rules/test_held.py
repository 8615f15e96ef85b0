"""Which gaps a hold covers."""

import pytest

from tests.core.support import HOUR, PERSON, TERRAFORM, Story, call, entry


@pytest.mark.parametrize(
    ("name", "held"),
    [
        (None, {"i-a:80", "i-a:81", "i-b:80", "green"}),
        ("i-a", {"i-a:80", "i-a:81"}),
        ("i-a:81", {"i-a:81"}),
        ("i-a:80", {"i-a:80"}),
        ("green", {"green"}),
        ("blue", {"i-b:80"}),
        ("i-z", set()),
    ],
)
def test_an_operators_hold_covers_the_group_an_id_a_port_or_an_asg_with_its_members(name, held):
    story = Story("i-a", "i-a:81", asgs={"blue": ["i-b"], "green": ["i-c"]})
    story.hold(name, until=HOUR)
    story.remove("i-a", "i-a:81", "i-b", by=TERRAFORM, at=0)
    story.remove("green", by=TERRAFORM, at=0)

    assert story.check(at=1).reasons == {
        subject: "operator_hold" if subject in held else "restorable"
        for subject in ("i-a:80", "i-a:81", "i-b:80", "green")
    }


@pytest.mark.parametrize(
    ("place", "why", "scope"),
    [
        (lambda story: story.hold(until=60), "patching", "web"),
        (lambda story: story.hold("i-a", until=60), "patching", "web --link i-a"),
        (lambda story: story.stop_everything(until=60), "freeze", "--all"),
    ],
    ids=["the group", "a link", "the stop switch"],
)
def test_an_operators_hold_lasts_until_its_time_and_says_how_to_end_it(place, why, scope):
    story = Story("i-a")
    place(story)
    story.remove("i-a", by=TERRAFORM, at=0)

    seen = story.check(at=59)
    assert seen.decisions == {"i-a:80": ("operator_hold", 60)}
    assert seen.details["i-a:80"].startswith(f"ana holds it until 2027-01-15T08:01:00Z ({why}).")
    assert seen.details["i-a:80"].endswith(f"run: retether release {scope}")
    assert story.check(at=60).reasons == {"i-a:80": "restorable"}


@pytest.mark.parametrize(("at", "stopped"), [(59, True), (60, False)])
def test_the_stop_switch_shows_as_on_until_its_time(at, stopped):
    story = Story()
    story.stop_everything(until=60)

    assert bool(story.controls.stop_at(story.read(at).at)) is stopped


def test_a_deliberate_removal_is_held_even_in_an_outage_and_says_who_made_it():
    story = Story("i-a")
    story.remove("i-a", by=PERSON, at=0)

    seen = story.check(at=1)
    assert seen.decisions == {"i-a:80": ("deliberate_removal", None)}
    assert "at 2027-01-15T08:00:00Z by user/ana with the AWS CLI" in seen.details["i-a:80"]
    assert "run: retether release web --link i-a:80" in seen.details["i-a:80"]


def test_detaching_an_asg_by_hand_holds_its_listed_instances_on_the_groups_port():
    story = Story("i-a", "i-a:81", asgs={"blue": ["i-a"]})
    story.remove("blue", by=PERSON, at=0)
    story.remove("i-a:81", by=TERRAFORM, at=0)

    seen = story.check(at=1)
    assert seen.reasons == {
        "blue": "deliberate_removal",
        "i-a:80": "deliberate_removal",
        "i-a:81": "restorable",
    }
    assert "run: retether release web --link blue" in seen.details["i-a:80"]


@pytest.mark.parametrize(("at", "reason"), [(29, "deliberate_removal"), (30, "restorable")])
def test_an_asg_holds_its_members_until_a_read_that_cannot_be_stale_shows_it_back(at, reason):
    story = Story(asgs={"blue": ["i-a"]})
    story.remove("blue", by=PERSON, at=0)
    story.appear("blue")
    story.remove("i-a", by=TERRAFORM, at=5)

    assert story.check(at=at).reasons == {"i-a:80": reason}


def test_an_asg_that_someone_has_attached_again_no_longer_holds_its_members():
    story = Story(asgs={"blue": ["i-a"]})
    story.remove("blue", by=PERSON, at=0)
    story.add("blue", by=PERSON, at=2)
    story.remove("i-a", by=TERRAFORM, at=5)

    assert story.check(at=6).reasons == {"i-a:80": "restorable"}


@pytest.mark.parametrize("how", ["pulled", "held by an operator", "under another file's leave"])
def test_an_asg_is_not_attached_while_one_of_its_members_is_held(how):
    theirs = entry("i-a", source="b.yaml", leave=["role/*"])
    story = Story("i-c", asgs={"blue": ["i-a", "i-b"]})
    if how == "held by an operator":
        story.hold("i-a", until=HOUR)
    elif how == "pulled":
        story.remove("i-a", by=PERSON, at=-10)
    else:
        story.publish(*story.entries, theirs)
        story.remove("i-a", by=TERRAFORM, at=-10)
    story.remove("blue", by=TERRAFORM, at=0)

    seen = story.check(at=20)
    assert seen.reasons["blue"] == "member_held"
    assert "i-b:80" not in seen.reasons
    assert seen.details["blue"].endswith("run: retether release web --link i-a")


def test_a_pulled_member_blocks_the_attach_though_a_stale_read_still_shows_it():
    story = Story("i-c", asgs={"blue": ["i-a"]})
    story.remove("blue", by=TERRAFORM, at=0)
    story.appear("i-a")
    story.hear(call("remove", "i-a", by=PERSON, at=19))

    assert story.check(at=20).reasons == {"blue": "member_held"}


def test_in_an_outage_the_other_members_go_in_without_the_held_one():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.remove("i-a", by=PERSON, at=-10)
    story.remove("blue", by=TERRAFORM, at=0)

    assert story.check(at=1).reasons == {
        "blue": "member_held",
        "i-a:80": "deliberate_removal",
        "i-b:80": "restorable",
    }


def test_the_other_members_stay_out_while_nobody_knows_who_detached_the_asg():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.remove("i-a", by=PERSON, at=-10)
    story.vanish("blue")

    assert story.check(at=1).reasons == {"blue": "no_removal_on_record"}


def test_putting_the_held_member_in_standby_frees_the_asg():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.remove("i-a", by=PERSON, at=-10)
    story.remove("blue", by=TERRAFORM, at=0)
    story.alter("blue", instances={"i-a": "Standby", "i-b": "InService"})

    assert story.check(at=1).reasons == {"blue": "restorable"}
