"""Places where AWS answers in a way that is easy to misread."""

import pytest

from retether.sandbox.actors import BACKSTAGE, TERRAFORM
from tests.support import SETTLE, entry, group_of_instances, group_with_asg, protect


@pytest.mark.parametrize(("state", "at_once"), [("internal_error", True), ("unavailable", False)])
def test_an_unavailable_target_serves_only_if_its_checks_are_off(box, fleet, state, at_once):
    kept, lost = group_of_instances(fleet)
    protect(fleet, entry("web", targets=[kept, lost]))
    fleet.set_health("web", kept, state)

    fleet.deregister("web", lost, by=TERRAFORM)
    box.run()
    assert (lost in fleet.registered("web")) is at_once
    box.run(SETTLE)
    assert lost in fleet.registered("web")


@pytest.mark.options(drain_seconds=0)
@pytest.mark.parametrize(
    ("zone", "cross_zone"), [("us-east-1b", "false"), ("us-east-1b", "true"), ("all", "true")]
)
def test_an_address_outside_the_vpc_returns_to_the_zone_that_it_had(box, fleet, zone, cross_zone):
    arn, elbv2 = fleet.target_group("far", target_type="ip"), box.client("elbv2", BACKSTAGE)
    setting = {"Key": "load_balancing.cross_zone.enabled", "Value": cross_zone}
    elbv2.modify_target_group_attributes(TargetGroupArn=arn, Attributes=[setting])
    target = {"Id": "192.168.0.9", "Port": 80, "AvailabilityZone": zone}
    fleet.register("far", target)
    protect(fleet, entry("far", targets=[target["Id"]]))

    fleet.deregister("far", target, by=TERRAFORM)
    box.run()

    found = elbv2.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
    assert [each["Target"] for each in found] == [target]


@pytest.mark.options(asg_lag_seconds=3, drain_seconds=0)
class TestAnAsgWithTooManyChangesAtOnce:
    @pytest.fixture(autouse=True)
    def busy(self, box, fleet):
        others = [fleet.target_group(f"other-{number}") for number in range(10)]
        group_with_asg(fleet, "web", "app")
        protect(fleet, entry("web", asgs=["app"]))
        box.events.pause()
        fleet.detach("app", "web", by=TERRAFORM)
        box.run(10)
        box.client("autoscaling", TERRAFORM).attach_load_balancer_target_groups(
            AutoScalingGroupName="app", TargetGroupARNs=others
        )

    def refusals(self, box):
        return [c for c in box.calls if c.operation.startswith("Attach") and not c.accepted]

    def test_the_worker_tries_again_soon(self, box, fleet):
        box.events.resume()
        box.run(8)
        assert self.refusals(box)
        assert fleet.attached("web") == {"app"}

    def test_reconcile_waits_its_turn(self, box, fleet, cli):
        assert cli("reconcile", "--apply").code == 0
        assert self.refusals(box)
        assert fleet.attached("web") == {"app"}


@pytest.mark.parametrize("batch_hops", ["fewest", "first", "most"])
class TestRechecksThatShareBatches:
    @pytest.fixture
    def options(self, batch_hops):
        return {"batch_hops": batch_hops, "write_during_drain": "lost"}

    def test_none_is_dropped_as_a_loop(self, box, fleet):
        names = [f"web-{number}" for number in range(6)]
        for name in names:
            fleet.target_group(name)
            fleet.asg(f"{name}-app", groups=[name])
        protect(fleet, *(entry(name, asgs=[f"{name}-app"]) for name in names))
        for name in names:
            fleet.detach(f"{name}-app", name, by=TERRAFORM, traffic_source=True)
            box.run(60)
        box.run(900)

        assert [name for name in names if not fleet.attached(name)] == []
        box.run(900)  # Each repair is followed by a look at CloudTrail's history.
        assert [each.error for each in box.invocations if each.error] == []
        assert box.queued() == []
