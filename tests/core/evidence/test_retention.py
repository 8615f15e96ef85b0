"""A record forgets what can no longer change a decision, and nothing else."""

import pytest

from retether.core.evidence.holds import held_names
from tests.core.support import CODEDEPLOY, DAY, HOUR, PERSON, START, TERRAFORM, Story, call, entry


@pytest.mark.parametrize(("at", "calls"), [(HOUR - 1, [0, 1]), (HOUR + 1, [])])
def test_calls_that_bear_on_no_gap_are_kept_for_an_hour(at, calls):
    story = Story("i-a")
    story.remove("i-a", by=PERSON, at=0)
    story.add("i-a", by=PERSON, at=1)
    story.check(at=at)

    assert story.call_times == calls


def repaired(name):
    story = Story(asgs={name: ["i-a"]}) if name == "blue" else Story(name)
    story.remove(name, by=TERRAFORM, at=0)
    story.repair(at=10)
    return story


def test_nothing_is_left_of_a_repair_an_hour_on_if_its_owner_has_added_the_link():
    story = repaired("i-a")
    story.add("i-a", by=TERRAFORM, at=11)
    story.check(at=HOUR + 9)
    assert list(story.record.links) == ["/i-a"]

    story.check(at=HOUR + 11)
    assert (story.record.links, story.record.calls) == ({}, ())


@pytest.mark.parametrize(
    ("name", "days", "kept"),
    [("i-a", 89, ["/i-a"]), ("i-a", 91, []), ("blue", 1, ["asg/blue"]), ("blue", 91, ["asg/blue"])],
)
def test_a_restored_target_is_remembered_for_90_days_and_an_asg_for_good(name, days, kept):
    story = repaired(name)
    story.read_history(at=1000)
    story.check(at=1000)
    story.check(at=days * DAY)

    assert list(story.record.links) == kept


@pytest.mark.parametrize("answered", [False, True])
def test_a_repair_that_has_gone_is_remembered_until_the_history_has_been_read(answered):
    story = repaired("i-a")
    story.publish(entry())
    story.vanish("i-a")
    story.check(at=100)
    if answered:
        story.read_history(at=1000)
        story.check(at=1000)
    story.check(at=2 * HOUR)

    assert bool(story.record.links) is not answered


def test_a_pull_that_a_repair_undid_is_kept_while_the_link_is_there():
    story = repaired("i-a")
    story.hear(call("remove", "i-a", by=CODEDEPLOY, at=5))
    story.publish(entry())
    story.check(at=DAY)

    assert story.call_times == [5]


def test_the_first_half_of_a_swap_is_kept_while_its_second_is_being_judged():
    story = Story("i-a")
    story.add("i-new", by=TERRAFORM, at=-3000)
    story.drop("i-a", at=0)
    story.check(at=HOUR - 1)
    assert story.call_times == [-3000, 0]

    story.check(at=HOUR)
    assert story.call_times == [0]


def test_a_hold_on_a_wanted_link_never_times_out():
    story = Story("i-a", asgs={"blue": ["i-b"], "green": ["i-c"]})
    story.remove("i-a", "i-b", by=PERSON, at=0)
    story.remove("green", by=PERSON, at=0)
    story.check(at=400 * DAY)

    assert story.check(at=401 * DAY).reasons == dict.fromkeys(
        ["i-a:80", "i-b:80", "green"], "deliberate_removal"
    )


def test_a_hold_lasts_while_its_instance_is_in_standby():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.remove("i-a", by=PERSON, at=0)
    story.alter("blue", instances={"i-a": "Standby", "i-b": "InService"})
    story.check(at=400 * DAY)
    story.launch("blue", "i-a", "i-b")

    assert story.check(at=401 * DAY).reasons == {"i-a:80": "deliberate_removal"}


@pytest.mark.parametrize("by", [PERSON, TERRAFORM], ids=["by hand", "under leave"])
@pytest.mark.parametrize(("days", "calls"), [(89, [0]), (90, [])])
def test_a_hold_on_a_link_that_no_manifest_wants_is_kept_for_90_days(by, days, calls):
    story = Story("i-a", "i-b", leave=["role/pipeline"])
    story.remove("i-a", by=by, at=0)
    story.check(at=1)
    story.publish(entry("i-b", at=10))
    story.check(at=days * DAY)

    assert story.call_times == calls


def test_an_accident_is_remembered_for_as_long_as_its_gap_is_open():
    story = Story("i-a", "i-b")
    story.hold(until=2 * DAY)
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.check(at=DAY)

    assert story.call_times == [0]
    assert story.check(at=2 * DAY).reasons == {"i-a:80": "restorable"}


def test_an_old_call_keeps_only_the_links_that_it_still_holds():
    story = Story("i-a", "i-b")
    story.remove("i-a", "i-b", by=PERSON, at=0)
    story.add("i-b", by=PERSON, at=10)
    story.check(at=2 * HOUR)

    assert [[link.id for link in each.links] for each in story.record.calls] == [["i-a"]]


def test_an_operators_hold_is_forgotten_once_it_has_ended():
    story = Story("i-a", "i-b")
    story.hold("i-a", until=60)
    story.hold("i-b", until=61)
    story.check(at=60)

    assert [hold.link for hold in story.record.holds] == ["i-b"]


def test_nothing_is_forgotten_while_the_groups_manifest_is_broken_or_withdrawn():
    story = Story("i-a", "i-b")
    story.hear(call("remove", "i-a", by=TERRAFORM, at=0))
    story.publish()
    story.check(at=100 * DAY)

    assert story.call_times == [0]


def test_a_hold_on_an_asg_never_times_out_though_the_asg_is_empty():
    story = Story(asgs={"blue": []})
    story.remove("blue", by=PERSON, at=0)
    story.check(at=100 * DAY)

    assert held_names(story.record, START + 100 * DAY) == ["blue"]


def test_a_pull_of_a_host_that_no_manifest_wants_yet_is_kept_for_when_one_does():
    story = Story("i-a", "i-b", manifest=[entry("i-b")])
    story.remove("i-a", by=PERSON, at=0)
    story.check(at=DAY)
    story.publish(entry("i-a", "i-b", at=2 * DAY))

    assert story.check(at=2 * DAY).reasons == {"i-a:80": "deliberate_removal"}
