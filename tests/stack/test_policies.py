"""The policies in infra/, enforced on the commands that they are for."""

import json

import pytest

from retether.sandbox.actors import Actor, assumed_role
from retether.sandbox.options import ACCOUNT, REGION
from retether.sandbox.template import ResolvedStack
from tests.stack import tour
from tests.stack.iam import DENIED, Policy, enforce, requests_of
from tests.stack.support import ROOT
from tests.support import OPERATOR, entry, group_with_asg, manifest
from tests.terraform.support import ATTACHMENT, change, encoded, plan, state

PIPELINE = Actor("pipeline", assumed_role("pipeline", "build"))


def document(box, name, **parameters):
    stack = ResolvedStack(ROOT / f"infra/{name}-policy.yaml", parameters, imports=box.stack.exports)
    return stack.resources["Policy"].properties["PolicyDocument"]


def assert_fits_exactly(box, actor, policy):
    calls = [call for call in box.calls if call.actor == actor]
    assert [call for call in calls if call.error == DENIED] == []
    assert policy.unused_by([each for call in calls for each in requests_of(box, call)]) == set()


def succeeding(cli, actor):
    def run(*arguments, **more):
        ran = cli(*arguments, actor=actor, **more)
        assert ran.code in (0, 1), ran.err
        return ran

    return run


def test_the_operators_policy_allows_every_command_and_no_more(box, fleet, cli, monkeypatch):
    policy, run = Policy(document(box, "operator")), succeeding(cli, OPERATOR)
    enforce(box, OPERATOR, policy)
    tour.protect_one_of_each(fleet)
    box.client("ecs").create_cluster(clusterName="main")
    box.client("ecs").create_service(cluster="main", serviceName="checkout", desiredCount=0)

    run("publish", "-", "--name", "copy", "--yes", stdin=run("snapshot").out)
    run("manifests")
    run("unpublish", "copy", "--yes")
    run("hold", "web", "--for", "1h", "--reason", "rehearsal")
    run("release", "web")
    run("doctor")
    tour.remove_every_link(fleet)
    run("audit")
    run("reconcile", "--apply")
    assert tour.serving(fleet) == set(tour.GROUPS)
    box.run(60)
    run("status")
    for incident in run("history", "--format", "json").json["incidents"]:
        run("undo", incident["id"])
    assert tour.serving(fleet) == set()

    monkeypatch.setattr("retether.handlers.audit.LARGEST_RESPONSE_BYTES", 0)
    invoke = box.client("lambda", OPERATOR).invoke
    invoke(FunctionName=box.outputs["SweepFunction"])
    report = json.load(invoke(FunctionName=box.outputs["AuditFunction"])["Payload"])["report"]
    bucket, key = report.removeprefix("s3://").split("/", 1)
    box.client("s3", OPERATOR).get_object(Bucket=bucket, Key=key)

    assert_fits_exactly(box, OPERATOR, policy)


def test_the_pipelines_policy_allows_its_commands_and_no_more(box, fleet, cli, monkeypatch):
    policy, run = Policy(document(box, "pipeline", Manifest="prod/web")), succeeding(cli, PIPELINE)
    enforce(box, PIPELINE, policy)
    tour.protect_one_of_each(fleet)
    everything = cli("manifests", "fleet").out
    fleet.unpublish("fleet.yaml")
    tour.remove_every_link(fleet)
    for suffix in ("yaml", "yml", "json"):
        run("publish", "-", "--name", f"prod/web.{suffix}", "--yes", stdin=everything)
        run("unpublish", "prod/web", "--yes")

    group_with_asg(fleet, "shop", "shop-blue")
    link = {"autoscaling_group_name": "shop-blue", "lb_target_group_arn": fleet.identifier("shop")}
    for serial, before, after in ((1, None, link), (2, link, None)):
        planned = plan(change(ATTACHMENT, before, after))
        states = [
            state({ATTACHMENT: values} if values else {}, serial + step)
            for step, values in enumerate((before, after))
        ]
        stand_in_for_terraform(monkeypatch, planned, *states)
        assert run("check-plan", "-", "--name", "prod/web", stdin=json.dumps(planned)).code == 0
        assert run("terraform", "apply", "tfplan", "--name", "prod/web").code == 0

    assert_fits_exactly(box, PIPELINE, policy)


