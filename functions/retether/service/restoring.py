"""Makes the writes that close gaps, so that one refused link does not block the others."""

from collections.abc import Mapping, Sequence
from random import Random

from msgspec.structs import replace

from retether.aws.groups import TARGETS_PER_CALL, groups_of
from retether.aws.session import Aws
from retether.aws.threads import batches
from retether.core.model.desired import WantedTarget
from retether.core.model.gaps import Gap
from retether.core.model.links import Link
from retether.core.model.live import GroupInfo, Live
from retether.errors import AwsError

MOST_SPLITS = 16
"""Bounds the calls spent on finding bad targets, to stay within the function's timeout."""


def restore(
    aws: Aws, info: GroupInfo, live: Live, gaps: Sequence[Gap], zones: Mapping[str, str]
) -> dict[Link, AwsError]:
    """Returns the error for each link whose call failed."""
    groups, errors = groups_of(aws, info.group.kind), {}
    for gap in gaps:
        if gap.link.is_attachment:
            try:
                groups.attach(info, gap.link.id)
            except AwsError as error:
                errors[gap.link] = error

    # Draining targets go last, so that halving soon parts them from the rest if AWS refuses them.
    targets = [_target(gap, live, zones) for gap in gaps if not gap.link.is_attachment]
    Random(live.at).shuffle(targets)  # Or the same bad ones could use up the splits every time.
    targets.sort(key=lambda target: live.is_draining(target.link))
    pending, splits = batches(targets, TARGETS_PER_CALL), 0
    while pending:
        batch = pending.pop(0)
        try:
            groups.register(info, batch)
        except AwsError as error:
            # One bad target fails its whole call, and the answer does not say which.
            if len(batch) > 1 and splits < MOST_SPLITS and not (error.passing or error.denied):
                pending[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
                splits += 1
            else:
                errors |= dict.fromkeys((target.link for target in batch), error)
    return errors


def _target(gap: Gap, live: Live, zones: Mapping[str, str]) -> WantedTarget:
    target = replace(gap.target, link=gap.link) if gap.target else WantedTarget(gap.link)
    if gap.link.id in live.outside_vpc and not target.availability_zone:
        # AWS cannot work out the zone of an address outside the VPC, and requires one.
        return replace(target, availability_zone=zones.get(gap.link.id, "all"))
    return target
