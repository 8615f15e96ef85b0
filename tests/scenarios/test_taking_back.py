"""Repairs that prove wrong, and the limits on taking one back."""

import pytest

from retether.sandbox.actors import AWS_CLI, CONSOLE, SCRIPT, TERRAFORM
from tests.scenarios.support import (
    AFTER_DRAIN,
    EVENT_DELAY,
    PAST_EVERY_WAIT,
    SWEEP,
    each_actor,
    removals,
    traffic_sources,
)
from tests.support import (
    SETTLE,
    emails,
    entry,
    group_of_instances,
    group_with_asg,
    manifest,
    protect,
    reasons,
    writes,
)

pytestmark = pytest.mark.options(event_delay_seconds=EVENT_DELAY)


@pytest.fixture
def repaired(box, fleet, let_repair):
    """Two hosts, of which retether has restored the first."""
    hosts = group_of_instances(fleet)
    protect(fleet, entry("web", targets=hosts))
    fleet.deregister("web", hosts[0], by=TERRAFORM)
    let_repair(EVENT_DELAY + SETTLE + 30)
    assert fleet.registered("web") == set(hosts)
    return hosts


def list_only(fleet, *targets):
    fleet.publish("fleet.yaml", manifest(entry("web", targets=targets)), by=TERRAFORM)


@pytest.mark.parametrize("classic", [False, True], ids=["target-group", "classic"])
@pytest.mark.parametrize("pause", [5, AFTER_DRAIN])
def test_35_a_destroy_leaves_no_deleted_group_on_the_asg(box, fleet, classic, pause):
    group_with_asg(fleet, asg="theirs", classic=classic)
    listed = [entry("web", asgs=["theirs"])]
    protect(fleet, classic=listed) if classic else protect(fleet, *listed)

    fleet.detach("theirs", "web", by=TERRAFORM)
    box.run(pause)
    assert writes(box), "until the group goes, this looks like any other outage"
    fleet.delete_group("web", by=TERRAFORM)
    box.run(AFTER_DRAIN)

    assert traffic_sources(box, "theirs") == {}


@pytest.mark.parametrize("hitch", ["manifest-destroyed", "event-lost", "name-reused"])
def test_35_the_deleted_group_goes_whatever_else_the_destroy_does(box, fleet, let_repair, hitch):
    group_with_asg(fleet, asg="theirs")
    protect(fleet, entry("web", asgs=["theirs"]))
    fleet.detach("theirs", "web", by=TERRAFORM)
    let_repair(5)
    deleted = fleet.identifier("web")

    if hitch == "manifest-destroyed":
        fleet.unpublish("fleet.yaml", by=TERRAFORM)
        box.run(5)
    box.events.drop = hitch == "event-lost"
    fleet.delete_group("web", by=TERRAFORM)
    if hitch == "name-reused":
        fleet.target_group("web", by=TERRAFORM)
    box.run(SWEEP + 60)

    assert deleted not in traffic_sources(box, "theirs")


@pytest.mark.parametrize("in_outage", [True, False])
@pytest.mark.parametrize("file_follows_after", [10, 600])
def test_36_what_the_manifest_drops_late_ends_up_out(box, fleet, in_outage, file_follows_after):
    group_with_asg(fleet)
    retired, kept = fleet.instances(2)
    fleet.register("web", retired, kept)
    protect(fleet, entry("web", asgs=["web-blue"], targets=[retired, kept]))

    fleet.set_health("web", kept, "unhealthy" if in_outage else None)
    fleet.deregister("web", retired, by=TERRAFORM)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run(file_follows_after)
    assert bool(writes(box)) == (in_outage or file_follows_after > SETTLE)
    fleet.set_health("web", kept, None)
    list_only(fleet, kept)
    box.run(AFTER_DRAIN)

    assert fleet.attached("web") == set()
    assert fleet.registered("web") == {kept}
    assert reasons(box) == {}


@each_actor("person", CONSOLE, SCRIPT)
@pytest.mark.parametrize("pulls_first", [True, False])
@pytest.mark.parametrize("late_by", [20, 420, None], ids=["late", "very-late", "lost"])
def test_38_a_pull_that_a_repair_undid_is_taken_back(box, fleet, person, pulls_first, late_by):
    pulled, *others = hosts = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=hosts))

    def pull():
        box.events.delay, box.events.drop = late_by or 0, late_by is None
        fleet.deregister("web", pulled, by=person)
        box.events.delay, box.events.drop = EVENT_DELAY, False

    steps = [pull, lambda: fleet.deregister("web", *hosts, by=TERRAFORM)]
    for step in steps if pulls_first else reversed(steps):
        step()
        box.run(1)
    box.run(late_by + AFTER_DRAIN if late_by else PAST_EVERY_WAIT + AFTER_DRAIN)

    assert fleet.registered("web") == set(others)
    assert reasons(box) == {f"{pulled}:80": "deliberate_removal"}
    assert {t["Id"] for call in removals(box) for t in call.parameters["Targets"]} <= {pulled}
    assert any(person.arn in email for email in emails(box))


