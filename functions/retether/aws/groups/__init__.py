"""Target groups and Classic load balancers, behind one protocol."""

from collections.abc import Callable, Sequence

from retether.aws.groups.classic import ClassicLoadBalancers
from retether.aws.groups.protocol import Groups
from retether.aws.groups.target_groups import TargetGroups
from retether.aws.session import Aws
from retether.aws.threads import batches
from retether.core.model.desired import WantedTarget
from retether.core.model.links import GroupKind, Link
from retether.core.model.live import GroupInfo, Live

TARGETS_PER_CALL = 200

_ADAPTERS: dict[GroupKind, Callable[[Aws], Groups]] = {
    GroupKind.TARGET_GROUP: TargetGroups,
    GroupKind.CLASSIC: ClassicLoadBalancers,
}


def groups_of(aws: Aws, kind: GroupKind) -> Groups:
    return _ADAPTERS[kind](aws)


def remove_links(aws: Aws, info: GroupInfo, live: Live, links: Sequence[Link]) -> None:
    """For an operator's credentials only: no role of the stack is allowed these calls."""
    groups = groups_of(aws, info.group.kind)
    targets = [
        live.details.get(link, WantedTarget(link)) for link in links if not link.is_attachment
    ]
    for batch in batches(targets, TARGETS_PER_CALL):
        groups.deregister(info, batch)
    for link in links:
        if link.is_attachment:
            groups.detach(info, link.id)
