"""What publishing a new version of a manifest would change."""

import pytest

from retether.core.model.desired import Selector, WantedTarget
from retether.core.model.links import Group, Link
from retether.operations.publish.changes import Changes, LinkChange, Overlap, SettingChange, compare
from tests.core.support import WEB, WEB_ARN, Story, entry

LIVES = {WEB: Story(asgs={"web-1": [], "api-1": []}).read()}


def test_links_that_come_and_go_are_listed():
    changes = compare([entry("i-a", "i-b")], [entry("i-b", "web-1")], [], LIVES)

    assert changes == Changes(
        added=[LinkChange("web", "attachment", "web-1")],
        withdrawn=[LinkChange("web", "target", "i-a:80")],
    )


def test_reordering_or_spelling_out_the_groups_port_changes_nothing():
    assert compare([entry("i-a", "i-b")], [entry("i-b", "i-a:80")], [], LIVES) == Changes()


def test_a_group_that_could_not_be_read_has_no_known_port():
    assert compare([], [entry("i-a")], [], {}).added == [LinkChange("web", "target", "i-a")]


def test_a_withdrawn_link_names_the_files_that_still_want_it():
    changes = compare([entry("i-a")], [entry()], [entry("i-a", source="other.yaml")], LIVES)

    assert changes.withdrawn == [LinkChange("web", "target", "i-a:80", ("other.yaml",))]


@pytest.mark.parametrize(
    ("edited", "change"),
    [
        (entry("i-a", mode="observe"), ("mode", "enforce", "observe")),
        (entry("i-a", settle=60), ("settle_seconds", "15", "60")),
        (entry("i-a", leave=["b", "a"]), ("callers.leave", "none", "a, b")),
        (entry("i-a", restore=["a"]), ("callers.restore", "none", "a")),
        (entry("i-a", owner="platform"), ("owner", "none", "platform")),
        (entry("i-a", arn=WEB_ARN), ("arn", "none", WEB_ARN)),
        (entry(WantedTarget(Link("i-a"), "all")), ("availability_zone", "none", "all")),
        (entry(WantedTarget(Link("i-a"), None, "0x01")), ("quic_server_id", "none", "0x01")),
    ],
)
def test_a_changed_setting_is_shown_before_and_after(edited, change):
    changes = compare([entry("i-a")], [edited], [], LIVES)

    assert changes == Changes(settings=[SettingChange(*change, ["web"])])


def test_one_change_to_many_groups_is_told_once():
    def file(mode):
        return [entry("i-a", "i-b", mode=mode), entry("i-c", group=Group("api"), mode=mode)]

    assert compare(file("observe"), file("enforce"), [], LIVES).settings == [
        SettingChange("mode", "observe", "enforce", ["api", "web"])
    ]


@pytest.mark.parametrize(
    ("prefix", "lives", "overlaps"),
    [
        ("web-", LIVES, [Overlap("web", "web-1", ("other.yaml",), {"mode": "observe"})]),
        ("api-", LIVES, []),
        ("web-", {}, []),
    ],
)
def test_two_selectors_overlap_when_they_match_one_asg_now(prefix, lives, overlaps):
    theirs = entry(Selector(name_prefix=prefix), source="other.yaml", mode="observe")

    assert compare([], [entry("web-1")], [theirs], lives).overlaps == overlaps
