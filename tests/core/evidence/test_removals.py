"""Which removals count, when events come late, twice or out of order, and reads are stale."""

from itertools import permutations

import pytest

from retether.core.model.callers import Caller, Tool
from tests.core.support import (
    CLOUDFORMATION,
    CODEDEPLOY,
    CONSOLE,
    PERSON,
    PULUMI,
    RETETHER,
    SCRIPT,
    TERRAFORM,
    Story,
    call,
)

ACCIDENT, HELD, UNEXPLAINED = "settling", "deliberate_removal", "no_removal_on_record"


@pytest.mark.parametrize(
    ("by", "callers", "reason"),
    [
        (TERRAFORM, {}, ACCIDENT),
        (PULUMI, {}, ACCIDENT),
        (CLOUDFORMATION, {}, ACCIDENT),
        (PERSON, {}, HELD),
        (CONSOLE, {}, HELD),
        (Caller("user/cy", Tool.POWERSHELL), {}, HELD),
        (RETETHER, {}, HELD),
        (CODEDEPLOY, {}, HELD),
        (Caller("role/ecs", Tool.ECS), {}, HELD),
        (SCRIPT, {}, HELD),
        (TERRAFORM, {"leave": ["role/pipe*"]}, HELD),
        (TERRAFORM, {"leave": ["role/Pipe*"]}, ACCIDENT),
        (SCRIPT, {"leave": ["role/script"]}, HELD),
        (SCRIPT, {"restore": ["role/script"]}, ACCIDENT),
        (PERSON, {"restore": ["user/*"]}, ACCIDENT),
        (PERSON, {"restore": ["user/*"], "leave": ["user/ana"]}, HELD),
    ],
    ids=str,
)
def test_who_removed_a_link_decides_whether_it_was_an_accident(by, callers, reason):
    story = Story("i-a", "i-b", **callers)
    story.remove("i-a", by=by, at=0)

    assert story.check(at=1).reasons == {"i-a:80": reason}


@pytest.mark.parametrize("arrival", list(permutations(range(3))), ids=str)
@pytest.mark.parametrize(
    ("first", "last", "decision"),
    [(PERSON, TERRAFORM, (ACCIDENT, 26)), (TERRAFORM, PERSON, (HELD, None))],
    ids=["Terraform last", "a person last"],
)
def test_the_last_removal_counts_in_whatever_order_the_events_come(arrival, first, last, decision):
    story = Story("i-a", "i-b")
    events = [
        call("remove", "i-a", by=first, at=0),
        call("add", "i-a", by=first, at=3),
        call("remove", "i-a", by=last, at=10),
    ]
    story.vanish("i-a")
    for index in arrival * 2:
        story.hear(events[index])
        seen = story.check(at=11)

    assert seen.decisions == {"i-a:80": decision}


def test_terraform_removing_a_link_that_a_person_already_pulled_does_not_end_the_hold():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.remove("i-a", by=TERRAFORM, at=10)

    assert story.check(at=30).reasons == {"i-a:80": HELD}


@pytest.mark.parametrize(
    ("by", "at", "reason"),
    [
        pytest.param(CONSOLE, 1, ACCIDENT, id="someone adds it in a later second"),
        pytest.param(CONSOLE, 0, HELD, id="an add in the same second may have come first"),
        pytest.param(CONSOLE, -1, HELD, id="an earlier add"),
        pytest.param(RETETHER, 1, HELD, id="retether's own write may have been lost"),
    ],
)
def test_which_add_ends_a_hold(by, at, reason):
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.add("i-a", by=by, at=at)
    story.remove("i-a", by=TERRAFORM, at=40)

    assert story.check(at=41).reasons == {"i-a:80": reason}


@pytest.mark.parametrize(("seen_at", "reason"), [(29, HELD), (30, ACCIDENT)])
def test_a_read_ends_a_hold_only_30_seconds_after_the_removal(seen_at, reason):
    story = Story("i-a", "i-b")
    story.hear(call("remove", "i-a", by=PERSON, at=0))
    story.check(at=seen_at)
    story.remove("i-a", by=TERRAFORM, at=40)

    assert story.check(at=41).reasons == {"i-a:80": reason}


@pytest.mark.parametrize(
    ("added_by", "seen_at", "reason"),
    [(PERSON, 3, ACCIDENT), (PERSON, 2, HELD), (CONSOLE, 3, HELD)],
    ids=["put back", "the read may be stale", "two callers"],
)
def test_a_caller_who_removes_and_adds_in_one_second_has_put_it_back(added_by, seen_at, reason):
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.add("i-a", by=added_by, at=0)
    story.check(at=seen_at)
    story.remove("i-a", by=TERRAFORM, at=10)

    assert story.check(at=11).reasons == {"i-a:80": reason}


@pytest.mark.parametrize(("seen_at", "reason"), [(2, ACCIDENT), (3, UNEXPLAINED)])
def test_a_removal_still_explains_the_gap_after_a_read_that_may_be_stale(seen_at, reason):
    story = Story("i-a", "i-b")
    story.hear(call("remove", "i-a", by=TERRAFORM, at=0))
    story.check(at=seen_at)
    story.vanish("i-a")

    assert story.check(at=5).reasons == {"i-a:80": reason}


def test_a_removal_is_spent_once_the_link_has_returned():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.check(at=1)
    story.appear("i-a")
    story.check(at=2)
    story.vanish("i-a")

    assert story.check(at=3).reasons == {"i-a:80": UNEXPLAINED}


def test_a_removal_is_spent_by_the_repair():
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.repair(at=0.5)
    story.vanish("i-a")

    assert story.check(at=2).reasons == {"i-a:80": UNEXPLAINED}


@pytest.mark.parametrize(("removed_at", "reason"), [(0, UNEXPLAINED), (1, "restorable")])
def test_a_late_event_from_before_the_repair_explains_no_later_gap(removed_at, reason):
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    story.repair(at=1.5)
    story.remove("i-a", by=PULUMI, at=removed_at)

    assert story.check(at=2).reasons == {"i-a:80": reason}


@pytest.mark.parametrize(("first_seen", "reason"), [(120, ACCIDENT), (121, UNEXPLAINED)])
def test_a_removal_explains_no_gap_first_seen_over_two_minutes_later(first_seen, reason):
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)

    assert story.check(at=first_seen).reasons == {"i-a:80": reason}


def test_an_event_that_comes_late_explains_a_gap_that_was_seen_in_time():
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.check(at=1)
    story.hear(call("remove", "i-a", by=TERRAFORM, at=0))

    assert story.check(at=20).reasons == {"i-a:80": "restorable"}


@pytest.mark.parametrize(
    ("named", "reason"),
    [("i-a", HELD), ("i-a:80", HELD), ("i-a:81", UNEXPLAINED), ("i-b", UNEXPLAINED)],
)
def test_a_removal_counts_for_its_own_id_and_port(named, reason):
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.hear(call("remove", named, by=PERSON, at=0))

    assert story.check(at=1).reasons == {"i-a:80": reason}
