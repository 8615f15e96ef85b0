"""How holds begin, last and end."""

import pytest

from retether.core.evidence.holds import held_names
from retether.operations.holds import names_in, spelt
from tests.core.support import HOUR, PERSON, START, TERRAFORM, Story, entry


def held(story, at):
    reasons = story.check(at).reasons
    return {s for s in reasons if reasons[s] in ("operator_hold", "deliberate_removal")}


RELEASES = pytest.mark.parametrize(
    ("released", "still_held"),
    [
        (None, set()),
        ("i-a", {"i-b:80"}),
        ("i-a:80", {"i-a:81", "i-b:80"}),
        ("i-a:81", {"i-a:80", "i-b:80"}),
        ("i-z", {"i-a:80", "i-a:81", "i-b:80"}),
    ],
)


@RELEASES
def test_a_release_ends_the_deliberate_removals_that_it_names(released, still_held):
    story = Story("i-a", "i-a:81", "i-b")
    story.remove("i-a", "i-a:81", "i-b", by=PERSON, at=0)
    story.check(at=1)
    story.release(released, at=10)

    assert set(held_names(story.record, START + 10)) == still_held
    assert held(story, at=11) == still_held


@RELEASES
def test_a_release_ends_the_operators_holds_that_it_names(released, still_held):
    story = Story("i-a", "i-a:81", "i-b")
    for name in ("i-a:80", "i-a:81", "i-b:80"):
        story.hold(name, until=HOUR)
    story.remove("i-a", "i-a:81", "i-b", by=TERRAFORM, at=0)
    story.release(released, at=10)

    assert held(story, at=11) == still_held


def test_releasing_one_link_leaves_a_hold_on_the_whole_group():
    story = Story("i-a")
    story.hold(until=HOUR)
    story.release("i-a", at=10)

    assert held_names(story.record, START + 10) == ["the whole group"]


def test_a_released_link_is_restored():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.check(at=1)
    story.release("i-a", at=HOUR)

    assert story.check(at=HOUR).reasons == {"i-a:80": "restorable"}


def test_a_release_counts_before_any_look_has_followed_the_removal():
    story = Story("i-a", "i-b")
    story.remove("i-a:80", by=PERSON, at=0)
    story.release("i-a", at=20)
    story.check(at=21)

    assert story.check(at=36).reasons == {"i-a:80": "restorable"}


def test_a_release_does_not_cover_the_next_removal():
    story = Story("i-a", "i-b")
    story.remove("i-a", by=PERSON, at=0)
    story.check(at=0)
    story.release("i-a", at=20)
    story.repair(at=20)
    story.remove("i-a", by=PERSON, at=25)

    assert held(story, at=26) == {"i-a:80"}


def test_a_release_in_advance_covers_nothing():
    story = Story("i-a", "i-b")
    story.add("i-a", by=PERSON, at=-20)
    story.release(at=-10)
    story.remove("i-a", by=PERSON, at=0)

    assert held(story, at=1) == {"i-a:80"}


def test_a_new_hold_on_a_link_replaces_the_old_one_even_if_it_is_shorter():
    story = Story("i-a", "i-b")
    story.hold("i-a", until=HOUR)
    story.hold("i-b", until=HOUR)
    story.hold("i-a", until=60)

    assert held_names(story.record, START + 60) == ["i-b"]


@pytest.mark.parametrize(
    ("by", "before", "after"),
    [(TERRAFORM, {"leave": ["role/*"]}, {}), (PERSON, {}, {"restore": ["user/*"]})],
    ids=["taken out of leave", "put under restore"],
)
def test_a_hold_stays_whatever_becomes_of_the_manifest(by, before, after):
    story = Story("i-a", "i-b", **before)
    story.remove("i-a", by=by, at=0)
    story.check(at=1)
    story.publish(entry("i-a", "i-b", at=10, **after))

    assert held(story, at=20) == {"i-a:80"}


def test_publishing_a_manifest_does_not_return_a_host_that_was_pulled_before_it():
    story = Story("i-a", "i-b", first_check=False)
    story.remove("i-a", by=PERSON, at=0)
    story.publish(entry("i-a", "i-b", at=2 * HOUR))

    assert held(story, at=2 * HOUR) == {"i-a:80"}


def test_a_hold_may_name_anything_that_is_registered_or_wanted():
    story = Story("i-a", asgs={"blue": ["i-b"]}, manifest=[entry("i-c:81", "green")])
    story.vanish("i-b")

    assert names_in(story.entries, story.read()) == {
        *("i-a", "i-a:80", "i-b", "i-b:80", "i-c", "i-c:81"),
        *("blue", "green"),
    }


@pytest.mark.parametrize(
    ("typed", "name"),
    [(None, None), (" i-a ", "i-a"), ("i-a:81", "i-a:81"), ("2001:DB8:0::7", "2001:db8::7")],
)
def test_a_typed_name_takes_the_spelling_of_the_findings(typed, name):
    assert spelt(typed) == name


def test_an_accident_is_not_listed_among_the_holds():
    story = Story("i-a", "i-b", "i-c")
    story.remove("i-a", by=PERSON, at=0)
    story.remove("i-b", by=TERRAFORM, at=0)
    story.check(at=1)

    assert held_names(story.record, START + 1) == ["i-a:80"]
