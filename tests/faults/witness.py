"""Watches every call, and objects when retether makes a write that it promised not to.

It knows only what happened in the account. It never reads retether's own records.
"""

from dataclasses import dataclass, field

from tests.support import LINK_WRITES, SETTLE

EVENT_WAIT = 4 * SETTLE


@dataclass
class Pull:
    """A person's removal."""

    event_id: str
    safe_until: float
    """Until then it must stand even though its event has not come."""


@dataclass
class Knowledge:
    """What one running worker has had the chance to know."""

    enforced: frozenset = frozenset()
    checked_since_read: bool = False
    heard: set = field(default_factory=set)


class Witness:
    """A link is a group's name with an ASG's name or an instance's id."""

    def __init__(self, fleet, asgs):
        self.fleet, self.box, self.asgs = fleet, fleet.box, asgs
        self.enforced = frozenset()
        self.held_until = {}
        self.pulls = {}
        self.delivered = set()
        self.repairs = []
        self.objections = []
        self.workers = [Knowledge()]
        self._returned_at = {}
        self._muddled = set()
        """Links whose comings and goings retether may have been unable to tell apart."""
        self._upset_at = 0.0
        self.box.after_call.append(self._on_call)

    def upset(self):
        """Something may have kept retether from seeing that its last write worked."""
        self._upset_at = self.box.clock.now()

    def tool_removed(self, link):
        for each in self._with_members(link):
            self._muddled.add(each)
            for pull in self.pulls.get(each, ()):
                pull.safe_until = 0

    def someone_added(self, link):
        for each in self._with_members(link):
            self._muddled.add(each)
            self.pulls.pop(each, None)

    def person_removed(self, link, event_id, was_present):
        returned_at, now = self._returned_at.get(link), self.box.clock.now()
        unseen = returned_at is not None and self._upset_at >= returned_at
        safe_until = (returned_at if unseen else now) + EVENT_WAIT
        clear = was_present and link not in self._muddled
        self.pulls.setdefault(link, []).append(Pull(event_id, safe_until if clear else 0))

    def released(self, group):
        self.held_until.pop(group, None)
        self.pulls = {link: pulls for link, pulls in self.pulls.items() if link[0] != group}

    def is_present(self, link):
        group, name = link
        return name in (self.fleet.attached if name in self.asgs else self.fleet.registered)(group)

    def _with_members(self, link):
        group, name = link
        members = self.fleet.members(name) if name in self.asgs else ()
        return [link, *((group, member) for member in members)]

    def _on_call(self, call):
        if call.function != "Worker" or not call.accepted:
            return
        worker = self.workers[-1]
        if call.service == "s3":
            worker.enforced, worker.checked_since_read = self.enforced, True
        elif call.operation in ("DescribeTargetHealth", "DescribeInstanceHealth"):
            worker.checked_since_read = False
        elif call.operation == "PutItem":
            unfinished = "".join(self.box.queued() + self.box.dead_letters())
            worker.heard = {event for event in self.delivered if event not in unfinished}
        elif call.operation.startswith(LINK_WRITES):
            self._object_if(call.operation.startswith("De"), f"{call.operation} removes a link")
            self._object_if(not worker.checked_since_read, "the manifests were not checked first")
            for link in _links_of(call):
                self._judge(link, worker)

    def _judge(self, link, worker):
        (group, name), now = link, self.box.clock.now()
        owner = next((asg for asg in self.asgs if name in self.fleet.members(asg)), None)
        wanted = link in worker.enforced or (group, owner) in worker.enforced
        self._object_if(not wanted, f"{link} is not enforced")
        self._object_if(self.held_until.get(group, 0) > now + 1, f"an operator holds {link}")
        bridging = owner and not self.is_present((group, owner))
        for each in [*self._with_members(link), *([(group, owner)] if bridging else ())]:
            for pull in self.pulls.get(each, ()):
                self._object_if(pull.event_id in worker.heard, f"{each} was known to be pulled")
                too_soon = each == link and not bridging and now < pull.safe_until
                self._object_if(too_soon, f"{link} was returned before the pull's event could come")
        self.repairs.append((now, link))
        if self.is_present(link):
            for each in self._with_members(link):
                self.pulls.pop(each, None)
                self._muddled.discard(each)
                self._returned_at[each] = now

    def _object_if(self, condition, objection):
        if condition:
            self.objections.append(objection)


def _links_of(call):
    given = call.parameters
    if "AutoScalingGroupName" in given:
        groups = given.get("TargetGroupARNs") or given["LoadBalancerNames"]
        return [(_name(group), given["AutoScalingGroupName"]) for group in groups]
    if "Instances" in given:
        return [(given["LoadBalancerName"], each["InstanceId"]) for each in given["Instances"]]
    return [(_name(given["TargetGroupArn"]), each["Id"]) for each in given["Targets"]]


def _name(identifier):
    return identifier.split("/")[1] if identifier.startswith("arn:") else identifier
