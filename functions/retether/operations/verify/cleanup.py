"""Leaves the account as a run found it."""

from collections.abc import Collection

from retether.aws.session import Aws
from retether.aws.stack import Stack
from retether.aws.throwaway.removing import try_to_remove
from retether.aws.throwaway.things import OWN_NAME, Thing, ThingKind
from retether.errors import RetetherError
from retether.operations.verify.bench import wait_for
from retether.service.store import Store

PATIENCE_SECONDS = 900
"""A load balancer's interfaces keep their subnets for minutes after it has been deleted."""
_WORKER_SECONDS = 2


def clean_up(
    aws: Aws, stack: Stack, store: Store, things: Collection[Thing], prefix: str
) -> list[str]:
    """Also removes the records of groups that have the prefix. Returns what stays, and why."""
    order = list(ThingKind)
    waiting = sorted(things, key=lambda thing: (order.index(thing.kind), thing.id))
    stuck = []

    def remove_what_can_go() -> bool:
        for thing in list(waiting):
            # An ASG that lists a deleted group may fail to shut its instance down.
            asg_remains = any(each.kind is ThingKind.ASG for each in waiting)
            if asg_remains and order.index(thing.kind) >= order.index(ThingKind.TARGET_GROUP):
                break
            try:
                if try_to_remove(aws, stack, thing):
                    waiting.remove(thing)
            except RetetherError as error:
                waiting.remove(thing)
                stuck.append(f"{thing}: {error}")
        return not waiting

    wait_for(aws.clock, remove_what_can_go, PATIENCE_SECONDS, every=5)
    stuck += [f"{thing}: it was still in use" for thing in waiting]
    # A worker that was looking at one of the groups as it went may be about to write its record.
    aws.clock.sleep_until(aws.clock.now() + _WORKER_SECONDS)
    try:
        store.forget_groups(lambda name: bool(OWN_NAME.match(name)) and name.startswith(prefix))
    except RetetherError as error:
        stuck.append(f"records in the stack's table: {error}")
    return stuck
