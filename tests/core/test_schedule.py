"""When to look at a group again, and when an alert waits for that look."""

import pytest

from retether.core.schedule import alert_should_wait
from tests.core.support import HOUR, PERSON, TERRAFORM, Story, call, entry


def looks(story, start):
    """The times of the looks that follow one at `start`, with each alert sent when it is owed."""
    times = [start]
    while len(times) < 30:
        story.alert(at=times[-1])
        if (due := story.check(at=times[-1]).again_at) is None:
            break
        times.append(due)
    return times[1:]


def is_gathering(checked):
    seen = checked.assessment
    return alert_should_wait(seen.record.incident, seen.rulings, seen.live.at)


def test_a_group_in_sync_needs_no_further_look():
    assert Story("i-a").check(at=0).again_at is None


def test_the_next_look_is_at_the_end_of_the_earliest_wait():
    story = Story("i-a", "i-b", "i-c")
    story.hold("i-b", until=HOUR)
    story.drop("i-a", "i-b", at=0)

    assert story.check(at=1).again_at == 15


def test_a_hold_is_looked_at_again_when_it_ends():
    story = Story("i-a")
    story.hold(until=HOUR)
    story.remove("i-a", by=TERRAFORM, at=0)
    story.alert(at=1)

    assert story.check(at=2).again_at == HOUR


@pytest.mark.parametrize("by", [TERRAFORM, PERSON], ids=str)
def test_a_link_that_still_shows_after_its_removal_is_read_again_for_30_seconds(by):
    story = Story("i-a")
    story.hear(call("remove", "i-a", by=by, at=0))

    assert looks(story, start=1) == [2, 5, 12, 30]


@pytest.mark.parametrize(("by", "again_at"), [(PERSON, 30), (TERRAFORM, 320)], ids=str)
def test_a_held_link_that_returns_with_no_event_is_read_again_to_end_the_hold(by, again_at):
    story = Story("i-a", "i-b", "i-c", settle=60)
    story.remove("i-a", by=by, at=0)
    story.alert(at=1)
    story.appear("i-a")

    assert story.check(at=20).again_at == again_at


def repaired(health):
    story = Story("i-a", "i-b", settle=0)
    story.remove("i-a", by=TERRAFORM, at=0)
    story.repair(at=0, health=health)
    story.echo("i-a", at=0)
    return story


def test_a_finished_repair_needs_one_more_look_to_close_its_incident():
    assert looks(repaired("healthy"), start=0) == [300]


def test_an_unhealthy_repair_is_watched_at_doubling_pauses_for_fifteen_minutes():
    # The alert at 900 is activity, so the incident closes five minutes after it.
    assert looks(repaired("initial"), start=0) == [5, 10, 20, 40, 80, 160, 320, 640, 900, 1200]


def test_an_alert_that_is_still_owed_brings_another_look_in_five_seconds():
    assert repaired("healthy").check(at=100).again_at == 105


@pytest.mark.parametrize(
    ("settle", "at", "gathering"),
    [
        pytest.param(15, 5, True, id="the other gap is decided in ten seconds"),
        pytest.param(15, 4, False, id="in eleven"),
        pytest.param(125, 120, True, id="the incident is two minutes old"),
        pytest.param(125, 121, False, id="it is older"),
    ],
)
def test_an_alert_waits_for_a_gap_that_is_about_to_be_decided(settle, at, gathering):
    story = Story(
        "i-a", "i-b", "i-c", manifest=[entry("i-a", settle=0), entry("i-b", settle=settle)]
    )
    story.remove("i-a", "i-b", by=TERRAFORM, at=0)
    story.repair(at=0)

    assert is_gathering(story.check(at=at)) is gathering


def test_an_alert_does_not_wait_for_a_hold_to_end():
    story = Story("i-a", "i-b")
    story.hold(until=5)
    story.remove("i-a", by=TERRAFORM, at=0)

    assert not is_gathering(story.check(at=1))


def test_the_alert_of_an_outage_waits_for_nothing():
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)

    assert not is_gathering(story.repair(at=1, lost=True))


def test_a_healthy_repair_is_watched_until_its_event_comes_back():
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.repair(at=0)
    story.alert(at=0)

    assert story.check(at=40).again_at == 80


@pytest.mark.parametrize("pulled", [False, True], ids=["it is proved", "it has left again"])
def test_a_repair_with_nothing_left_to_show_is_not_watched_during_another_wait(pulled):
    manifest = [entry("i-a", settle=0), entry("i-b", settle=600)]
    story = Story("i-a", "i-b", "i-c", manifest=manifest)
    story.remove("i-a", "i-b", by=TERRAFORM, at=0)
    story.repair(at=0, health="initial" if pulled else "healthy")
    story.echo("i-a", at=0)
    if pulled:
        story.remove("i-a", by=PERSON, at=10)
    story.alert(at=39)

    assert story.check(at=40).again_at == 600


def test_a_group_with_no_incident_has_no_alert_to_hold_back():
    assert not is_gathering(Story("i-a").check(at=0))
