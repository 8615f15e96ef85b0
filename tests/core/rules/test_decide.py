"""The first outcome that fits a gap is the one that it gets."""

import pytest

from retether.core.situation import Purpose
from tests.core.support import DENIED, HOUR, PERSON, TERRAFORM, Story, entry, link


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"stopped", "hold", "pulled", "observe"}, "instance_not_running"),
        ({"hold", "pulled", "observe"}, "operator_hold"),
        ({"pulled", "observe"}, "deliberate_removal"),
        ({"observe"}, "observe_mode"),
    ],
)
@pytest.mark.parametrize("purpose", list(Purpose))
def test_left_comes_before_held_and_held_before_missing_whoever_asks(facts, reason, purpose):
    story = Story("i-a", mode="observe")
    story.remove("i-a", by=PERSON if "pulled" in facts else TERRAFORM, at=0)
    if "stopped" in facts:
        story.instance_states["i-a"] = "stopped"
    if "hold" in facts:
        story.hold(until=HOUR)

    assert story.check(at=1, purpose=purpose).reasons == {"i-a:80": reason}


@pytest.mark.parametrize(
    ("purpose", "reason"),
    [
        (Purpose.REPAIR, "settling"),
        (Purpose.AUDIT, "restorable"),
        (Purpose.REPAIR_NOW, "restorable"),
    ],
)
def test_only_the_worker_waits(purpose, reason):
    story = Story("i-a", "i-b")
    story.remove("i-a", by=TERRAFORM, at=0)

    assert story.check(at=1, purpose=purpose).reasons == {"i-a:80": reason}


def test_a_person_may_add_a_link_that_was_never_in_place():
    story = Story("i-a", manifest=[entry("i-a", "i-b")], first_check=False)

    assert story.check(at=0, purpose=Purpose.REPAIR_NOW).reasons == {"i-b:80": "restorable"}


@pytest.mark.parametrize(("at", "due"), [(1, 15), (15, None)])
def test_observing_keeps_the_time_at_which_enforcing_would_write(at, due):
    story = Story("i-a", "i-b", mode="observe")
    story.drop("i-a", at=0)

    assert story.check(at=at).decisions == {"i-a:80": ("observe_mode", due)}


@pytest.mark.parametrize(
    ("mode", "name", "detail"),
    [
        ("enforce", "i-a", "can register it. To do so now, run: retether reconcile web --apply"),
        ("enforce", "blue", "can attach it. To do so now, run: retether reconcile web --apply"),
        ("observe", "blue", "would attach it, but only observes. Set `mode: enforce`"),
    ],
)
def test_a_missing_link_comes_with_the_way_to_restore_it(mode, name, detail):
    story = Story("i-a", asgs={"blue": ["i-b"]}, mode=mode)
    story.drop(name, at=0)

    [found] = story.check(at=20).details.values()
    assert detail in found


def test_each_gap_of_a_group_is_decided_on_its_own():
    manifest = [entry("i-a", "i-b"), entry("i-c", mode="observe")]
    story = Story("i-a", "i-b", "i-c", manifest=manifest)
    story.remove("i-a", "i-c", by=TERRAFORM, at=0)
    story.remove("i-b", by=PERSON, at=0)

    assert story.check(at=1).reasons == {
        "i-a:80": "restorable",
        "i-b:80": "deliberate_removal",
        "i-c:80": "observe_mode",
    }


def detached(*others):
    story = Story(*others, asgs={"blue": ["i-a", "i-b"]})
    story.drop("blue", at=0)
    return story


ATTACH_FAILS = pytest.mark.parametrize(
    ("failure", "reason"), [({"error": DENIED}, "aws_refused"), ({"lost": True}, "confirming")]
)


@ATTACH_FAILS
def test_in_an_outage_the_members_go_in_directly_if_the_attach_fails(failure, reason):
    assert detached().repair(at=1, **failure).reasons == {
        "blue": reason,
        "i-a:80": "restorable",
        "i-b:80": "restorable",
    }


@ATTACH_FAILS
def test_while_the_group_serves_the_members_wait_for_their_asg(failure, reason):
    assert detached("i-c").repair(at=15, **failure).reasons == {"blue": reason}


def test_another_workers_attach_is_given_time_to_show():
    story = detached()
    story.claim(at=1)

    assert story.check(at=2).reasons == {"blue": "confirming"}


def test_a_member_that_went_in_directly_does_not_skip_the_waits_again():
    story = detached()
    story.repair(at=1, error=DENIED)
    story.repair(at=2, health="initial")
    story.vanish("i-a")

    assert story.check(at=3).reasons == {"blue": "aws_refused", "i-a:80": "no_removal_on_record"}


def test_a_member_that_was_repaired_before_the_outage_still_goes_in_at_once():
    story = Story(asgs={"blue": ["i-a", "i-b"]})
    story.drop("i-a", at=-100)
    story.repair(at=-85)
    story.drop("blue", at=0)

    assert story.repair(at=1, error=DENIED).reasons["i-a:80"] == "restorable"


def test_the_members_do_not_go_in_directly_while_their_asg_is_fought_over():
    story = detached()
    for at in range(1, 100, 20):
        story.repair(at=at)
        story.remove("blue", by=TERRAFORM, at=at + 10)

    assert story.check(at=92, just_written=frozenset({link("blue")})).reasons == {"blue": "fight"}
