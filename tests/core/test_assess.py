"""One look at a group, as a whole."""

import msgspec

from retether.core.model.desired import Selector
from retether.core.records.group import GroupRecord
from tests.core.support import DAY, HOUR, PERSON, TERRAFORM, Story, entry


def test_a_look_at_a_group_in_sync_finds_nothing_and_changes_nothing():
    story = Story("i-a", asgs={"blue": ["i-b"]})
    before = story.record

    assert story.check(at=-HOUR + 300).reasons == {}
    assert story.record == before


def test_each_finding_has_its_group_kind_subject_and_outcome():
    story = Story("i-a", asgs={"blue": ["i-b", "i-c"], "green": ["i-d"]})
    story.publish(*story.entries, entry(Selector(name_prefix="api-")))
    story.drop("green", at=-20)
    story.remove("i-a", by=PERSON, at=0)
    story.remove("i-b", by=TERRAFORM, at=0)
    story.check(at=1)

    assert {(f.group, f.kind, f.subject, f.outcome) for f in story.record.findings} == {
        ("web", "target", "i-a:80", "held"),
        ("web", "member", "i-b:80", "waiting"),
        ("web", "attachment", "green", "missing"),
        ("web", "entry", "api-*", "left"),
    }


def test_a_record_in_the_middle_of_an_incident_survives_being_stored():
    story = Story("i-a", asgs={"blue": ["i-b"]})
    story.hold("i-z", until=HOUR)
    story.remove("i-a", by=PERSON, at=0)
    story.remove("blue", by=TERRAFORM, at=0)
    story.repair(at=1)
    story.alert(at=2)

    assert msgspec.json.decode(msgspec.json.encode(story.record), type=GroupRecord) == story.record


def test_a_local_manifest_does_not_clear_what_the_published_one_found():
    story = Story("i-a", "i-b")
    story.remove("i-a", "i-b", by=PERSON, at=0)
    story.alert(at=1)
    before = story.record
    story.publish(entry())

    assert story.check(at=100 * DAY, published=False).reasons == {}
    after = story.record
    assert (after.calls, after.findings) == (before.calls, before.findings)
    assert (after.reported, after.outage) == (before.reported, True)


def test_a_local_manifest_is_no_edit_of_the_published_one():
    story = Story(asgs={"blue": ["i-a"], "green": ["i-b"]}, manifest=[entry("blue")])
    story.publish(entry("blue", settle=10, at=0))
    story.check(at=1, published=False)
    story.publish(entry("blue"))
    story.remove("blue", by=TERRAFORM, at=100)

    assert story.check(at=120).reasons == {"blue": "superseded"}
