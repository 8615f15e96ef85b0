"""Each function's role allows what it does, and nothing else."""

import pytest

from retether.sandbox.actors import TERRAFORM
from tests.stack import tour
from tests.stack.iam import Request, assert_calls_allowed, enforce, requests_of, role_of
from tests.support import emails, entry, group_with_asg, protect, writes

LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}
POLLING = {"sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"}
USED_BY_LAMBDA_ITSELF = {"Worker": LOGGING | POLLING, "Sweep": LOGGING, "Audit": LOGGING}
ADDING = {
    "autoscaling:AttachLoadBalancers",
    "autoscaling:AttachLoadBalancerTargetGroups",
    "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
    "elasticloadbalancing:RegisterTargets",
}


def test_every_call_is_allowed_and_every_grant_is_needed(box, fleet, monkeypatch):
    tour.protect_one_of_each(fleet)
    tour.remove_every_link(fleet)
    monkeypatch.setattr("retether.handlers.audit.LARGEST_RESPONSE_BYTES", 0)
    box.invoke("Audit")
    box.client("sqs").send_message(QueueUrl=box.outputs["QueueUrl"], MessageBody="not JSON")
    box.run(300)

    assert tour.serving(fleet) == set(tour.GROUPS)
    assert_calls_allowed(box)
    unused = {
        function: role_of(box, function).unused_by(
            [r for call in box.calls if call.function == function for r in requests_of(box, call)]
        )
        for function in box.functions
    }
    assert unused == USED_BY_LAMBDA_ITSELF


def test_each_function_may_write_only_to_its_own_logs(box):
    for function in box.functions:
        role = role_of(box, function)
        writable = [
            other
            for other in box.functions
            if role.allows(Request("logs:PutLogEvents", box.resources[f"{other}Logs"].arn))
        ]
        assert writable == [function]


def changes_allowed(box, function):
    """All that is granted beyond reads and the stack's own resources. A wildcard shows here."""
    own = ("dynamodb:", "logs:", "s3:", "sns:", "sqs:")
    return {
        action
        for action in role_of(box, function).granted("Action")
        if not action.startswith(own)
        and not action.partition(":")[2].startswith(("Describe", "Get"))
    }


def test_no_role_can_remove_a_link_and_only_the_worker_can_add_one(box):
    allowed = {function: changes_allowed(box, function) for function in box.functions}
    assert allowed == {"Worker": ADDING, "Sweep": set(), "Audit": set()}


@pytest.mark.parametrize("action", ["s3:PutObject", "s3:DeleteObject"])
def test_no_role_can_change_a_manifest(box, action):
    request = Request(action, f"{box.resources['Bucket'].arn}/manifests/web.yaml")
    assert [function for function in box.functions if role_of(box, function).allows(request)] == []


@pytest.mark.options(parameters={"ReadOnly": "true"})
def test_a_read_only_stack_cannot_write_and_does_not_try(box, fleet):
    tour.protect_one_of_each(fleet)
    tour.remove_every_link(fleet)
    box.run(300)
    assert changes_allowed(box, "Worker") == set()
    assert writes(box) == []
    assert any("would restore" in email for email in emails(box))


@pytest.mark.options(parameters={"WriteTag": "production"})
def test_the_write_tag_confines_repairs_and_a_refusal_is_alerted(box, fleet):
    enforce(box, box.functions["Worker"].actor, role_of(box, "Worker"))
    group_with_asg(fleet, "web", "web-blue", tags={"retether": "production"})
    group_with_asg(fleet, "other", "other-blue", tags={"retether": "staging"})
    fleet.target_group("api", Tags=[{"Key": "retether", "Value": "production"}])
    fleet.target_group("untagged")
    instances = fleet.instances(1)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    fleet.detach("other-blue", "other", by=TERRAFORM)
    protect(
        fleet,
        entry("web", asgs=["web-blue"]),
        entry("other", asgs=["other-blue"]),
        entry("api", targets=instances),
        entry("untagged", targets=instances),
    )
    box.run(600)

    assert {g for g in ("web", "other", "api", "untagged") if fleet.registered(g)} == {"web", "api"}
    refused = {
        alert.attributes["group"] for alert in box.alerts if "not authorized" in alert.message
    }
    assert refused == {"other", "untagged"}


def test_the_check_notices_a_call_that_the_role_does_not_allow(box):
    s3 = box.client("s3", box.functions["Audit"].actor)
    s3.put_object(Bucket=box.outputs["Bucket"], Key="manifests/web.yaml", Body=b"")
    with pytest.raises(AssertionError, match=r"Audit: .*s3:PutObject.*manifests/web\.yaml"):
        assert_calls_allowed(box)
    box.calls.clear()
