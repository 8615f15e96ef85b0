"""An ASG that no manifest lists may be the successor of one that left."""

import pytest

from retether.core.model.desired import Selector
from tests.core.support import DAY, HOUR, OTHER_PIPELINE, TERRAFORM, Story, call, entry

CUTOVER, ACCIDENT = {"blue": "superseded"}, {"blue": "restorable"}


def green_beside_blue(*manifest):
    """The manifest lists blue. Another pipeline attaches green at 0."""
    story = Story(asgs={"blue": ["i-a"]}, manifest=manifest)
    story.launch("green", "i-b")
    story.add("green", by=OTHER_PIPELINE, at=0)
    return story


def after_blue_leaves(story, at):
    story.drop("blue", at=at)
    return story.check(at=at + 20).reasons


@pytest.mark.parametrize("blue_leaves_at", [-5, 0, 5, 30 * DAY])
def test_an_unlisted_asg_attached_after_the_last_edit_is_a_successor(blue_leaves_at):
    assert after_blue_leaves(green_beside_blue(), at=blue_leaves_at) == CUTOVER


def test_a_successor_counts_though_its_event_never_came():
    story = Story(asgs={"blue": ["i-a"]})
    story.launch("green", "i-b")
    story.appear("green")

    assert after_blue_leaves(story, at=10) == CUTOVER


def test_an_asg_that_a_manifest_lists_is_no_successor():
    story = green_beside_blue(entry("blue"), entry(Selector(name_prefix="gr"), source="b.yaml"))

    assert after_blue_leaves(story, at=10) == ACCIDENT


def test_a_successor_that_is_on_its_way_out_supersedes_nothing():
    story = green_beside_blue()
    story.drain("green")

    assert after_blue_leaves(story, at=10) == ACCIDENT


def test_a_successor_does_not_stand_in_for_a_listed_target():
    story = green_beside_blue(entry("blue", "i-c"))
    story.drop("i-c", at=10)

    assert story.check(at=30).reasons == {"i-c:80": "restorable"}


@pytest.mark.parametrize(
    ("edit", "reasons"),
    [
        pytest.param(entry("blue", settle=10, at=100), ACCIDENT, id="edited while both served"),
        pytest.param(entry("blue", settle=10, at=0), ACCIDENT, id="edited as green came"),
        pytest.param(entry("blue", settle=10, at=-1), CUTOVER, id="edited before green came"),
        pytest.param(entry("blue", at=100), CUTOVER, id="only saved again"),
        pytest.param(entry("blue", owner="ana", at=100), CUTOVER, id="only a new owner"),
    ],
)
def test_an_edit_shows_that_the_author_knows_of_the_unlisted_asg(edit, reasons):
    story = green_beside_blue()
    story.publish(edit)
    story.check(at=101)

    assert after_blue_leaves(story, at=200) == reasons


@pytest.mark.parametrize(
    ("edited_at", "reasons"),
    [
        pytest.param(99, ACCIDENT, id="before blue left"),
        pytest.param(100, CUTOVER, id="in the second that blue left"),
        pytest.param(110, CUTOVER, id="after blue left"),
        pytest.param(0, CUTOVER, id="in the second that green came"),
    ],
)
def test_switching_to_enforce_does_not_undo_a_cutover(edited_at, reasons):
    story = green_beside_blue(entry("blue", mode="observe"))
    story.publish(entry("blue", at=edited_at))

    assert after_blue_leaves(story, at=100) == reasons


def test_an_edit_does_not_count_while_nobody_knows_when_the_listed_asg_left():
    story = green_beside_blue()
    story.vanish("blue")
    story.publish(entry("blue", settle=10, at=100))

    assert story.check(at=101).reasons == CUTOVER


@pytest.mark.parametrize(
    ("theirs", "edited", "reasons"),
    [
        pytest.param("blue", {}, CUTOVER, id="the other file is unchanged"),
        pytest.param("blue", {"settle": 10, "at": 100}, ACCIDENT, id="both are edited"),
        pytest.param("i-a", {}, ACCIDENT, id="the other file lists no ASGs"),
    ],
)
def test_every_file_that_lists_asgs_must_know_of_the_unlisted_one(theirs, edited, reasons):
    story = green_beside_blue(entry("blue"), entry(theirs, source="b.yaml"))
    story.publish(entry("blue", settle=10, at=100), entry(theirs, source="b.yaml", **edited))
    story.check(at=101)

    assert after_blue_leaves(story, at=200)["blue"] == reasons["blue"]


def test_mending_a_broken_file_is_not_an_edit():
    theirs = entry("i-b", source="b.yaml")
    story = green_beside_blue(entry("blue"), theirs)
    story.publish(theirs)
    story.check(at=50)
    story.publish(entry("blue", at=100), theirs)
    story.check(at=101)

    assert after_blue_leaves(story, at=200) == CUTOVER


def test_reordering_a_file_is_not_an_edit():
    story = green_beside_blue(entry("blue", "i-a", "i-b"))
    story.publish(entry("blue", "i-b", "i-a", at=100))
    story.check(at=101)

    assert after_blue_leaves(story, at=200)["blue"] == "superseded"


@pytest.mark.parametrize(("first_check", "reasons"), [(360, ACCIDENT), (361, CUTOVER)])
def test_a_first_look_soon_after_publishing_stands_for_what_the_author_saw(first_check, reasons):
    both = {"blue": ["i-a"], "green": ["i-b"]}
    story = Story(asgs=both, manifest=[entry("blue", at=0)], first_check=False)
    story.check(at=first_check)

    assert after_blue_leaves(story, at=HOUR) == reasons


def test_an_asg_seen_attached_before_an_edit_is_known_without_any_event():
    story = Story(asgs={"blue": ["i-a"], "green": ["i-b"]}, manifest=[entry("blue")])
    story.publish(entry("blue", settle=10, at=0))

    assert after_blue_leaves(story, at=HOUR) == ACCIDENT


@pytest.mark.parametrize("noticed_by", ["a read", "its event"])
def test_a_known_asg_that_leaves_and_comes_back_is_a_successor(noticed_by):
    story = green_beside_blue()
    story.publish(entry("blue", settle=10, at=100))
    story.check(at=101)
    if noticed_by == "a read":
        story.vanish("green")
        story.check(at=150)
        story.appear("green")
    else:
        story.hear(call("add", "green", by=TERRAFORM, at=150))

    assert after_blue_leaves(story, at=200) == CUTOVER


def test_an_unlisted_asg_first_seen_after_the_listed_one_left_is_a_successor():
    both = {"blue": ["i-a"], "green": ["i-b"]}
    story = Story(asgs=both, manifest=[entry("blue", at=0)], first_check=False)

    assert after_blue_leaves(story, at=10) == CUTOVER
