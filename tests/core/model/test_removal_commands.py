import pytest

from retether.core.model.links import GroupKind
from retether.core.model.removal_commands import removal_command
from tests.core.support import link

TARGET_GROUP, CLASSIC = GroupKind.TARGET_GROUP, GroupKind.CLASSIC


@pytest.mark.parametrize(
    ("kind", "name", "port", "ending"),
    [
        (TARGET_GROUP, "i-a", 80, "--target-group-arn web --targets Id=i-a,Port=80"),
        (TARGET_GROUP, "i-a:81", 80, "--targets Id=i-a,Port=81"),
        (TARGET_GROUP, "i-a", None, "--targets Id=i-a"),
        (TARGET_GROUP, "blue", 80, "--auto-scaling-group-name=blue --target-group-arns web"),
        (CLASSIC, "i-a", None, "--load-balancer-name web --instances i-a"),
        (CLASSIC, "blue", None, "--auto-scaling-group-name=blue --load-balancer-names web"),
    ],
)
def test_each_kind_of_link_has_its_own_command(kind, name, port, ending):
    assert str(removal_command(kind, "web", link(name), port)).endswith(ending)
