"""What counts as evidence that a gap is an accident."""

import pytest

from retether.core.evidence.proof import Evidence, evidence_on_record, time_of_loss, was_in_place
from retether.core.model.gaps import find_gaps, with_members
from tests.core.support import (
    DAY,
    HOUR,
    PERSON,
    SCRIPT,
    START,
    TERRAFORM,
    Story,
    call,
    entry,
    link,
    relative,
)


def gap_and_past(story, name, at):
    seen = story.check(at).assessment
    return with_members(find_gaps(story.entries, seen.live))[link(name)], seen.histories


def evidence(story, name="i-a", at=1):
    return evidence_on_record(*gap_and_past(story, name, at))


def loss(story, name="i-a", at=1):
    span = time_of_loss(*gap_and_past(story, name, at), story.read(at).at)
    return relative(span.since), relative(span.until)


@pytest.mark.parametrize(("by", "restore"), [(TERRAFORM, []), (SCRIPT, ["role/script"])], ids=str)
def test_a_removal_by_a_tool_that_churns_is_evidence(by, restore):
    story = Story("i-a", restore=restore)
    story.remove("i-a", by=by, at=0)

    assert evidence(story) is Evidence.CHURN


def test_time_alone_is_no_evidence():
    story = Story("i-a")
    story.vanish("i-a")
    story.check(at=0)

    assert evidence(story, at=30 * DAY) is None


def test_evidence_outlasts_a_write_that_aws_lost():
    story = Story("i-a")
    story.drop("i-a", at=0)
    story.repair(at=1, lost=True)

    assert evidence(story, at=DAY) is Evidence.CHURN


def test_evidence_ends_when_a_read_shows_the_link_back():
    story = Story("i-a")
    story.drop("i-a", at=0)
    story.repair(at=1)
    story.vanish("i-a")

    assert evidence(story, at=2) is None


def test_the_release_of_a_deliberate_removal_is_evidence():
    story = Story("i-a")
    story.remove("i-a", by=PERSON, at=0)
    story.release("i-a", at=1)

    assert evidence(story) is Evidence.RELEASE


def held_and_missing(name):
    story = Story("i-a", "i-b")
    story.hold(name, until=HOUR)
    story.vanish("i-a")
    story.check(at=0)
    return story


@pytest.mark.parametrize("name", [None, "i-a", "i-a:80"])
def test_the_release_of_an_operators_hold_on_a_gap_is_evidence(name):
    story = held_and_missing(name)
    story.release(name, at=1)

    assert evidence(story) is Evidence.RELEASE


def test_the_release_of_a_hold_on_another_link_is_no_evidence():
    story = held_and_missing("i-b")
    story.release(at=1)

    assert evidence(story) is None


@pytest.mark.parametrize("released", [False, True])
def test_a_hold_that_ran_out_is_no_evidence(released):
    story = held_and_missing("i-a")
    if released:
        story.release("i-a", at=HOUR)

    assert evidence(story, at=HOUR) is None


def test_a_release_is_no_evidence_for_the_next_gap():
    story = held_and_missing("i-a")
    story.release("i-a", at=1)
    story.repair(at=60)
    story.vanish("i-a")

    assert evidence(story, at=70) is None


def listed_member():
    """The instance is a listed target, on two ports, and a member of blue."""
    story = Story("i-a", "i-a:81", asgs={"blue": ["i-a"]})
    story.check(at=-10)
    return story


def test_terraforms_detach_of_an_asg_is_evidence_for_its_instances():
    story = listed_member()
    story.remove("blue", by=TERRAFORM, at=0)

    assert evidence(story) is Evidence.CHURN


def test_a_detach_is_no_evidence_for_another_port():
    story = listed_member()
    story.remove("blue", by=TERRAFORM, at=0)
    story.vanish("i-a:81")

    assert evidence(story, "i-a:81") is None


def test_an_ended_detach_is_no_evidence_for_the_asg_itself():
    story = listed_member()
    story.remove("blue", by=TERRAFORM, at=0)
    story.add("blue", by=TERRAFORM, at=1)
    story.vanish("blue")

    assert evidence(story, "blue", at=2) is None


