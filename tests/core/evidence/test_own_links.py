"""A link is retether's own from its write until someone else adds it, or it goes."""

import pytest

from retether.core.evidence.removals import Histories
from retether.core.evidence.writes import is_still_ours, links_in_our_care
from tests.core.support import (
    AUTO_SCALING,
    DENIED,
    HOUR,
    PERSON,
    TERRAFORM,
    TIMED_OUT,
    WEB_ARN,
    Story,
    call,
    link,
    relative,
    settings,
)


def repaired(name="i-a", **how):
    """Terraform removes the link at 0, and retether writes it at 10."""
    story = Story(asgs={name: ["i-a"]}) if name == "blue" else Story(name)
    story.drop(name, at=0)
    story.repair(at=10, **how)
    return story


def is_ours(story, name="i-a"):
    return is_still_ours(Histories(story.record)[link(name)])


def gone_at(story, name="i-a", *, at):
    story.check(at)
    return relative(story.state(name).ours.gone_at)


def test_a_write_records_what_taking_it_back_would_need():
    story = repaired()

    ours = story.state("i-a").ours
    assert (relative(ours.at), relative(ours.seen_before)) == (10, -HOUR)
    assert (ours.identifier, ours.source, ours.settings) == (WEB_ARN, "web.yaml", settings())
    assert (ours.incident, ours.by_attach, is_ours(story)) == (story.incident.id, False, True)


def test_a_link_that_retether_never_wrote_is_not_its_own():
    assert not is_ours(Story("i-a"))


def test_the_event_of_its_own_write_leaves_the_link_retethers():
    story = repaired()
    story.echo("i-a", at=11)
    story.check(at=12)

    assert is_ours(story)


def test_a_link_that_someone_adds_after_the_repair_is_given_up():
    story = repaired()
    story.add("i-a", by=TERRAFORM, at=11)
    story.check(at=12)

    assert story.state("i-a").ours is None


@pytest.mark.parametrize(("at", "ours"), [(8, True), (9, False), (10, False)])
def test_an_add_between_retethers_read_and_its_write_makes_the_link_theirs(at, ours):
    story = repaired()
    story.add("i-a", by=TERRAFORM, at=at)

    assert is_ours(story) is ours


def test_an_add_that_was_removed_again_before_the_write_does_not():
    story = repaired()
    story.hear(*(call(action, "i-a", by=TERRAFORM, at=9) for action in ("add", "remove")))

    assert is_ours(story)


@pytest.mark.parametrize(("echoed_at", "ours"), [(10, False), (12, True), (611, False)])
def test_a_link_that_was_removed_after_the_write_landed_is_no_longer_retethers(echoed_at, ours):
    story = repaired()
    story.echo("i-a", at=echoed_at)
    story.hear(call("remove", "i-a", by=PERSON, at=12))

    assert is_ours(story) is ours


@pytest.mark.parametrize(("error", "ours"), [(DENIED, False), (TIMED_OUT, True)], ids=str)
def test_a_write_that_was_refused_is_not_retethers_link_but_one_that_timed_out_may_be(error, ours):
    assert is_ours(repaired(error=error)) is ours


@pytest.mark.parametrize(("at", "gone"), [(40, None), (41, 41)])
def test_a_link_has_gone_once_a_read_that_cannot_be_stale_lacks_it(at, gone):
    assert gone_at(repaired(lost=True), at=at) == gone


def test_the_first_read_that_lacked_it_is_when_it_went():
    story = repaired(lost=True)
    story.check(at=41)

    assert gone_at(story, at=50) == 41


@pytest.mark.parametrize(("removed_at", "gone"), [(9, None), (10, 12)])
def test_a_link_has_gone_at_once_if_a_removal_followed_the_write(removed_at, gone):
    story = repaired()
    story.remove("i-a", by=TERRAFORM, at=removed_at)

    assert gone_at(story, at=12) == gone


def test_the_removal_that_a_write_answers_did_not_follow_it():
    story = Story("i-a")
    story.drop("i-a", at=0)
    story.repair(at=0.5, lost=True)

    assert gone_at(story, at=1) is None


def test_a_read_from_before_the_write_says_nothing_of_it():
    story = repaired()
    story.remove("i-a", by=TERRAFORM, at=11)

    assert gone_at(story, at=9) is None


