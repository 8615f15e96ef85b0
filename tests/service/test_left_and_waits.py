"""The guards that no scenario reaches."""

import pytest

from retether.sandbox.actors import TERRAFORM
from tests.support import (
    SETTLE,
    entry,
    group_of_instances,
    group_with_asg,
    protect,
    reasons,
    writes,
)


@pytest.mark.parametrize(
    ("change", "reason"), [("set_deleting", "asg_deleting"), ("set_operator", "asg_operated")]
)
def test_an_asg_that_is_not_ours_to_change(box, fleet, change, reason):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=TERRAFORM)
    getattr(fleet, change)("web-blue")
    box.run(400)

    assert (writes(box), reasons(box)) == ([], {"web-blue": reason})


def test_a_gone_asg_whose_replacement_is_unlisted(box, fleet):
    group_with_asg(fleet, asg="web-v2")
    protect(fleet, entry("web", asgs=["web-v1"]))

    (finding,) = box.invoke("Audit")["findings"]

    assert finding["reason"] == "asg_replaced"
    assert '- "web-v2"' in finding["detail"]


def test_a_selector_does_not_put_a_serving_fleet_at_risk(box, fleet):
    group_with_asg(fleet)
    group_with_asg(fleet, "admin", asg="web-admin", health_check_type="EBS,ELB")
    protect(fleet, entry("web", asgs=[{"name_prefix": "web-"}]))
    box.run(400)
    assert (writes(box), reasons(box)) == ([], {"web-admin": "would_recycle_fleet"})

    fleet.attach("web-admin", "web")
    box.run(4000)
    box.events.drop = True
    fleet.detach("web-admin", "web", by=TERRAFORM)
    box.run(400)
    assert fleet.attached("web") == {"web-blue", "web-admin"}, "once seen there, it belongs"


def test_an_address_stays_protected_once_its_new_holder_is_registered(box, fleet):
    fleet.target_group("web", target_type="ip")
    address = fleet.address()
    fleet.register("web", address)
    protect(fleet, entry("web", targets=[address]))

    fleet.address(address)
    box.run(300)
    fleet.deregister("web", address, by=TERRAFORM)
    box.run()

    assert fleet.registered("web") == {address}


def test_a_scale_in_between_two_reads_is_no_gap(box, fleet):
    group_with_asg(fleet, size=3)
    protect(fleet, entry("web", asgs=["web-blue"]))

    def scale_in(call):
        if call.function == "Audit" and call.operation == "DescribeAutoScalingGroups":
            fleet.set_lifecycle(fleet.members("web-blue")[0], "Terminating:Wait")
            box.after_call.clear()

    box.after_call.append(scale_in)

    assert box.invoke("Audit")["status"] == "in_sync"


@pytest.mark.options(sweep_seconds=0)
@pytest.mark.parametrize("settle", [15, 100])
def test_a_wait_is_a_delayed_message_counted_from_the_first_sighting(box, fleet, settle):
    instances = group_of_instances(fleet)
    protect(fleet, entry("web", targets=instances, settle_seconds=settle))

    box.events.delay = 7
    fleet.deregister("web", instances[0], by=TERRAFORM)
    removed_at = box.clock.now()
    box.run(1500)

    assert [call.at - removed_at for call in writes(box)] == [7 + settle]


def test_an_outage_cuts_a_wait_short(box, fleet):
    first, second = group_of_instances(fleet)
    protect(fleet, entry("web", targets=[first, second], settle_seconds=300))

    fleet.deregister("web", first, by=TERRAFORM)
    box.run(100)
    assert writes(box) == []
    fleet.deregister("web", second, by=TERRAFORM)
    box.run()

    assert fleet.registered("web") == {first, second}


def test_an_attachment_to_an_unused_group_returns_after_the_long_wait(box, fleet):
    fleet.target_group("web", listener=False)
    fleet.asg("web-blue", groups=["web"])
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run(40 * SETTLE - 1)
    assert writes(box) == []
    box.run(1)

    assert fleet.attached("web") == {"web-blue"}


@pytest.mark.options(asg_lag_seconds=5)
def test_members_of_a_removing_asg_do_not_hide_an_outage(box, fleet):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run()

    assert fleet.attached("web") == {"web-blue"}


@pytest.mark.options(attach_while_removing="lost")
def test_members_go_in_directly_when_the_attach_is_lost(box, fleet):
    members = group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run()
    assert (fleet.attached("web"), fleet.registered("web")) == (set(), set(members))
    box.run(400)

    assert fleet.attached("web") == {"web-blue"}


def test_members_do_not_go_in_directly_while_the_group_serves(box, fleet):
    group_with_asg(fleet)
    fleet.asg("web-spare", groups=["web"])
    protect(fleet, entry("web", asgs=["web-blue", "web-spare"]))

    fleet.instance_refresh("web-blue", running=True)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run(400)

    assert fleet.registered("web") == set(fleet.members("web-spare"))


@pytest.mark.parametrize(
    ("options", "mode"), [({}, "observe"), ({"parameters": {"ReadOnly": "true"}}, "enforce")]
)
def test_observing_writes_nothing_and_says_what_it_would_do(box, fleet, cli, mode):
    brief, lasting, _ = instances = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=instances), mode=mode)

    fleet.deregister("web", brief, by=TERRAFORM)
    box.run(2)
    fleet.register("web", brief, by=TERRAFORM)
    box.run(400)
    assert box.alerts == [], "enforcing would have done nothing either"

    fleet.deregister("web", lasting, by=TERRAFORM)
    box.run(2000)
    assert writes(box) == []
    assert [alert.subject for alert in box.alerts] == ["[retether] web: would restore 1 link"]
    assert cli("reconcile", "--apply").code == 1
    assert lasting not in fleet.registered("web")


@pytest.mark.parametrize("kind", ["member", "traffic source"])
def test_a_stale_read_does_not_cut_a_long_wait(box, fleet, kind):
    members = group_with_asg(fleet)
    fleet.register("web", *fleet.instances(1))  # It keeps the group out of an outage.
    protect(fleet, entry("web", asgs=["web-blue"], settle_seconds=300 if kind == "member" else 15))

    box.stale_reads(10)
    if kind == "member":
        fleet.deregister("web", members[0], by=TERRAFORM)
    else:
        fleet.detach("web-blue", "web", by=TERRAFORM, traffic_source=True)
    box.run(290)

    assert writes(box) == []


@pytest.mark.options(write_during_drain="lost", drain_seconds=100, sweep_seconds=0)
def test_retries_of_a_lost_write_outlast_the_drain(box, fleet):
    instances = group_of_instances(fleet)
    protect(fleet, entry("web", targets=instances), settle_seconds=1)

    fleet.deregister("web", *instances, by=TERRAFORM)
    box.run(110)

    assert fleet.registered("web") == set(instances)


def test_an_address_is_remembered_while_its_manifest_is_broken(box, fleet):
    fleet.target_group("web", target_type="ip")
    address = fleet.address()
    fleet.register("web", address)
    protect(fleet, entry("web", targets=[address]))
    protect(fleet, entry("web"), name="other.yaml")

    fleet.publish("fleet.yaml", "version: [")
    box.run(10)
    fleet.deregister("web", address, by=TERRAFORM)
    fleet.address(address)
    protect(fleet, entry("web", targets=[address]))
    box.run(100)

    assert reasons(box) == {f"{address}:80": "address_reassigned"}
