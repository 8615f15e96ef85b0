"""What several files of scenarios do and ask."""

import pytest

from retether.sandbox.actors import TERRAFORM
from tests.support import writes

DRAIN = 300
AFTER_DRAIN = DRAIN + 90
"""By then a write that the drain defeated has been made again."""
EVENT_DELAY = 3
SWEEP = 300
HISTORY_DELAY = 900
"""The longest that a call takes to show in CloudTrail's history."""
PAST_EVERY_WAIT = SWEEP + HISTORY_DELAY + 120
"""By then a sweep has seen the gap, and the history has given its last word on it."""
DETACH_TIMEOUT = 1800
"""How long Terraform waits for a traffic source to go."""

either_way_members_affect_removing = pytest.mark.parametrize(
    "prolongs",
    [
        pytest.param(answer, marks=pytest.mark.options(members_prolong_removing=answer), id=name)
        for name, answer in (("removing-ends", False), ("removing-prolonged", True))
    ],
)


def each_actor(name, *actors):
    return pytest.mark.parametrize(name, actors, ids=lambda actor: actor.name)


def restoring(actor):
    """The manifest's settings that make this caller's removals accidents."""
    return {"callers": {"restore": [actor.arn.rpartition("/")[0] + "/*"]}}


def group_of_addresses(fleet, size, name="web"):
    fleet.target_group(name, target_type="ip")
    addresses = [fleet.address() for _ in range(size)]
    fleet.register(name, *addresses)
    return addresses


def set_drain(fleet, group, seconds):
    fleet.box.client("elbv2").modify_target_group_attributes(
        TargetGroupArn=fleet.identifier(group),
        Attributes=[{"Key": "deregistration_delay.timeout_seconds", "Value": str(seconds)}],
    )


def delete_asg(box, name, by=TERRAFORM):
    box.client("autoscaling", by).delete_auto_scaling_group(
        AutoScalingGroupName=name, ForceDelete=True
    )


def traffic_sources(box, asg):
    """The state of each group that the ASG lists."""
    found = box.client("autoscaling").describe_traffic_sources(AutoScalingGroupName=asg)
    return {source["Identifier"]: source["State"] for source in found["TrafficSources"]}


def wait_for_detach(box, asg):
    """Poll as Terraform does after DetachTrafficSources, and fail where the apply would."""
    give_up_at = box.clock.now() + DETACH_TIMEOUT
    while states := set(traffic_sources(box, asg).values()):
        assert states <= {"Removing", "Removed"}, "the apply fails on an unexpected state"
        assert box.clock.now() < give_up_at, "the apply times out"
        box.run(10)


def unheard(box, change, *arguments, **named):
    """Make a change whose events are lost."""
    box.events.drop = True
    change(*arguments, **named)
    box.events.drop = False


def removals(box):
    """The attempts of the stack's functions to take a link out."""
    return [call for call in writes(box) if call.operation.startswith(("Deregister", "Detach"))]


def severities(box):
    return [alert.attributes["severity"] for alert in box.alerts]
