"""Leaves the account as a run found it."""

from collections.abc import Callable, Iterable

from retether.aws.session import Aws
from retether.aws.stack import Stack
from retether.aws.throwaway.removing import try_to_remove
from retether.aws.throwaway.things import Thing, ThingKind
from retether.core.model.throwaway import THROWAWAY_NAME
from retether.core.text import duration
from retether.errors import RetetherError
from retether.service.store import Store

PATIENCE_SECONDS = 60
LONG_PATIENCE_SECONDS = 900
_SLOW_TO_GO = (ThingKind.ASG, ThingKind.LOAD_BALANCER)
"""Their network interfaces keep their subnets in use for minutes after they have been deleted."""
_RETRY_SECONDS = 5
_NEWS_SECONDS = 30
_WORKER_SECONDS = 2
_ORDER = list(ThingKind)


class CleanUp:
    """Knows at every moment what is left and why, so that it can be stopped part way."""

    def __init__(self, aws: Aws, stack: Stack, store: Store, tell: Callable[[str], None]) -> None:
        self._aws = aws
        self._stack = stack
        self._store = store
        self._tell = tell
        self._left: dict[Thing, str] = {}
        self._records_problem: str | None = None
        self._patience = PATIENCE_SECONDS

    def add(self, things: Iterable[Thing]) -> None:
        for thing in things:
            self._left.setdefault(thing, "The clean-up did not get to it.")
            if thing.kind in _SLOW_TO_GO:
                self._patience = LONG_PATIENCE_SECONDS

    def remove_what_can_go(self) -> list[Thing]:
        """Tries each thing once. Returns those that are worth waiting for."""
        waiting: list[Thing] = []
        for thing in self._in_order():
            # An ASG that lists a deleted group may fail to shut its instance down.
            asg_remains = any(each.kind is ThingKind.ASG for each in waiting)
            if asg_remains and _ORDER.index(thing.kind) >= _ORDER.index(ThingKind.TARGET_GROUP):
                self._left[thing] = "The Auto Scaling group has to go first."
                continue
            try:
                if obstacle := try_to_remove(self._aws, self._stack, thing):
                    self._left[thing] = obstacle
                    waiting.append(thing)
                else:
                    del self._left[thing]
            except RetetherError as error:
                self._left[thing] = str(error)
        return waiting

    def remove_all(self) -> None:
        clock = self._aws.clock
        give_up_at, news_at = clock.now() + self._patience, clock.now() + _RETRY_SECONDS
        while (waiting := self.remove_what_can_go()) and (now := clock.now()) < give_up_at:
            if now >= news_at:
                first, at_most = waiting[0], duration(give_up_at - now)
                self._tell(f"Waiting up to {at_most} for the {first}: {self._left[first]}")
                news_at = now + _NEWS_SECONDS
            clock.sleep_until(now + _RETRY_SECONDS)

    def forget_records(self, prefix: str) -> None:
        """Those of the throwaway groups whose names have the prefix."""
        # A worker that was looking at a group as it went may be about to write its record.
        self._aws.clock.sleep_until(self._aws.clock.now() + _WORKER_SECONDS)
        try:
            self._store.forget_groups(
                lambda name: bool(THROWAWAY_NAME.match(name)) and name.startswith(prefix)
            )
        except RetetherError as error:
            self._records_problem = f"records in the stack's table: {error}"

    def left_behind(self) -> list[str]:
        things = [f"{thing}: {self._left[thing]}" for thing in self._in_order()]
        return [*things, self._records_problem] if self._records_problem else things

    def _in_order(self) -> list[Thing]:
        return sorted(self._left, key=lambda thing: (_ORDER.index(thing.kind), thing.id))