class TestTakingBack:
    HERE = f"{REGION}:{ACCOUNT}"
    GROUPS = f"arn:aws:elasticloadbalancing:{HERE}:"
    ASGS = f"arn:aws:autoscaling:{HERE}:autoScalingGroup:*:autoScalingGroupName/"

    @pytest.fixture
    def apply(self, box, fleet, cli, monkeypatch):
        """An apply drops one link of each kind, and the stack restores them all meanwhile."""
        tour.protect_one_of_each(fleet)
        listed = json.loads(cli("manifests", "fleet").out)
        fleet.unpublish("fleet.yaml")
        fleet.publish(
            "web.yaml", json.dumps(listed | {"terraform": {"lineage": "one", "serial": 1}})
        )
        box.run(60)
        stand_in_for_terraform(monkeypatch, plan(), state({}, 1), state({}, 2))

        def drop_every_link(*_):
            tour.remove_every_link(fleet)
            box.run(120)
            assert tour.serving(fleet) == set(tour.GROUPS)
            return 0

        monkeypatch.setattr(
            "retether.operations.apply.program.TerraformProgram.apply", drop_every_link
        )

        def run(*arns):
            policy = document(box, "pipeline", Manifest="web", TakeBackFrom=",".join(arns))
            enforce(box, PIPELINE, Policy(policy))
            ran = cli("terraform", "apply", "tfplan", "--name", "web", actor=PIPELINE)
            box.run(700)
            return ran

        return run

    def test_works_in_the_groups_that_the_policy_names(self, fleet, apply):
        ran = apply(
            f"{self.GROUPS}targetgroup/*", f"{self.GROUPS}loadbalancer/old-*", f"{self.ASGS}*-blue"
        )
        assert ran.code == 0, ran.err
        assert tour.serving(fleet) == set()

    def test_one_denied_group_does_not_stop_the_others(self, fleet, apply):
        ran = apply(f"{self.GROUPS}targetgroup/pods/*", f"{self.ASGS}web-blue")
        assert ran.code == 2
        assert tour.serving(fleet) == {"api", "old-web", "old-api"}
        assert "Could not take old-blue back out of old-web" in ran.err

    def test_by_default_it_can_remove_nothing_and_says_so(self, fleet, apply):
        ran = apply()
        assert (ran.code, tour.serving(fleet)) == (2, set(tour.GROUPS))
        assert all(f"back out of {group}:" in ran.err for group in tour.GROUPS)
        assert "TakeBackFrom" in ran.err


def stand_in_for_terraform(monkeypatch, planned, *states):
    pulls = map(encoded, states)
    monkeypatch.setenv("RETETHER_TERRAFORM", "true")
    monkeypatch.setattr(
        "retether.operations.apply.program.TerraformProgram.show", lambda *_: encoded(planned)
    )
    monkeypatch.setattr(
        "retether.operations.apply.program.TerraformProgram.pull_state", lambda _: next(pulls)
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("publish", "-", "--name", "api", "--yes"),
        ("publish", "-", "--name", "web.eu", "--yes"),
        ("unpublish", "api", "--yes"),
        ("hold", "--all", "--for", "1h", "--reason", "none"),
    ],
)
def test_a_pipeline_can_change_nothing_else(box, fleet, cli, arguments):
    enforce(box, PIPELINE, Policy(document(box, "pipeline", Manifest="web")))
    group_with_asg(fleet, "api", "api-blue")
    fleet.publish("api.yaml", manifest(entry("api", asgs=["api-blue"])))
    ran = cli(*arguments, actor=PIPELINE, stdin=manifest())
    assert ran.code == 2
    assert "not authorized" in ran.err
    assert [c for c in box.calls if c.actor == PIPELINE and c.writes and c.accepted] == []
