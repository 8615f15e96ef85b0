import shlex

import pytest

from tests.cli.support import operator_writes
from tests.support import OPERATOR, RunningClock, entry, group_of_instances, protect, refuse


@pytest.fixture
def installed(box, fleet):
    """A stack with a manifest and a subscriber, which has yet to sweep."""
    protect(fleet, entry("web", targets=group_of_instances(fleet)))
    queue = box.client("sqs").create_queue(QueueName="pager")["QueueUrl"]
    arn = f"arn:aws:sqs:us-east-1:123456789012:{queue.rpartition('/')[2]}"
    box.client("sns").subscribe(TopicArn=box.outputs["TopicArn"], Protocol="sqs", Endpoint=arn)


@pytest.fixture
def doctor(cli):
    """Gives the exit code, and the checks that are not simply fine."""

    def run():
        ran = cli("doctor", "--format", "json")
        return ran.code, {c["check"]: c for c in ran.json["checks"] if c["state"] != "ok"}

    return run


def states(checks):
    return {name: check["state"] for name, check in checks.items()}


def option(check, name):
    words = shlex.split(check["command"])
    return words[words.index(name) + 1]


@pytest.mark.usefixtures("installed")
def test_a_new_stack_is_given_time_for_its_first_sweep(box, doctor):
    code, checks = doctor()
    assert (code, states(checks)) == (0, {"heartbeat": "note", "sweep": "note"})
    box.run(1000)
    assert doctor() == (0, {})
    assert operator_writes(box) == []


@pytest.mark.options(trail=False)
def test_a_bare_stack_gets_a_command_for_each_fault(box, cli):
    box.run(300)
    ran = cli("doctor")
    assert ran.code == 1
    rows = [line.split() for line in ran.out.splitlines()]
    assert [row[0] for row in rows if row[1:2] == ["failed"]] == ["trail", "manifests", "alerts"]
    assert "ParameterKey=CreateTrail,ParameterValue=true" in ran.out
    assert "ParameterKey=ReadOnly,UsePreviousValue=true" in ran.out
    assert "  retether snapshot --region us-east-1 > fleet.yaml && retether publish" in ran.out
    assert f"  aws sns subscribe --topic-arn {box.outputs['TopicArn']}" in ran.out


@pytest.mark.options(trail=False, parameters={"CreateTrail": "true"})
def test_the_stacks_own_trail_is_started_again(box, doctor):
    cloudtrail = box.client("cloudtrail")
    cloudtrail.stop_logging(Name="retether-trail")
    cloudtrail.start_logging(Name=option(doctor()[1]["trail"], "--name"))
    assert "trail" not in doctor()[1]


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("check", "resource"),
    [("api_rule", "ApiCallRule"), ("manifest_rule", "ManifestRule"), ("schedule", "SweepSchedule")],
)
def test_a_rule_that_is_disabled_aimless_or_gone(box, doctor, check, resource):
    box.run(300)
    events, name = box.client("events"), box.resources[resource].name
    events.disable_rule(Name=name)
    code, checks = doctor()
    assert (code, states(checks)) == (1, {check: "failed"})
    events.enable_rule(Name=option(checks[check], "--name"))
    assert doctor() == (0, {})
    (target,) = events.list_targets_by_rule(Rule=name)["Targets"]
    events.remove_targets(Rule=name, Ids=[target["Id"]])
    assert "has no target" in doctor()[1][check]["detail"]
    events.delete_rule(Name=name)
    assert "is gone" in doctor()[1][check]["detail"]


@pytest.mark.usefixtures("installed")
def test_a_disabled_event_source_silences_the_heartbeat(box, doctor):
    box.run(300)
    functions = box.client("lambda")
    functions.update_event_source_mapping(
        UUID=box.resources["WorkerQueue"].physical_id, Enabled=False
    )
    box.run(1000)
    code, checks = doctor()
    assert (code, states(checks)) == (1, {"event_source": "failed", "heartbeat": "failed"})
    assert box.resources["WorkerLogs"].physical_id in checks["heartbeat"]["command"]
    functions.update_event_source_mapping(
        UUID=option(checks["event_source"], "--uuid"), Enabled=True
    )
    box.run(10)
    assert doctor() == (0, {})


@pytest.mark.usefixtures("installed")
@pytest.mark.options(sweep_seconds=0)
def test_a_stack_that_never_sweeps_fails_once_it_is_no_longer_new(box, doctor):
    box.run(1000)
    code, checks = doctor()
    assert (code, states(checks)) == (1, {"heartbeat": "failed", "sweep": "failed"})


