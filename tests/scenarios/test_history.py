"""With no event, the evidence has to come from CloudTrail's history, or nothing is written."""

import pytest

from retether.sandbox.actors import BACKSTAGE, CONSOLE, TERRAFORM
from tests.scenarios.support import (
    AFTER_DRAIN,
    EVENT_DELAY,
    HISTORY_DELAY,
    PAST_EVERY_WAIT,
    SWEEP,
    severities,
    unheard,
)
from tests.support import (
    emails,
    entry,
    group_of_instances,
    group_with_asg,
    manifest,
    protect,
    reasons,
    refuse,
    writes,
)

pytestmark = pytest.mark.options(event_delay_seconds=EVENT_DELAY)

events_lost_or_no_trail = pytest.mark.parametrize(
    "silence", ["events-lost", pytest.param("no-trail", marks=pytest.mark.options(trail=False))]
)


@events_lost_or_no_trail
@pytest.mark.parametrize("history_delay", [120, HISTORY_DELAY])
def test_37_history_tells_a_pull_from_churn(box, fleet, silence, history_delay):
    pulled, churned, other = hosts = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=hosts))

    box.events.calls.delay_seconds = history_delay
    unheard(box, fleet.deregister, "web", pulled, by=CONSOLE)
    unheard(box, fleet.deregister, "web", churned, by=TERRAFORM)
    box.run(history_delay + SWEEP + 60)
    assert fleet.registered("web") == {churned, other}

    box.run(PAST_EVERY_WAIT)
    assert {t["Id"] for call in writes(box) for t in call.parameters["Targets"]} == {churned}
    assert reasons(box) == {f"{pulled}:80": "deliberate_removal"}
    assert any(CONSOLE.arn in email for email in emails(box))


@pytest.mark.options(trail=False)
@pytest.mark.parametrize(
    ("remover", "attached"),
    [(TERRAFORM, {"web-blue"}), (CONSOLE, set())],
    ids=["terraform", "console"],
)
def test_37_with_no_trail_an_outage_is_alerted_and_then_judged(box, fleet, remover, attached):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    box.events.calls.delay_seconds = 600
    fleet.detach("web-blue", "web", by=remover)
    box.run(SWEEP)
    assert writes(box) == []
    assert "outage" in emails(box)[severities(box).index("critical")]
    assert any("no trail" in alert.subject for alert in box.alerts)

    box.run(PAST_EVERY_WAIT)
    assert fleet.attached("web") == attached
    assert bool(writes(box)) == bool(attached)


@pytest.mark.parametrize("is_heard", [False, True], ids=["both-lost", "only-the-pull-lost"])
def test_37_a_lost_pull_outranks_terraforms_later_removal(box, fleet, is_heard):
    pulled, other = hosts = group_of_instances(fleet)
    protect(fleet, entry("web", targets=hosts))

    box.events.calls.delay_seconds = HISTORY_DELAY
    unheard(box, fleet.deregister, "web", pulled, by=CONSOLE)
    box.run(60)
    box.events.calls.delay_seconds, box.events.drop = 60, not is_heard
    fleet.deregister("web", pulled, by=TERRAFORM)
    box.events.drop = False
    box.run(PAST_EVERY_WAIT + AFTER_DRAIN)

    assert fleet.registered("web") == {other}
    assert reasons(box) == {f"{pulled}:80": "deliberate_removal"}


def test_what_aws_itself_lost_is_restored_once_history_has_caught_up(box, fleet):
    hosts = group_of_instances(fleet)
    protect(fleet, entry("web", targets=hosts))

    fleet.deregister("web", hosts[0], by=BACKSTAGE)
    box.run(HISTORY_DELAY)
    assert writes(box) == []

    box.run(SWEEP + 120)
    assert fleet.registered("web") == set(hosts)


@pytest.mark.parametrize("code", ["AccessDenied", "ThrottlingException"])
@pytest.mark.parametrize("size", [3, 1])
def test_nothing_is_written_while_history_cannot_be_read(box, fleet, code, size):
    hosts = group_of_instances(fleet, size=size)
    protect(fleet, entry("web", targets=hosts))

    refusal = refuse(box, "LookupEvents", code)
    unheard(box, fleet.deregister, "web", hosts[0], by=TERRAFORM)
    box.run(PAST_EVERY_WAIT + 600)
    assert writes(box) == []
    assert any(hosts[0] in email and "reconcile web --apply" in email for email in emails(box))

    box.before_call.remove(refusal)
    box.run(AFTER_DRAIN)
    assert fleet.registered("web") == set(hosts)


@pytest.mark.parametrize("in_outage", [False, True])
def test_a_manifest_alone_cannot_add_a_link(box, fleet, cli, in_outage):
    fleet.target_group("web")
    serving, (stranger,) = fleet.instances(0 if in_outage else 1), fleet.instances(1)
    for host in serving:
        fleet.register("web", host)
    fleet.asg("named", size=1), fleet.asg("selected-1", size=1)

    asgs = ["named", {"name_prefix": "selected-"}]
    protect(fleet, entry("web", asgs=asgs, targets=[*serving, stranger]))
    box.run(PAST_EVERY_WAIT)
    assert writes(box) == []
    assert reasons(box) == dict.fromkeys(
        [f"{stranger}:80", "named", "selected-1"], "never_in_place"
    )
    assert "retether reconcile web --apply" in emails(box)[0]

    assert cli("reconcile", "web", "--apply").code == 0
    assert fleet.attached("web") == {"named", "selected-1"}
    assert stranger in fleet.registered("web")


@pytest.mark.parametrize("occasion", ["group-recreated", "other-host-churned"])
def test_evidence_about_something_else_does_not_admit_a_new_link(box, fleet, occasion):
    (host,), (stranger,) = group_of_instances(fleet, size=1), fleet.instances(1)
    protect(fleet, entry("web", targets=[host]))
    fleet.publish("fleet.yaml", manifest(entry("web", targets=[host, stranger])))
    box.run(30)

    if occasion == "group-recreated":
        fleet.delete_group("web", by=TERRAFORM)
        fleet.target_group("web", by=TERRAFORM)
    else:
        fleet.deregister("web", host, by=TERRAFORM)
    box.run(PAST_EVERY_WAIT)

    assert fleet.registered("web") == {host}
