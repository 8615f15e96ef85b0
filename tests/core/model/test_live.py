import pytest

from retether.core.model.links import Link
from retether.core.model.live import Asg, Attachment, Live
from tests.core.support import START, WEB_ARN, Story


@pytest.mark.parametrize(
    ("health", "present", "outage"),
    [
        ("healthy", True, False),
        ("initial", True, True),
        ("unhealthy", True, True),
        ("unused", True, True),
        ("draining", False, True),
    ],
)
def test_a_target_is_present_unless_it_drains_and_serves_only_if_healthy(health, present, outage):
    story = Story("i-a")
    story.appear("i-a", health=health)

    assert (story.read().has(Link("i-a")), story.read().is_outage()) == (present, outage)


@pytest.mark.parametrize(
    ("state", "attached", "healthy"),
    [("attached", ["blue"], 3), ("adding", ["blue"], 3), ("removing", [], 1)],
)
def test_members_of_an_asg_on_its_way_out_do_not_count_as_healthy(state, attached, healthy):
    story = Story("i-c", asgs={"blue": ["i-a", "i-b"]})
    story.attachments["blue"] = Attachment(state)

    assert (story.read().attached, story.read().healthy_count()) == (attached, healthy)


def test_an_empty_group_that_no_load_balancer_uses_is_no_outage():
    assert not Story(in_use=False).read().is_outage()


def test_a_group_that_does_not_exist_is_no_outage():
    assert not Live(START, None).is_outage()


@pytest.mark.parametrize(
    ("members", "in_use", "serving"),
    [
        pytest.param({"i-a": "healthy", "i-b": "initial"}, True, True, id="one member is healthy"),
        pytest.param({"i-a": "initial"}, True, False, id="no member is healthy"),
        pytest.param({}, True, True, id="scaled to zero"),
        pytest.param({"i-a": "unused"}, False, True, id="nothing checks its health"),
    ],
)
def test_an_asg_serves_once_it_is_as_healthy_as_it_can_be(members, in_use, serving):
    story = Story(asgs={"blue": members}, in_use=in_use)
    for member, health in members.items():
        story.appear(member, health=health)

    assert story.read().is_serving(Link.attachment("blue")) is serving


def test_an_asgs_groups_leave_out_its_other_traffic_sources():
    lattice = "arn:aws:vpc-lattice:us-east-1:123456789012:targetgroup/tg-0123"
    asg = Asg("blue", sources=frozenset({WEB_ARN, "classic", lattice}))

    assert asg.groups == {WEB_ARN, "classic"}
