"""Target groups and Classic load balancers, behind one protocol."""

from collections.abc import Callable, Collection, Sequence

from retether.aws.groups.classic import ClassicLoadBalancers
from retether.aws.groups.protocol import GROUPS_PER_CALL, Groups
from retether.aws.groups.target_groups import TargetGroups
from retether.aws.session import Aws
from retether.aws.threads import batches
from retether.core.model.links import Group, GroupKind

TARGETS_PER_CALL = 200

_ADAPTERS: dict[GroupKind, Callable[[Aws], Groups]] = {
    GroupKind.TARGET_GROUP: TargetGroups,
    GroupKind.CLASSIC: ClassicLoadBalancers,
}


def groups_of(aws: Aws, kind: GroupKind) -> Groups:
    return _ADAPTERS[kind](aws)


def deleted_among(aws: Aws, identifiers: Collection[str]) -> frozenset[str]:
    def deleted(groups: Groups, asked: Sequence[str]) -> list[str]:
        if groups.all_exist(asked):
            return []
        # AWS does not say which one it missed, so each half is asked about in turn.
        half = len(asked) // 2
        return deleted(groups, asked[:half]) + deleted(groups, asked[half:]) if half else [*asked]

    found = []
    for kind in GroupKind:
        of_kind = sorted(
            i for i in identifiers if (g := Group.from_identifier(i)) and g.kind is kind
        )
        for batch in batches(of_kind, GROUPS_PER_CALL):
            found += deleted(groups_of(aws, kind), batch)
    return frozenset(found)
