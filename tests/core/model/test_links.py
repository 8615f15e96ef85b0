import pytest

from retether.core.model.links import Group, GroupKind, Link, target_type
from tests.core.support import WEB_ARN

ELB = "arn:aws:elasticloadbalancing:us-east-1:123456789012"
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:resize:live"


@pytest.mark.parametrize(
    ("identifier", "group"),
    [
        (WEB_ARN, Group("web")),
        (WEB_ARN.replace("arn:aws:", "arn:aws-cn:"), Group("web")),
        ("web", Group("web", GroupKind.CLASSIC)),
        ("arn:aws:vpc-lattice:us-east-1:123456789012:targetgroup/tg-0123", None),
        (f"{ELB}:loadbalancer/app/front/0123", None),
    ],
)
def test_an_identifier_names_a_target_group_a_classic_balancer_or_neither(identifier, group):
    assert Group.from_identifier(identifier) == group


def test_the_two_kinds_of_group_are_stored_apart_under_one_name():
    assert Group("web").key == "target_group/web"
    assert Group("web", GroupKind.CLASSIC).key == "classic_load_balancer/web"


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        ("i-0123456789abcdef0", "instance"),
        ("10.0.0.7", "ip"),
        ("2001:db8::7", "ip"),
        (FUNCTION, "lambda"),
        (f"{ELB}:loadbalancer/app/front/0123", "alb"),
        (f"{ELB}:loadbalancer/net/front/0123", None),
        ("arn:aws:lambda:us-east-1:123456789012:layer:tools", None),
        ("10.0.0.7:8080", None),
        ("web-blue", None),
    ],
)
def test_an_id_tells_which_type_of_target_it_is(target, kind):
    assert target_type(target) == kind


def test_an_ipv6_address_is_one_link_however_it_is_spelt():
    assert Link.target("2001:0DB8:0:0::0007", 81) == Link("2001:db8::7", 81)


@pytest.mark.parametrize(("port", "same"), [(80, True), (None, True), (81, False)])
def test_the_groups_own_port_may_be_left_out(port, same):
    assert (Link("i-a", port).on(80) == Link("i-a")) is same


@pytest.mark.parametrize(
    ("link", "group_port", "subject", "key"),
    [
        (Link("i-a"), 80, "i-a:80", "/i-a"),
        (Link("i-a", 81), 80, "i-a:81", "81/i-a"),
        (Link(FUNCTION), None, FUNCTION, f"/{FUNCTION}"),
        (Link.attachment("blue"), 80, "blue", "asg/blue"),
        (Link.attachment("team/blue"), 80, "team/blue", "asg/team/blue"),
    ],
)
def test_a_link_has_one_name_for_people_and_one_for_the_table(link, group_port, subject, key):
    assert (link.subject(group_port), link.key) == (subject, key)
    assert Link.from_key(key) == link
