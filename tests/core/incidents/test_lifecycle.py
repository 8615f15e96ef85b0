"""The life of an incident, from the removal to serving again."""

import re

import pytest

from tests.core.support import (
    DAY,
    HOUR,
    OTHER_PIPELINE,
    PERSON,
    TERRAFORM,
    Story,
    call,
    entry,
    relative,
)


def repaired(*others):
    """Terraform removes i-a at 0. By 20 it is back and healthy, and the alert has gone."""
    story = Story("i-a", "i-b", *others)
    story.drop("i-a", at=0)
    story.repair(at=15)
    story.echo("i-a", at=15)
    story.alert(at=20)
    story.check(at=20)
    return story


def test_a_group_in_sync_has_no_incident_whatever_is_heard():
    story = Story("i-a", "i-b", manifest=[entry("i-a")])
    story.remove("i-b", by=TERRAFORM, at=0)
    story.check(at=1)

    assert story.incident is None


def test_a_gap_opens_an_incident_that_names_its_owners_and_callers():
    manifest = [entry("i-a", owner="web team"), entry("i-b", owner="api team"), entry("i-b")]
    story = Story("i-a", "i-b", manifest=manifest)
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)

    assert re.fullmatch("20270115-080001-[0-9a-f]{6}", story.incident.id)
    assert story.incident.owners == ("api team", "web team")
    assert story.incident.callers == (TERRAFORM,)


def test_the_timeline_tells_each_step_of_a_repair_once():
    story = Story("i-a", "i-b")
    story.drop("i-a", at=0)
    story.check(at=8)
    story.repair(at=15, health="initial")
    story.alert(at=16)
    story.appear("i-a")
    story.check(at=45)
    story.check(at=60)

    assert story.timeline == [
        (0, "removed", "i-a:80"),
        (0, "noticed", "i-a:80"),
        (15, "restored", "i-a:80"),
        (16, "alerted"),
        (45, "healthy", "i-a:80"),
    ]


def test_a_late_event_takes_its_place_at_the_start_of_the_timeline():
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.check(at=3)
    story.hear(call("remove", "i-a", by=TERRAFORM, at=0))
    story.check(at=10)

    assert story.timeline == [(0, "removed", "i-a:80"), (3, "noticed", "i-a:80")]


def test_a_gap_that_closes_during_its_wait_is_in_the_history_and_is_not_alerted():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)
    assert story.alert(at=1) is None
    story.add("i-a", by=TERRAFORM, at=9)

    assert story.alert(at=10) is None
    assert story.timeline[-1] == (10, "returned", "i-a:80")
    assert story.incident.summary == "ended by itself"


@pytest.mark.parametrize(
    ("name", "last"), [("i-a", (30, "released", "i-a:80")), ("i-b", (1, "noticed", "i-a:80"))]
)
def test_a_release_is_in_the_timeline_if_it_ended_a_hold(name, last):
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.check(at=1)
    story.release(name, at=30)

    assert story.timeline[-1] == last


def test_an_incident_closes_five_minutes_after_its_last_activity():
    story = repaired()
    opened = story.incident.id
    story.check(at=319)
    assert (story.incident.id, story.record.unfiled) == (opened, ())

    story.check(at=320)
    assert story.incident is None
    assert [(each.id, relative(each.closed_at)) for each in story.record.unfiled] == [(opened, 320)]


@pytest.mark.parametrize(
    ("health", "echoed"), [("initial", True), ("healthy", False)], ids=["unhealthy", "no event"]
)
def test_an_incident_stays_open_until_its_repair_is_proved(health, echoed):
    story = Story("i-a", "i-b")
    story.drop("i-a", at=0)
    story.repair(at=15, health=health)
    if echoed:
        story.echo("i-a", at=15)
    story.alert(at=20)
    story.check(at=400)
    story.check(at=800)

    assert story.incident
    assert story.record.unfiled == ()


def test_an_incident_stays_open_while_its_alert_is_unsent():
    story = Story("i-a", "i-b", mode="observe")
    story.drop("i-a", at=0)
    story.check(at=20)
    story.check(at=HOUR)

    assert (story.untold, story.record.unfiled) == ({"not_restored"}, ())


def test_an_incident_stays_open_through_an_outage():
    story = Story("i-a")
    story.remove("i-a", by=PERSON, at=0)
    story.alert(at=1)
    story.check(at=2)
    story.check(at=DAY)

    assert story.record.outage
    assert story.record.unfiled == ()


