"""The life of one stack: creating, updating, rolling back and deleting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from retether.clock import Clock
from retether.sandbox.calls import Fault, Json
from retether.sandbox.cloudformation.resources import Provisioner, making_order
from retether.sandbox.template import ResolvedStack, StackResource, stack_id

STACK_TYPE = "AWS::CloudFormation::Stack"

Host = Callable[[str, ResolvedStack | None], None]
"""Runs the functions and schedules of the stack of that name, or for None, stops them."""


class Transition(NamedTuple):
    before: StackResource | None
    after: StackResource | None

    @property
    def resource(self) -> StackResource:
        found = self.after or self.before
        assert found
        return found

    @property
    def verb(self) -> str:
        return "DELETE" if not self.after else "UPDATE" if self.before else "CREATE"


@dataclass(frozen=True)
class Event:
    at: float
    status: str
    resource: StackResource | None = None
    """None for an event about the stack itself."""
    reason: str | None = None
    token: str | None = None


def changes_between(old: ResolvedStack | None, new: ResolvedStack | None) -> list[Transition]:
    """What is made or changed, and then what is removed."""
    before, after = old.resources if old else {}, new.resources if new else {}
    put = [each for each in after.values() if each != before.get(each.logical_id)]
    gone = [each for each in before.values() if each.logical_id not in after]
    return [
        *(Transition(before.get(each.logical_id), each) for each in sorted(put, key=making_order)),
        *(Transition(each, None) for each in sorted(gone, key=making_order, reverse=True)),
    ]


class Deployment:
    """An operation is carried out at once, and its events then come to light one by one."""

    def __init__(self, name: str, serial: int, clock: Clock, host: Host) -> None:
        self.name = name
        self.serial = serial
        self.id = stack_id(name, serial)
        self.created_at = clock.now()
        self.stack: ResolvedStack | None = None
        """What is running."""
        self.sent: ResolvedStack | None = None
        """The same, or else what the failed creation was given."""
        self.tags: list[Json] = []
        self.change_set_id: str | None = None
        """The last one that was executed."""
        self.token: str | None = None
        """What the caller calls the operation under way."""
        self.event_seconds = 0.0
        self._clock = clock
        self._host = host
        self._events = [Event(self.created_at, "REVIEW_IN_PROGRESS")]
        self._to_undo: list[Transition] = []

    @property
    def events(self) -> list[Event]:
        return [event for event in self._events if event.at <= self._clock.now()]

    @property
    def status(self) -> str:
        return next(event.status for event in reversed(self.events) if not event.resource)

    def apply(self, new: ResolvedStack, provisioner: Provisioner) -> None:
        verb, changes = "UPDATE" if self.stack else "CREATE", changes_between(self.stack, new)
        self._log(f"{verb}_IN_PROGRESS", reason="User Initiated")
        self.sent, self._to_undo = self.stack or new, []
        for change, following in zip(changes, [*changes[1:], None], strict=False):
            if not self._carry_out(change, provisioner, self.stack):
                if following and following.after:  # CloudFormation works on several at once.
                    cancelled = f"Resource {'update' if self.stack else 'creation'} cancelled"
                    self._log(f"{following.verb}_FAILED", following.after, cancelled)
                self.roll_back(provisioner, new)
                return
            self._to_undo.append(Transition(change.after, change.before))
        self.stack = self.sent = new
        self._to_undo = []
        self._host(self.name, new)
        self._log(f"{verb}_COMPLETE")

    def roll_back(self, provisioner: Provisioner, failed: ResolvedStack | None = None) -> None:
        prefix = "UPDATE_ROLLBACK" if self.stack else "ROLLBACK"
        self._log(f"{prefix}_IN_PROGRESS")
        undone = self._undo(provisioner, failed or self.sent)
        self._log(f"{prefix}_{'COMPLETE' if undone else 'FAILED'}")

    def delete(self, provisioner: Provisioner) -> None:
        self._log("DELETE_IN_PROGRESS", reason="User Initiated")
        self._host(self.name, None)
        removals = changes_between(self.stack, None)
        gone = self._undo(provisioner, self.sent) and all(
            self._carry_out(change, provisioner, self.stack) for change in removals
        )
        self._log("DELETE_COMPLETE" if gone else "DELETE_FAILED")

    def _undo(self, provisioner: Provisioner, declared_in: ResolvedStack | None) -> bool:
        while self._to_undo:
            if not self._carry_out(self._to_undo[-1], provisioner, declared_in, just_made=True):
                return False
            self._to_undo.pop()
        return True

    def _carry_out(
        self,
        change: Transition,
        provisioner: Provisioner,
        declared_in: ResolvedStack | None,
        just_made: bool = False,
    ) -> bool:
        resource = change.resource
        if change.after is None and declared_in:
            policy = declared_in.template["Resources"][resource.logical_id].get("DeletionPolicy")
            if policy == "Retain" or (policy == "RetainExceptOnCreate" and not just_made):
                self._log("DELETE_SKIPPED", resource)
                return True
        self._log(f"{change.verb}_IN_PROGRESS", resource)
        try:
            provisioner.change(*change)
        except Fault as fault:
            self._log(f"{change.verb}_FAILED", resource, fault.message)
            return False
        self._log(f"{change.verb}_COMPLETE", resource)
        return True

    def _log(
        self, status: str, resource: StackResource | None = None, reason: str | None = None
    ) -> None:
        # An operation shows as begun at once, so that a second one is refused.
        begins = reason == "User Initiated"
        at = max(self._clock.now(), self._events[-1].at + (0 if begins else self.event_seconds))
        self._events.append(Event(at, status, resource, reason, self.token))
