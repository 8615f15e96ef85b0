"""Which links have been seen in place, and which are missing because something was replaced."""

import pytest
from msgspec.structs import replace

from retether.core.model.desired import Selector
from tests.core.support import (
    DAY,
    HOUR,
    OTHER_ARN,
    PERSON,
    START,
    TERRAFORM,
    Story,
    entry,
    relative,
)

WEB_ASGS = Selector(name_prefix="web-")


def test_only_links_that_are_both_wanted_and_seen_are_in_place():
    manifest = [entry("i-a:80", "i-absent", "blue", "absent")]
    story = Story("i-a", "i-unlisted", asgs={"blue": [], "unlisted": []}, manifest=manifest)
    story.launch("absent")
    story.check(at=0)

    assert story.record.in_place == ("/i-a", "asg/blue")


def test_a_link_stays_in_place_while_it_is_missing_but_not_once_it_is_unwanted():
    story = Story("i-a", "i-b")
    story.vanish("i-a")
    story.publish(entry("i-a"))
    story.check(at=0)

    assert story.record.in_place == ("/i-a",)


def test_an_entry_for_an_earlier_group_of_the_name_puts_nothing_in_place():
    assert Story("i-a", asgs={"blue": []}, arn=OTHER_ARN).record.in_place == ()


def test_a_local_manifest_puts_nothing_in_place():
    story = Story("i-a", first_check=False)
    story.check(at=0, published=False)

    assert story.record.in_place == ()


def test_a_withdrawn_manifest_leaves_what_was_in_place_and_when_it_was_seen():
    story = Story("i-a")
    story.publish()
    story.check(at=0)

    assert (story.record.in_place, relative(story.record.seen_at)) == (("/i-a",), -HOUR)


@pytest.mark.parametrize(("later", "noted"), [(1800, 0), (1801, 1801)])
def test_a_read_that_shows_nothing_new_is_noted_only_every_half_hour(later, noted):
    story = Story("i-a")
    story.check(at=0)
    story.check(at=later)

    assert relative(story.record.seen_at) == noted


@pytest.mark.parametrize(("at", "noted"), [(10, 10), (-10, 0)])
def test_a_read_that_shows_something_new_is_noted_unless_a_later_one_was(at, noted):
    story = Story("i-a", "i-b", manifest=[entry("i-a")])
    story.check(at=0)
    story.publish(entry("i-a", "i-b"))
    story.check(at=at)

    assert relative(story.record.seen_at) == noted


def test_a_read_of_a_deleted_group_sees_no_link():
    story = Story("i-a")
    story.delete_group()
    story.check(at=0)

    assert (story.record.in_place, relative(story.record.seen_at)) == (("/i-a",), -HOUR)


@pytest.mark.parametrize("seen_gone", [False, True])
def test_a_group_that_is_recreated_gets_back_what_was_in_place_and_no_more(seen_gone):
    story = Story("i-a", asgs={"blue": ["i-b"]})
    story.publish(entry("i-a", "blue", "i-new"))
    if seen_gone:
        story.delete_group()
        story.check(at=-10)
        story.alter("blue", sources=frozenset())
    story.recreate_group()
    story.check(at=0)

    assert story.check(at=60).reasons == {
        "i-a:80": "restorable",
        "blue": "restorable",
        "i-new:80": "never_in_place",
    }


@pytest.mark.parametrize("seen_gone", [False, True])
def test_a_link_that_was_already_missing_was_not_lost_with_the_group(seen_gone):
    story = Story("i-a")
    story.vanish("i-a")
    story.check(at=-20)
    if seen_gone:
        story.delete_group()
        story.check(at=-10)
    story.recreate_group()
    story.check(at=0)

    assert not story.state("i-a").replaced


def test_a_classic_balancer_is_known_to_be_new_by_when_it_was_made():
    story = Story("i-a")
    story.vanish("i-a")
    story.info = replace(story.info, created="2027-01-15")
    story.check(at=0)

    assert story.state("i-a").replaced


def test_a_record_that_never_knew_the_groups_identity_does_not_take_it_for_new():
    story = Story("i-a")
    story.record = replace(story.record, incarnation="")
    story.vanish("i-a")
    story.check(at=0)

    assert not story.state("i-a").replaced


def test_a_replacement_is_no_evidence_for_the_next_gap():
    story = Story("i-a")
    story.recreate_group()
    story.check(at=0)
    story.repair(at=60)
    story.vanish("i-a")
    story.check(at=70)

    assert not story.state("i-a").replaced


def node_group(*others):
    """web-1 serves, and a selector matches it."""
    story = Story(*others, asgs={"web-1": ["i-a"]}, manifest=[entry(WEB_ASGS)], first_check=False)
    story.alter("web-1", created_at=START - 9 * DAY)
    story.check(at=-2 * HOUR)
    return story


def vacancies(story, at=0):
    story.check(at)
    return [(each.selector, relative(each.at)) for each in story.record.vacancies]


def is_replacement(story, name="web-2", at=0):
    story.check(at)
    return story.state(name).replaced


def test_the_asg_that_replaces_a_deleted_one_is_attached():
    story = node_group()
    story.delete("web-1")
    story.launch("web-2", "i-b", created_at=START)
    story.check(at=0)

    assert story.check(at=60).reasons == {"web-2": "restorable"}


def test_a_second_asg_beside_one_that_serves_replaces_nothing():
    story = node_group()
    story.launch("web-2", "i-b", created_at=START)

    assert story.check(at=0).reasons == {"web-2": "never_in_place"}


