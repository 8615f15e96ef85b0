import pytest

from retether.core.model.desired import Selector, WantedTarget
from retether.core.model.gaps import find_gaps
from retether.core.model.links import Link
from retether.core.model.live import Attachment
from tests.core.support import OTHER_ARN, WEB_ARN, Story, entry, settings


def gaps(story):
    return find_gaps(story.entries, story.read())


def missing(story):
    return [(gap.kind, gap.link.subject()) for gap in gaps(story)]


@pytest.mark.parametrize(
    ("registered", "wanted", "absent"),
    [
        pytest.param(["i-a"], ["i-a"], [], id="in place"),
        pytest.param(["i-a", "i-b"], ["i-a"], [], id="an extra target is no gap"),
        pytest.param(["i-a"], ["i-a", "i-b"], ["i-b"], id="absent"),
        pytest.param(["i-a"], ["i-a:80"], [], id="the group's port is spelt out"),
        pytest.param(["i-a"], ["i-a", "i-a:81"], ["i-a:81"], id="a second port"),
        pytest.param([], ["i-a", "i-a:80"], ["i-a"], id="listed twice"),
    ],
)
def test_a_wanted_target_that_is_not_registered_is_a_gap(registered, wanted, absent):
    story = Story(*registered, manifest=[entry(*wanted)])

    assert missing(story) == [("target", name) for name in absent]


@pytest.mark.parametrize(("name", "kind"), [("i-a", "target"), ("blue", "attachment")])
def test_a_link_that_is_draining_is_already_a_gap(name, kind):
    story = Story("i-a", asgs={"blue": ["i-b"]})
    story.drain(name)

    assert missing(story) == [(kind, name)]


def test_a_detached_asg_is_one_gap_that_carries_its_members():
    story = Story(asgs={"blue": ["i-b", "i-a"]})
    story.vanish("blue")

    assert missing(story) == [("attachment", "blue")]
    assert [member.link.id for member in gaps(story)[0].members] == ["i-a", "i-b"]


@pytest.mark.parametrize("listed", [[], ["i-a"]], ids=["only a member", "also listed"])
@pytest.mark.parametrize(
    ("state", "found"),
    [
        ("InService", [("member", "i-a")]),
        ("Pending", []),
        ("Standby", []),
        ("Terminating", []),
        ("Warmed:Running", []),
    ],
)
def test_an_instance_of_an_asg_is_wanted_only_while_it_is_in_service(listed, state, found):
    story = Story(*listed, asgs={"blue": ["i-a"]})
    story.alter("blue", instances={"i-a": state})
    story.vanish("i-a")

    assert missing(story) == found


def test_members_are_not_missed_while_auto_scaling_is_still_adding_them():
    story = Story(asgs={"blue": ["i-a"]})
    story.attachments["blue"] = Attachment.ADDING
    story.vanish("i-a")

    assert missing(story) == []


def test_a_listed_instance_is_a_gap_of_its_own_while_its_asg_is_detached():
    manifest = [entry("blue", settle=60), entry("i-a", mode="observe")]
    story = Story(asgs={"blue": ["i-a"]}, manifest=manifest)
    story.vanish("blue")

    assert missing(story) == [("attachment", "blue"), ("target", "i-a")]
    assert gaps(story)[1].settings == settings("observe", settle=60)


def test_a_selector_wants_every_asg_that_it_matches():
    story = Story(asgs={"web-1": []}, manifest=[entry(Selector(name_prefix="web-"))])
    for name in ("web-3", "web-2", "api-1"):
        story.launch(name)

    assert missing(story) == [("attachment", "web-2"), ("attachment", "web-3")]


@pytest.mark.parametrize("name", ["i-a", "blue"])
def test_a_link_that_two_files_want_has_the_cautious_settings_of_both(name):
    story = Story(manifest=[entry(name, settle=60), entry(name, mode="observe", source="b.yaml")])

    assert [gap.settings for gap in gaps(story)] == [settings("observe", settle=60)]


def test_a_quic_server_id_is_kept_when_only_one_file_gives_it():
    story = Story(manifest=[entry("i-a"), entry(WantedTarget(Link("i-a"), None, "0x01"))])

    assert [gap.target.quic_server_id for gap in gaps(story)] == ["0x01"]


@pytest.mark.parametrize(("arn", "found"), [(WEB_ARN, [("target", "i-a")]), (OTHER_ARN, [])])
def test_an_entry_with_an_arn_wants_nothing_of_another_group_of_that_name(arn, found):
    assert missing(Story(manifest=[entry("i-a", arn=arn)])) == found