@pytest.mark.usefixtures("installed")
def test_dead_letters_and_a_broken_manifest(box, fleet, doctor):
    url = box.outputs["DeadLetterQueueUrl"]
    box.client("sqs").send_message(QueueUrl=url, MessageBody="{}")
    fleet.publish("bad.yaml", "mode: [")
    box.run(300)
    code, checks = doctor()
    assert (code, states(checks)) == (1, {"dead_letters": "failed", "manifests": "failed"})
    assert "bad.yaml" in checks["manifests"]["detail"]
    box.client("sqs").receive_message(QueueUrl=option(checks["dead_letters"], "--queue-url"))
    assert "dead_letters" in doctor()[1]


def test_what_verify_left_is_pointed_out_and_is_no_protection(box, cli, doctor):
    hooks = [refuse(box, operation) for operation in ("DeleteObject", "Unsubscribe")]
    cli("verify", "--yes", clock=RunningClock(box))
    for hook in hooks:
        box.before_call.remove(hook)
    box.run(300)

    code, checks = doctor()

    expected = {"manifests": "failed", "alerts": "failed", "leftovers": "note"}
    assert (code, states(checks)) == (1, expected)
    assert all(w in checks["leftovers"]["detail"] for w in ("-targets.json", "1 subscription"))
    cli(*shlex.split(checks["leftovers"]["command"])[1:], "--yes", clock=RunningClock(box))
    assert "leftovers" not in doctor()[1]


def test_a_subscription_must_be_confirmed(box, doctor):
    # Synthetic: moto confirms every subscription at once.
    pending = {"Subscriptions": [{"SubscriptionArn": "PendingConfirmation", "Protocol": "email"}]}
    box.gateway.answers["sns", "ListSubscriptionsByTopic"] = lambda call: pending
    alerts = doctor()[1]["alerts"]
    assert alerts["state"] == "failed"
    assert "Open the link" in alerts["fix"]


@pytest.mark.parametrize(
    ("status", "state"),
    [
        ("UPDATE_IN_PROGRESS", "note"),
        ("UPDATE_ROLLBACK_COMPLETE", "note"),
        ("UPDATE_ROLLBACK_FAILED", "failed"),
        ("ROLLBACK_COMPLETE", "failed"),
        ("DELETE_IN_PROGRESS", "failed"),
    ],
)
def test_the_stacks_status(box, doctor, status, state):
    key = "cloudformation", "DescribeStacks"
    describe = box.gateway.answers[key]
    box.gateway.answers[key] = lambda call: {
        "Stacks": [describe(call)["Stacks"][0] | {"StackStatus": status}]
    }
    assert doctor()[1]["stack"]["state"] == state


@pytest.mark.usefixtures("installed")
@pytest.mark.options(parameters={"ReadOnly": "true"})
def test_the_stop_switch_and_read_only_are_notes(box, cli, doctor):
    cli("hold", "--all", "--for", "10m", "--reason", "migration")
    box.run(300)
    code, checks = doctor()
    assert (code, states(checks)) == (0, {"stop_switch": "note", "read_only": "note"})
    box.run(400)
    assert set(doctor()[1]) == {"read_only"}


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("operation", "unknown"),
    [
        ("DescribeTrails", ["trail"]),
        ("GetObject", ["manifests"]),
        ("GetItem", ["heartbeat", "sweep", "stop_switch"]),
        ("ListStackResources", ["api_rule", "manifest_rule", "schedule", "event_source"]),
    ],
)
def test_a_denied_check_does_not_hide_the_others(box, doctor, operation, unknown):
    box.run(300)
    box.client("sqs").send_message(QueueUrl=box.outputs["DeadLetterQueueUrl"], MessageBody="{}")
    refuse(box, operation, by=OPERATOR)
    code, checks = doctor()
    assert code == 2
    assert states(checks) == {"dead_letters": "failed", **dict.fromkeys(unknown, "unknown")}
    assert checks[unknown[0]]["fix"] == f"Allow {operation}, and try again."


def test_the_trail_is_checked_even_if_the_stack_cannot_be_read(box, doctor):
    refuse(box, by=OPERATOR, when=lambda call: call.service == "cloudformation")
    code, checks = doctor()
    assert (code, checks["stack"]["state"], "trail" in checks) == (2, "unknown", False)