def test_a_link_that_stays_stuck_does_not_open_an_incident_at_every_sweep():
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.instance_states["i-a"] = "stopped"

    alerts = [story.alert(at=at) for at in range(0, HOUR, 300)]

    assert [bool(alert) for alert in alerts] == [True] + [False] * 11
    assert (story.incident, len(story.record.unfiled)) == (None, 1)


@pytest.mark.parametrize(
    ("by", "at", "same"),
    [
        pytest.param(TERRAFORM, 60, True, id="the rest of the same apply"),
        pytest.param(TERRAFORM, 320, False, id="after a pause"),
        pytest.param(OTHER_PIPELINE, 60, False, id="another caller"),
    ],
)
def test_whether_a_new_gap_belongs_to_the_open_incident(by, at, same):
    story = repaired("i-c")
    first = story.incident.id
    story.remove("i-b", by=by, at=at)
    story.check(at=at)

    assert (story.incident.id == first) is same
    assert [each.id for each in story.record.unfiled] == ([] if same else [first])


def test_another_callers_gap_joins_an_incident_that_has_told_nobody_yet():
    story = Story("i-a", "i-b", "i-c")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.remove("i-b", by=OTHER_PIPELINE, at=2)
    story.check(at=3)

    assert story.incident.callers == (TERRAFORM, OTHER_PIPELINE)


def test_a_stuck_link_does_not_draw_a_later_apply_into_its_incident():
    story = Story("i-a", "i-b", "i-c")
    story.drop("i-a", at=0)
    story.repair(at=15, lost=True)
    story.alert(at=20)
    story.hold("i-a", until=DAY)
    story.check(at=21)
    story.remove("i-b", by=TERRAFORM, at=600)
    story.check(at=601)

    assert len(story.record.unfiled) == 1
    assert story.timeline == [(600, "removed", "i-b:80"), (601, "noticed", "i-b:80")]


@pytest.mark.parametrize(
    ("others", "summary"), [(["i-d"], "1 held, 2 restored"), ([], "outage, 1 held, 2 restored")]
)
def test_a_summary_counts_each_outcome_and_remembers_an_outage(others, summary):
    story = Story("i-a", "i-b", "i-c", *others)
    story.drop("i-a", "i-b", at=0)
    story.remove("i-c", by=PERSON, at=0)
    story.repair(at=15)

    assert story.incident.summary == summary


def test_a_summary_says_what_observing_would_have_restored():
    story = Story("i-a", "i-b", "i-c", mode="observe")
    story.remove("i-a", "i-b", by=TERRAFORM, at=0)
    story.check(at=15)

    assert story.incident.summary == "would restore 2"


@pytest.mark.parametrize(("health", "outage"), [("initial", True), ("healthy", False)])
def test_an_outage_lasts_until_what_was_restored_is_healthy(health, outage):
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.repair(at=1, health=health)
    story.appear("i-a", health="unhealthy")
    story.check(at=10)

    assert story.record.outage is outage


def test_a_gap_that_turns_out_to_be_held_is_noticed_again():
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.check(at=1)
    story.hear(call("remove", "i-a", by=PERSON, at=0))
    story.check(at=20)

    assert [(relative(m.at), m.note) for m in story.incident.timeline if m.step == "noticed"] == [
        (1, "no_removal_on_record"),
        (20, "deliberate_removal"),
    ]


def test_an_incident_keeps_its_owners_when_the_manifest_is_withdrawn():
    story = Story("i-a", "i-b", owner="web team")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.publish()
    story.check(at=2)

    assert story.incident.owners == ("web team",)


@pytest.mark.parametrize(("at", "closed"), [(44, 0), (45, 1)])
def test_another_callers_gap_does_not_close_an_incident_with_a_write_in_flight(at, closed):
    story = Story("i-a", "i-b", "i-c", "i-d")
    story.drop("i-a", at=0)
    story.repair(at=15)
    story.alert(at=15)
    story.drop("i-b", at=25)
    story.claim(at=40)
    story.remove("i-c", by=OTHER_PIPELINE, at=41)
    story.check(at=at)

    assert len(story.record.unfiled) == closed


def test_another_callers_gap_does_not_close_an_incident_that_still_owes_an_alert():
    story = repaired("i-c")
    story.setup["takes_back"] = False
    story.hear(call("remove", "i-a", by=PERSON, at=5))
    story.check(at=30)
    story.remove("i-b", by=OTHER_PIPELINE, at=31)
    story.check(at=32)

    assert (story.untold, story.record.unfiled) == ({"undo"}, ())
