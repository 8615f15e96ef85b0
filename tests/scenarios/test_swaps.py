"""A tool that drops links by accident also replaces them on purpose. The manifest is stale."""

import pytest

from retether.sandbox.actors import CLOUDFORMATION, PULUMI, TERRAFORM
from tests.scenarios.support import (
    AFTER_DRAIN,
    EVENT_DELAY,
    PAST_EVERY_WAIT,
    each_actor,
    removals,
)
from tests.support import (
    SETTLE,
    emails,
    entry,
    group_of_instances,
    group_with_asg,
    protect,
    reasons,
    writes,
)

pytestmark = pytest.mark.options(event_delay_seconds=EVENT_DELAY)

FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:api"


@pytest.fixture
def old_alias(fleet):
    fleet.target_group("api", target_type="lambda")
    fleet.register("api", alias := f"{FUNCTION}:old")
    protect(fleet, entry("api", targets=[alias]))
    return alias


@each_actor("tool", CLOUDFORMATION, TERRAFORM)
@pytest.mark.parametrize("pause", [1, 20])
def test_33_a_lambda_group_is_left_for_its_new_alias(box, fleet, old_alias, tool, pause):
    fleet.deregister("api", old_alias, by=tool)
    box.run(pause)
    fleet.register("api", f"{FUNCTION}:new", by=tool)
    box.run(AFTER_DRAIN)

    assert fleet.registered("api") == {f"{FUNCTION}:new"}
    assert writes(box) == []
    assert reasons(box) == {old_alias: "superseded"}


def test_33_a_lambda_group_that_stays_empty_is_alerted_and_refilled(box, fleet, old_alias):
    fleet.deregister("api", old_alias, by=CLOUDFORMATION)
    box.run(EVENT_DELAY)
    assert "outage" in box.alerts[0].subject
    box.run(180)

    assert fleet.registered("api") == {old_alias}


@each_actor("tool", CLOUDFORMATION, TERRAFORM, PULUMI)
@pytest.mark.parametrize("attached_at_creation", [True, False])
def test_34_blue_stays_out_though_one_selector_matches_both(box, fleet, tool, attached_at_creation):
    group_with_asg(fleet, tags={"app": "web"})
    protect(fleet, entry("web", asgs=[{"tags": {"app": "web"}}]))

    fleet.asg("web-green", groups=["web"] * attached_at_creation, tags={"app": "web"}, by=tool)
    if not attached_at_creation:
        fleet.attach("web-green", "web", by=tool)
    box.run(600)
    fleet.detach("web-blue", "web", by=tool)
    box.run(PAST_EVERY_WAIT)

    assert fleet.attached("web") == {"web-green"}
    assert writes(box) == []


def test_34_blue_is_still_out_once_the_swap_is_hours_old(box, fleet):
    group_with_asg(fleet, tags={"app": "web"})
    protect(fleet, entry("web", asgs=[{"tags": {"app": "web"}}]))

    fleet.asg("web-green", groups=["web"], tags={"app": "web"}, by=CLOUDFORMATION)
    box.run(600)
    fleet.detach("web-blue", "web", by=CLOUDFORMATION)
    box.run(3 * 3600)

    assert writes(box) == []


def test_34_blue_returns_if_another_tool_brought_green(box, fleet, let_repair):
    group_with_asg(fleet, tags={"app": "web"})
    protect(fleet, entry("web", asgs=[{"tags": {"app": "web"}}]))

    fleet.asg("web-green", groups=["web"], tags={"app": "web"}, by=CLOUDFORMATION)
    box.run(600)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    let_repair(EVENT_DELAY + SETTLE)

    assert fleet.attached("web") == {"web-blue", "web-green"}


@pytest.mark.parametrize("pause", [-600, 0, 600], ids=["new-first", "together", "old-first"])
def test_a_swapped_target_ends_up_out_in_any_order(box, fleet, pause):
    old, other = instances = group_of_instances(fleet)
    (new,) = fleet.instances(1)
    protect(fleet, entry("web", targets=instances))

    steps = [(fleet.deregister, old), (fleet.register, new)]
    for change, host in reversed(steps) if pause < 0 else steps:
        change("web", host, by=TERRAFORM)
        box.run(abs(pause))
    box.run(AFTER_DRAIN)

    assert fleet.registered("web") == {new, other}
    assert reasons(box) == {f"{old}:80": "superseded"}
    assert bool(writes(box)) == (pause > 0)


@pytest.mark.parametrize("lost", ["add", "removal", "both"])
def test_a_swap_whose_events_are_lost_is_found_in_history(box, fleet, lost):
    old, other = instances = group_of_instances(fleet)
    (new,) = fleet.instances(1)
    protect(fleet, entry("web", targets=instances))

    box.events.drop = lost != "removal"
    fleet.register("web", new, by=TERRAFORM)
    box.run(600)
    box.events.drop = lost != "add"
    fleet.deregister("web", old, by=TERRAFORM)
    box.events.drop = False
    box.run(PAST_EVERY_WAIT + AFTER_DRAIN)

    assert fleet.registered("web") == {new, other}


def test_one_new_target_for_two_old_ones_is_no_swap(box, fleet, let_repair):
    old, (new,) = group_of_instances(fleet), fleet.instances(1)
    protect(fleet, entry("web", targets=old))

    fleet.register("web", new, by=TERRAFORM)
    fleet.deregister("web", *old, by=TERRAFORM)
    let_repair(120)

    assert fleet.registered("web") == {new, *old}
    assert removals(box) == []


def test_a_swap_is_taken_back_only_once_the_successor_is_healthy(box, fleet, let_repair):
    (old,), (new,) = group_of_instances(fleet, size=1), fleet.instances(1)
    protect(fleet, entry("web", targets=[old]))
    fleet.deregister("web", old, by=TERRAFORM)
    let_repair(60)

    fleet.register("web", new, by=TERRAFORM)
    fleet.set_health("web", new, "unhealthy")
    box.run(600)
    assert fleet.registered("web") == {old, new}
    assert removals(box) == []

    fleet.set_health("web", new, None)
    box.run(AFTER_DRAIN)
    assert fleet.registered("web") == {new}
    assert f"Taken back: {old}" in emails(box)[-1]