@pytest.mark.parametrize(("at", "found"), [(-39, Evidence.CHURN), (-40, None)])
def test_a_detach_is_no_evidence_for_an_instance_that_was_seen_since(at, found):
    story = listed_member()
    story.remove("blue", by=TERRAFORM, at=at)

    assert evidence(story) is found


@pytest.mark.parametrize(("at", "found"), [(1, Evidence.CHURN), (2, None)])
def test_a_detach_is_no_evidence_for_an_instance_that_was_missing_before_it(at, found):
    story = listed_member()
    story.vanish("i-a")
    story.check(at=1)
    story.remove("blue", by=TERRAFORM, at=at)

    assert evidence(story, at=3) is found


def test_a_detach_is_no_evidence_once_the_instance_has_returned():
    story = listed_member()
    story.drop("blue", at=0)
    story.appear("blue")
    story.check(at=2)
    story.vanish("i-a")

    assert evidence(story, at=3) is None


def test_only_the_last_detach_counts_for_an_instance():
    story = listed_member()
    story.remove("blue", by=TERRAFORM, at=-5)
    story.add("blue", by=TERRAFORM, at=-3)
    story.remove("blue", by=PERSON, at=0)

    assert evidence(story) is None


def test_a_detach_that_is_held_is_no_evidence_though_its_caller_now_churns():
    story = listed_member()
    story.remove("blue", by=SCRIPT, at=0)
    story.check(at=0)
    story.publish(entry("i-a", "blue", restore=["role/script"]))

    assert evidence(story) is None


def test_a_deliberate_detach_that_has_ended_is_no_evidence():
    story = listed_member()
    story.remove("blue", by=PERSON, at=-5)
    story.add("blue", by=PERSON, at=0)
    story.vanish("i-a")

    assert evidence(story) is None


def test_a_released_detach_is_evidence_for_its_instances():
    story = listed_member()
    story.remove("blue", by=PERSON, at=0)
    story.release("blue", at=1)

    assert evidence(story) is Evidence.RELEASE


@pytest.mark.parametrize(("at", "was"), [(90 * DAY - 1, True), (90 * DAY, False)])
def test_a_link_counts_as_having_been_in_place_as_far_back_as_the_history_goes(at, was):
    story = Story("i-a")
    story.check(at=0)
    story.vanish("i-a")

    assert was_in_place(*gap_and_past(story, "i-a", at), story.read(at).at) is was


def unseen_member():
    story = Story(asgs={"blue": ["i-a", "i-b"]}, first_check=False)
    story.vanish("i-a")
    return story


def test_a_member_of_an_attached_asg_need_not_have_been_seen():
    assert was_in_place(*gap_and_past(unseen_member(), "i-a", 0), START)


def test_a_link_was_lost_between_two_reads_either_of_which_may_be_stale():
    story = Story("i-a")
    story.vanish("i-a")
    story.check(at=0)

    assert loss(story, at=500) == (-HOUR - 30, 30)


def test_an_unseen_member_may_have_been_pulled_as_far_back_as_the_history_goes():
    assert loss(unseen_member(), at=0) == (-90 * DAY, 30)


def test_an_unseen_member_was_not_pulled_before_its_asg_was_first_attached():
    story = unseen_member()
    story.hear(*(call("add", "blue", by=TERRAFORM, at=at) for at in (-500, -100)))

    assert loss(story, at=0) == (-500, 30)


@pytest.mark.parametrize("name", ["i-a", "blue"])
@pytest.mark.parametrize(("listed_at", "since"), [(-100, -100), (5, 0)])
def test_any_other_unseen_link_was_lost_since_it_was_listed(name, listed_at, since):
    story = Story(manifest=[entry(name, at=listed_at)], first_check=False)
    story.launch("blue")

    assert loss(story, name, at=0) == (since, 30)


@pytest.mark.parametrize(("member", "found"), [(False, None), (True, Evidence.RELEASE)])
def test_ending_an_operators_hold_adds_no_link_that_was_never_in_place(member, found):
    story = unseen_member() if member else Story(manifest=[entry("i-a")])
    story.hold(until=HOUR)
    story.check(at=0)
    story.release(at=1)

    assert evidence(story) is found