def test_38_a_pulled_member_that_an_attach_brought_back_is_taken_back(box, fleet):
    pulled, *others = group_with_asg(fleet, size=3)
    protect(fleet, entry("web", asgs=["web-blue"]))

    box.events.delay = 420
    fleet.deregister("web", pulled, by=CONSOLE)
    box.events.delay = EVENT_DELAY
    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run(420 + AFTER_DRAIN)

    assert fleet.attached("web") == {"web-blue"}
    assert fleet.registered("web") == set(others)


def test_38_a_host_that_the_person_has_put_back_stays(box, fleet):
    pulled, *_ = hosts = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=hosts))

    box.events.delay = 600
    fleet.deregister("web", pulled, by=CONSOLE)
    box.events.delay = EVENT_DELAY
    fleet.deregister("web", *hosts, by=TERRAFORM)
    box.run(AFTER_DRAIN)
    fleet.register("web", pulled, by=CONSOLE)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == set(hosts)
    assert removals(box) == []


def test_a_withdrawn_repair_is_taken_back_with_an_alert(box, fleet, repaired):
    withdrawn, kept = repaired

    list_only(fleet, kept)
    box.run(60)

    assert fleet.registered("web") == {kept}
    assert f"Taken back: {withdrawn}" in emails(box)[-1]


@pytest.mark.options(parameters={"TakeBack": "false"})
def test_a_stack_that_cannot_remove_alerts_with_the_command(box, fleet, repaired):
    withdrawn, kept = repaired

    list_only(fleet, kept)
    box.run(60)

    assert removals(box) == []
    assert reasons(box) == {f"{withdrawn}:80": "wrongly_restored"}
    command = f"aws elbv2 deregister-targets --target-group-arn {fleet.identifier('web')}"
    assert f"{command} --targets Id={withdrawn},Port=80" in emails(box)[-1]


def test_nothing_is_taken_back_until_the_stop_switch_is_off(box, fleet, cli, repaired):
    _, kept = repaired

    assert cli("hold", "--all", "--for", "1h", "--reason", "change freeze").code == 0
    list_only(fleet, kept)
    box.run(SWEEP + 60)
    assert removals(box) == []

    assert cli("release", "--all").code == 0
    box.run(60)
    assert fleet.registered("web") == {kept}


@each_actor("adder", AWS_CLI, TERRAFORM)
@pytest.mark.parametrize("removed_first", [False, True])
def test_what_someone_else_has_added_since_is_not_taken_back(
    box, fleet, repaired, adder, removed_first
):
    host, kept = repaired

    if removed_first:
        fleet.deregister("web", host, by=AWS_CLI)
        box.run(AFTER_DRAIN)
    fleet.register("web", host, by=adder)
    box.run(30)
    list_only(fleet, kept)
    box.run(SWEEP + 60)

    assert fleet.registered("web") == {host, kept}
    assert removals(box) == []


def test_a_withdrawal_never_takes_the_last_healthy_target(box, fleet, repaired):
    withdrawn, kept = repaired

    fleet.set_health("web", kept, "unhealthy")
    list_only(fleet, kept)
    box.run(SWEEP + 60)

    assert removals(box) == []
    assert reasons(box) == {f"{withdrawn}:80": "wrongly_restored"}
    assert "would leave no healthy target" in emails(box)[-1]
    assert "aws elbv2 deregister-targets" in emails(box)[-1]


def test_a_withdrawal_more_than_an_hour_later_is_only_reported(box, fleet, repaired):
    withdrawn, kept = repaired

    box.run(3600)
    list_only(fleet, kept)
    box.run(60)

    assert removals(box) == []
    assert reasons(box) == {f"{withdrawn}:80": "no_longer_wanted"}


@pytest.mark.parametrize("change", ["file-removed", "entry-removed", "file-broken", "link-moved"])
def test_only_a_file_that_keeps_the_entry_can_withdraw_a_link(box, fleet, repaired, change):
    host, kept = repaired

    if change == "file-removed":
        fleet.unpublish("fleet.yaml")
    elif change == "entry-removed":
        fleet.target_group("other")
        fleet.publish("fleet.yaml", manifest(entry("other")))
    elif change == "file-broken":
        fleet.publish("fleet.yaml", manifest(entry("web", targets=[kept], misspelt=True)))
    else:
        fleet.publish("second.yaml", manifest(entry("web", targets=[host])))
        list_only(fleet, kept)
    box.run(SWEEP + 60)

    assert fleet.registered("web") == {host, kept}
    assert removals(box) == []