def test_an_asg_that_is_being_deleted_leaves_one_vacancy():
    story = node_group()
    story.alter("web-1", deleting=True)
    story.vanish("web-1")

    assert vacancies(story) == vacancies(story, at=10) == [("web-*", 0)]


def test_an_asg_that_is_made_again_under_its_name_is_its_own_replacement():
    story = node_group()
    story.delete("web-1")
    story.launch("web-1", "i-b", created_at=START)

    assert is_replacement(story, "web-1")


def test_an_asg_whose_age_was_not_on_record_is_not_taken_for_new():
    story = Story(asgs={"web-1": ["i-a"]}, manifest=[entry(WEB_ASGS)])
    story.alter("web-1", created_at=START - 9 * DAY)

    assert vacancies(story) == []


def test_an_asg_that_never_served_leaves_no_vacancy():
    story = node_group()
    story.launch("web-idle")
    story.check(at=-10)
    story.delete("web-idle")

    assert vacancies(story) == []


def test_an_asg_that_was_detached_on_purpose_leaves_no_vacancy():
    story = node_group()
    story.remove("web-1", by=PERSON, at=-10)
    story.delete("web-1")

    assert vacancies(story) == []


def test_a_selector_that_is_no_longer_listed_has_no_vacancy():
    story = node_group()
    story.delete("web-1")
    story.publish(entry(Selector(name_prefix="w")))

    assert vacancies(story) == []


@pytest.mark.parametrize(("at", "kept"), [(DAY - 1, True), (DAY, False)])
def test_a_vacancy_lasts_for_a_day(at, kept):
    story = node_group()
    story.delete("web-1")
    story.check(at=0)

    assert bool(vacancies(story, at)) is kept


@pytest.mark.parametrize(("created_at", "fills"), [(1 - DAY, True), (-DAY, False)])
def test_an_asg_that_has_long_matched_and_never_served_is_no_replacement(created_at, fills):
    story = node_group()
    story.delete("web-1")
    story.launch("web-2", created_at=START + created_at)

    assert is_replacement(story) is fills


def test_an_asg_that_is_being_deleted_is_no_replacement():
    story = node_group()
    story.delete("web-1")
    story.launch("web-2", created_at=START, deleting=True)

    assert not is_replacement(story)


def test_an_asg_that_another_selector_matches_is_no_replacement():
    story = node_group()
    story.publish(entry(WEB_ASGS, Selector(name_prefix="api-"), "no-such-asg"))
    story.delete("web-1")
    story.launch("api-1", created_at=START)

    assert not is_replacement(story, "api-1")


def test_a_listed_instance_of_the_new_asg_does_not_fill_the_vacancy():
    story = node_group()
    story.publish(entry(WEB_ASGS, "i-b:81"))
    story.delete("web-1")
    story.launch("web-2", "i-b", created_at=START)

    assert not is_replacement(story, "i-b:81")


def test_a_vacancy_is_filled_only_once():
    story = node_group()
    story.delete("web-1")
    story.launch("web-2", created_at=START)
    story.check(at=0)
    story.launch("web-3", created_at=START + 10)

    assert not is_replacement(story, "web-3", at=10)


def beside_another(name="web-2", *, attached_at):
    story = node_group()
    story.launch(name, "i-b", created_at=START - 3 * HOUR)
    story.appear(name)
    if attached_at is not None:
        story.check(at=attached_at)
    return story


def test_an_asg_that_was_itself_in_place_does_not_fill_a_vacancy():
    story = beside_another(attached_at=-HOUR)
    story.delete("web-1")
    story.vanish("web-2")

    assert not is_replacement(story)


@pytest.mark.parametrize(
    ("name", "attached_at", "vacant"),
    [
        pytest.param("web-2", None, False, id="first seen now"),
        pytest.param("web-2", 1 - HOUR, False, id="attached within the hour"),
        pytest.param("web-2", -HOUR, True, id="attached before that"),
        pytest.param("api-1", None, True, id="the selector does not match it"),
    ],
)
def test_there_is_no_vacancy_if_another_asg_has_just_taken_over(name, attached_at, vacant):
    story = beside_another(name, attached_at=attached_at)
    story.delete("web-1")

    assert bool(vacancies(story)) is vacant


def test_an_asg_that_was_known_and_is_now_first_seen_attached_has_taken_over():
    story = node_group()
    story.launch("web-2", "i-b")
    story.check(at=-2 * HOUR)
    story.appear("web-2")
    story.delete("web-1")

    assert vacancies(story) == []


def test_an_asg_that_has_served_as_long_has_not_taken_over():
    story = Story(asgs={"web-1": [], "web-2": []}, manifest=[entry(WEB_ASGS)], first_check=False)
    story.check(at=-10)
    story.delete("web-1")

    assert vacancies(story) == [("web-*", 0)]


def test_an_asg_that_retether_attached_has_not_taken_over():
    story = beside_another(attached_at=-HOUR)
    story.remove("web-2", by=TERRAFORM, at=-100)
    story.check(at=-100)
    story.repair(at=-85)
    story.delete("web-1")

    assert vacancies(story) == [("web-*", 0)]


def test_an_asg_that_is_made_again_and_attached_has_not_taken_over_from_itself():
    story = node_group()
    story.vanish("web-1")
    story.check(at=-10)
    story.launch("web-1", "i-b", created_at=START)
    story.appear("web-1")

    assert vacancies(story) == [("web-*", 0)]
