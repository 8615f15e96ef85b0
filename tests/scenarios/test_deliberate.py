"""Removals by callers that meant them. The manifest is stale: it still lists what was removed."""

import pytest

from retether.sandbox.actors import (
    AGENT,
    ANSIBLE,
    AWS_CLI,
    BOTO3,
    CONSOLE,
    KUBERNETES,
    SCRIPT,
    SYSTEMS_MANAGER,
    TERRAFORM,
)
from tests.scenarios.support import (
    EVENT_DELAY,
    PAST_EVERY_WAIT,
    each_actor,
    group_of_addresses,
    restoring,
    severities,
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


@pytest.mark.parametrize("registers_first", [True, False])
def test_29_a_failover_leaves_only_the_new_primary(box, fleet, registers_first):
    (old,), new = group_of_addresses(fleet, 1), fleet.address()
    protect(fleet, entry("web", targets=[old]))

    if registers_first:
        fleet.register("web", new, by=SCRIPT)
    fleet.deregister("web", old, by=SCRIPT)
    if not registers_first:
        box.run(20)
        fleet.register("web", new, by=SCRIPT)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == {new}
    assert writes(box) == []


def test_29_a_failover_by_a_caller_under_restore_ends_with_the_new_primary(box, fleet):
    (old,), new = group_of_addresses(fleet, 1), fleet.address()
    protect(fleet, entry("web", targets=[old]), **restoring(SCRIPT))

    fleet.register("web", new, by=SCRIPT)
    fleet.deregister("web", old, by=SCRIPT)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == {new}
    assert writes(box) == []


@pytest.mark.parametrize("size", [3, 1])
def test_30_a_host_stays_out_while_it_is_patched(box, fleet, size):
    patched, *_ = instances = group_of_instances(fleet, size=size)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", patched, by=SYSTEMS_MANAGER)
    box.run(EVENT_DELAY)
    assert severities(box) == ["critical"] * (size == 1)
    box.run(35 * 60)
    fleet.register("web", patched, by=SYSTEMS_MANAGER)
    box.run(60)

    assert writes(box) == []
    assert reasons(box) == {}


@each_actor("person", BOTO3, AGENT)
@pytest.mark.parametrize("is_member", [False, True], ids=["target", "member"])
def test_31_a_person_with_any_tool_is_obeyed(box, fleet, person, is_member):
    pulled, *others = hosts = (group_with_asg if is_member else group_of_instances)(fleet, size=3)
    protect(fleet, entry("web", asgs=["web-blue"]) if is_member else entry("web", targets=hosts))

    fleet.deregister("web", pulled, by=person)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == set(others)
    assert writes(box) == []
    assert reasons(box) == {f"{pulled}:80": "deliberate_removal"}
    (alert,) = emails(box)
    assert person.arn in alert


@pytest.mark.parametrize("pods", [3, 1])
def test_32_a_retired_pods_address_stays_out(box, fleet, pods):
    retired, *others = addresses = group_of_addresses(fleet, pods)
    protect(fleet, entry("web", targets=addresses))

    fleet.deregister("web", retired, by=KUBERNETES)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == set(others)
    assert writes(box) == []


@pytest.mark.parametrize("one_by_one", [False, True])
def test_40_pulling_most_targets_is_alerted_at_once(box, fleet, one_by_one):
    kept, *pulled = instances = group_of_instances(fleet, size=10)
    protect(fleet, entry("web", targets=instances))

    for batch in [[host] for host in pulled] if one_by_one else [pulled]:
        fleet.deregister("web", *batch, by=SCRIPT)
        box.run(1)
    box.run(EVENT_DELAY)
    assert SCRIPT.arn in emails(box)[0]
    assert "retether release web" in emails(box)[0]

    box.run(PAST_EVERY_WAIT)
    assert fleet.registered("web") == {kept}
    assert writes(box) == []
    assert len(box.alerts) <= 2, "one alert for each host would bury the first"


def test_40_pulling_half_of_the_targets_is_not_urgent(box, fleet):
    instances = group_of_instances(fleet, size=4)
    protect(fleet, entry("web", targets=instances))

    fleet.deregister("web", *instances[:2], by=ANSIBLE)
    box.run(590)

    assert (writes(box), box.alerts) == ([], [])


def respell(box, key, spelling):
    """Change a key wherever it is in a call's parameters, in the event and the history alike."""

    def change(node):
        if isinstance(node, dict):
            if key in node:
                node[spelling] = node.pop(key)
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            change(child)

    box.events.alter.append(lambda event: change(event["detail"].get("requestParameters")))


@pytest.mark.parametrize("spelling", ["Identifier", "trafficSourceIdentifier"])
def test_42_a_detach_that_is_spelt_in_another_way_is_held(box, fleet, spelling):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    respell(box, "identifier", spelling)
    fleet.detach("web-blue", "web", by=CONSOLE, traffic_source=True)
    box.run(PAST_EVERY_WAIT)

    assert writes(box) == []
    assert reasons(box) == {"web-blue": "deliberate_removal"}


@pytest.mark.parametrize(
    ("classic", "key", "spelling"),
    [
        (True, "instanceId", "instanceID"),
        (True, "instances", "Instances"),
        (False, "id", "targetId"),
        (False, "targetGroupArn", "targetGroupARN"),
    ],
)
def test_42_a_pull_that_is_spelt_in_another_way_is_held(box, fleet, classic, key, spelling):
    pulled, other = instances = group_of_instances(fleet, classic=classic)
    listed = [entry("web", targets=instances)]
    protect(fleet, classic=listed) if classic else protect(fleet, *listed)

    respell(box, key, spelling)
    fleet.deregister("web", pulled, by=CONSOLE)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == {other}
    assert writes(box) == []
    assert list(reasons(box).values()) == ["deliberate_removal"]


def test_42_an_unreadable_pull_is_not_undone_along_with_terraforms_churn(box, fleet):
    pulled, other = instances = group_of_instances(fleet)
    protect(fleet, entry("web", targets=instances))

    respell(box, "id", "targetId")
    fleet.deregister("web", pulled, by=CONSOLE)
    box.events.alter.clear()
    box.run(30)
    fleet.deregister("web", *instances, by=TERRAFORM)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == {other}


@each_actor("puller", AWS_CLI, SCRIPT)
@pytest.mark.parametrize("is_listed_later", [False, True])
def test_43_a_pull_from_an_unlisted_group_can_be_seen_and_released(
    box, fleet, cli, let_repair, puller, is_listed_later
):
    pulled, other = instances = group_of_instances(fleet)
    box.run(20)

    fleet.deregister("web", pulled, by=puller)
    box.run(60)
    if is_listed_later:
        protect(fleet, entry("web", targets=instances))
        assert fleet.registered("web") == {other}
    (hold,) = cli("status", "--format", "json").json["holds"]
    assert (hold["group"], hold["kind"], hold["by"]) == ("web", "deliberate", puller.arn)
    assert hold["link"].startswith(pulled)

    assert "Released web." in cli("release", "web").out
    assert cli("status", "--format", "json").json["holds"] == []
    let_repair(4 * SETTLE)
    assert fleet.registered("web") == (set(instances) if is_listed_later else {other})