@pytest.mark.parametrize(("at", "given_up"), [(130, False), (131, True)])
@pytest.mark.parametrize("left", ["in a read", "by an event"])
def test_a_link_that_left_and_is_back_with_no_write_is_someone_elses(left, at, given_up):
    story = repaired()
    if left == "in a read":
        story.vanish("i-a")
        story.check(at=100)
        story.appear("i-a")
    else:
        story.hear(call("remove", "i-a", by=TERRAFORM, at=100))
    story.check(at)

    assert (story.state("i-a").ours is None) is given_up


def test_a_removal_that_the_write_landed_after_does_not_show_that_the_link_left():
    story = repaired()
    story.hear(call("remove", "i-a", by=PERSON, at=11))
    story.echo("i-a", at=11)
    story.check(at=100)

    assert is_ours(story)


def test_a_second_repair_keeps_when_the_link_was_last_seen_before_the_first():
    story = repaired()
    story.drop("i-a", at=100)
    story.repair(at=101)

    assert relative(story.state("i-a").ours.seen_before) == -HOUR


def test_an_attach_makes_the_members_retethers_too_but_only_the_asg_is_in_its_care():
    story = repaired("blue")

    assert (is_ours(story), story.state("i-a").ours.by_attach) == (True, True)
    assert links_in_our_care(story.record) == [link("blue")]


def test_a_link_that_has_gone_is_not_in_retethers_care():
    assert links_in_our_care(repaired(error=DENIED).record) == []


def test_registering_one_member_claims_no_other():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.drop("i-a", at=0)
    story.repair(at=15)

    assert not is_ours(story, "i-b")


def test_a_member_that_still_showed_at_the_attach_was_last_seen_with_its_group():
    story = Story(asgs={"blue": ["i-a"]})
    story.hear(call("remove", "blue", by=TERRAFORM, at=0))
    story.drain("blue")
    story.claim(at=1)

    assert relative(story.state("i-a").ours.seen_before) == 1


def test_a_member_that_was_missing_at_the_attach_keeps_when_it_was_last_seen():
    assert relative(repaired("blue").state("i-a").ours.seen_before) == -HOUR


@pytest.mark.parametrize(("at", "ours"), [(9, False), (10, True), (610, True), (611, False)])
def test_auto_scalings_registration_follows_from_the_attach_for_ten_minutes(at, ours):
    story = repaired("blue")
    story.add("i-a", by=AUTO_SCALING, at=at)

    assert is_ours(story) is ours


def test_a_member_remembers_the_first_and_the_last_attach():
    story = repaired("blue")
    story.drop("blue", at=100)
    story.repair(at=101)

    assert [*map(relative, story.state("i-a").ours.attaches)] == [10, 101]


def test_a_member_that_is_then_registered_directly_remembers_the_attach():
    story = repaired("blue", lost=True)
    story.appear("blue")
    story.drop("i-a", at=100)
    story.repair(at=101)

    ours = story.state("i-a").ours
    assert ([*map(relative, ours.attaches)], ours.by_attach) == ([10, 10], False)


@pytest.mark.parametrize(("at", "gone"), [(610, None), (611, 611)])
def test_a_member_has_ten_minutes_to_follow_its_asg(at, gone):
    story = repaired("blue")
    story.vanish("i-a")

    assert gone_at(story, at=at) == gone


def test_a_member_goes_when_its_asg_does():
    story = repaired("blue")
    story.remove("blue", by=TERRAFORM, at=20)

    assert gone_at(story, at=21) == 21


@pytest.mark.parametrize("why", ["its ASG is someone else's", "it has left its ASG"])
def test_a_missing_member_is_not_waited_for_once_the_attach_is_not_retethers(why):
    story = repaired("blue")
    if why == "it has left its ASG":
        story.launch("blue")
    else:
        story.add("blue", by=TERRAFORM, at=20)
    story.vanish("i-a")

    assert gone_at(story, at=21) == 21


def test_an_attachment_has_gone_once_its_asg_no_longer_lists_the_deleted_group():
    story = repaired("blue")
    story.delete_group()
    assert gone_at(story, "blue", at=100) is None

    story.alter("blue", sources=frozenset())
    assert gone_at(story, "blue", at=200) == 200


@pytest.mark.parametrize(("shows_at", "taken_back"), [(15, True), (45, False)])
def test_a_read_between_the_claim_and_the_write_does_not_lose_a_pull(shows_at, taken_back):
    story = Story("i-a")
    story.drop("i-a", at=0)
    story.claim(at=10)
    story.remove("i-a", by=PERSON, at=10)
    story.check(at=10.5)
    story.appear("i-a")

    assert bool(story.check(at=shows_at).mistakes) is taken_back
