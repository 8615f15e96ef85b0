"""A write is claimed before it is made, and then confirmed, lost or refused."""

from itertools import pairwise

import pytest

from retether.core.evidence.writes import record_errors
from retether.core.model.links import Link
from retether.core.schedule import confirm_by
from retether.core.situation import Purpose
from tests.core.support import (
    DENIED,
    PERSON,
    START,
    TERRAFORM,
    THROTTLED,
    TIMED_OUT,
    WEB_ARN,
    Story,
    call,
    relative,
)


@pytest.fixture
def story():
    """Terraform has removed the group's only target, so no wait applies."""
    story = Story("i-a")
    story.remove("i-a", by=TERRAFORM, at=0)
    return story


def repairs(story):
    return [(each.subject, each.writes, each.restored) for each in story.incident.repairs]


def test_a_claim_records_what_undo_needs_before_anything_is_written(story):
    story.claim(at=1)

    [repair] = story.incident.repairs
    assert (repair.link, repair.identifier, relative(repair.at)) == (Link("i-a"), WEB_ARN, 1)
    assert repairs(story) == [("i-a:80", 1, False)]


def test_a_second_worker_does_not_repeat_a_claimed_write(story):
    story.claim(at=1)

    assert story.check(at=2).decisions == {"i-a:80": ("confirming", 6)}


def test_a_write_counts_as_restored_once_a_read_shows_it(story):
    assert story.repair(at=1).reasons == {}
    assert repairs(story) == [("i-a:80", 1, True)]


def test_a_write_that_aws_lost_is_tried_again_after_four_settle_times(story):
    story.repair(at=1, lost=True)

    assert story.check(at=5.9).reasons == {"i-a:80": "confirming"}
    assert story.check(at=6).decisions == {"i-a:80": ("write_lost", 61)}
    story.repair(at=61)
    assert repairs(story) == [("i-a:80", 2, True)]


def test_a_pull_just_after_a_write_is_not_taken_for_a_lost_write(story):
    story.repair(at=1, lost=True)
    story.remove("i-a", by=PERSON, at=2)

    assert story.check(at=61).reasons == {"i-a:80": "deliberate_removal"}


def test_a_new_removal_shows_that_the_write_worked_though_no_read_saw_it(story):
    story.claim(at=1)
    story.remove("i-a", by=TERRAFORM, at=2)

    assert story.check(at=3).reasons == {"i-a:80": "restorable"}
    assert repairs(story) == [("i-a:80", 1, True)]


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        pytest.param(DENIED, [1, 11, 31, 71, 131, 191], id="denied"),
        pytest.param(THROTTLED, [1, 3, 7, 15, 31, 63, 123, 183], id="throttled"),
        pytest.param(TIMED_OUT, [1, 3, 7, 15, 31, 63, 123, 183], id="timed out"),
    ],
)
def test_a_failed_write_is_retried_at_doubling_pauses_of_at_most_a_minute(story, error, attempts):
    for at, next_at in pairwise(attempts):
        assert story.repair(at=at, error=error).decisions == {"i-a:80": ("aws_refused", next_at)}
        assert story.check(at=next_at - 0.5).reasons == {"i-a:80": "aws_refused"}


def test_a_refusal_gives_the_error_from_aws(story):
    detail = story.repair(at=1, error=DENIED).details["i-a:80"]

    assert detail.startswith("RegisterTargets failed with AccessDenied: Not allowed. The worker")


def test_the_pauses_start_over_with_the_next_gap(story):
    story.repair(at=1, error=DENIED)
    story.repair(at=11)
    story.remove("i-a", by=TERRAFORM, at=100)

    assert story.repair(at=101, error=DENIED).decisions == {"i-a:80": ("aws_refused", 111)}


@pytest.mark.parametrize(
    ("error", "recorded"),
    [(DENIED, []), (TIMED_OUT, [("i-a:80", 1, True)])],
    ids=["a refused write did nothing", "a write that timed out may have worked"],
)
def test_whether_a_link_that_shows_after_an_error_is_retethers_own(story, error, recorded):
    story.repair(at=1, error=error)
    story.appear("i-a")
    story.check(at=2)

    assert repairs(story) == recorded


def test_a_refusal_takes_back_only_its_own_links_claim():
    story = Story("i-a", "i-b")
    story.remove("i-a", "i-b", by=TERRAFORM, at=0)
    story.claim(at=1)
    story.record = record_errors(story.record, {Link("i-a"): DENIED}, START + 1)

    assert story.check(at=2).reasons == {"i-a:80": "aws_refused", "i-b:80": "confirming"}
    assert repairs(story) == [("i-b:80", 1, False)]


def test_a_late_error_does_not_take_back_a_later_claim(story):
    story.claim(at=1)
    story.claim(at=61)

    assert record_errors(story.record, {Link("i-a"): DENIED}, START + 1) == story.record


def test_a_late_error_does_not_take_back_a_write_that_a_read_has_shown(story):
    story.repair(at=1)

    assert record_errors(story.record, {Link("i-a"): DENIED}, START + 1) == story.record


def test_an_attach_spends_the_removals_of_its_members():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.remove("i-a", by=TERRAFORM, at=0)
    story.remove("blue", by=TERRAFORM, at=0)
    story.claim(at=1)
    story.appear("blue")
    story.vanish("i-a")

    assert story.check(at=2).reasons == {"i-a:80": "no_removal_on_record"}


def test_a_person_who_asks_for_the_repair_is_told_when_it_did_not_show(story):
    seen = story.repair(at=1, purpose=Purpose.REPAIR_NOW, lost=True)
    assert relative(confirm_by(seen.assessment.rulings)) == 6

    seen = story.check(at=100, purpose=Purpose.REPAIR_NOW, just_written=frozenset({Link("i-a")}))
    assert (seen.reasons, confirm_by(seen.assessment.rulings)) == ({"i-a:80": "write_lost"}, None)


def test_a_person_who_asks_for_the_repair_need_not_wait_for_the_next_retry(story):
    story.repair(at=1, error=DENIED)

    seen = story.repair(at=2, purpose=Purpose.REPAIR_NOW, error=DENIED)

    assert seen.reasons == {"i-a:80": "aws_refused"}


def test_a_lost_write_is_not_repeated_at_once_for_a_removal_in_its_own_second(story):
    story.repair(at=0.5, lost=True)

    assert story.check(at=6).reasons == {"i-a:80": "write_lost"}


def test_a_wait_is_not_a_write_to_confirm():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)

    assert confirm_by(story.check(at=1).assessment.rulings) is None


def test_a_second_error_for_a_claim_that_was_withdrawn_changes_nothing(story):
    story.repair(at=1, error=DENIED)
    errors = {Link("i-a"): DENIED, Link("i-unknown"): DENIED}

    assert record_errors(story.record, errors, START + 1) == story.record


def test_a_refusal_is_recorded_though_someone_has_added_the_link_meanwhile(story):
    story.claim(at=1)
    story.hear(call("add", "i-a", by=PERSON, at=2))
    story.check(at=2)
    story.record = record_errors(story.record, {Link("i-a"): DENIED}, START + 1)

    assert story.state("i-a").refusal


def test_a_repair_that_began_in_an_outage_stays_one_when_it_is_tried_again(story):
    story.repair(at=1, lost=True)
    story.appear("i-z")
    story.repair(at=61)

    assert story.incident.repairs[0].in_outage
