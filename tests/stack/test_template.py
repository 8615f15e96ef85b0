"""What moto would not notice, asserted on the template as SAM's translator leaves it."""

import json
import re

import pytest

from retether.sandbox.template import ResolvedStack
from tests.stack.support import ROOT, of_type

TAKING_BACK = {
    *("TakeBackFunction", "TakeBackFunctionEventInvokeConfig", "TakeBackFunctionLogs"),
    *("TakeBackRole", "TakeBackErrorsAlarm"),
}


def resolved(**parameters):
    return ResolvedStack(ROOT / "template.yaml", parameters)


@pytest.fixture(scope="module")
def stack():
    return resolved()


def test_no_parameter_is_required_and_each_is_documented(stack):
    page = (ROOT / "docs/deploying.md").read_text()
    for name, parameter in stack.template["Parameters"].items():
        assert "Default" in parameter
        assert re.search(rf"^\| `{name}` \|", page, re.MULTILINE)


@pytest.mark.parametrize("name", ["Bucket", "TrailBucket"])
def test_buckets_are_private_and_encrypted(name):
    bucket = resolved(CreateTrail="true").resources[name].properties
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    (rule,) = bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert rule["ServerSideEncryptionByDefault"] == {"SSEAlgorithm": "AES256"}


def test_every_version_of_a_manifest_is_kept(stack):
    bucket = stack.resources["Bucket"].properties
    assert bucket["VersioningConfiguration"] == {"Status": "Enabled"}
    assert [rule["Prefix"] for rule in bucket["LifecycleConfiguration"]["Rules"]] == ["reports/"]


def test_the_bucket_refuses_plain_http_and_grants_nothing(stack):
    (statement,) = stack.resources["BucketPolicy"].properties["PolicyDocument"]["Statement"]
    arn = stack.resources["Bucket"].arn
    assert (statement["Effect"], statement["Resource"]) == ("Deny", [arn, f"{arn}/*"])
    assert statement["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}


@pytest.mark.parametrize("name", ["Bucket", "BucketPolicy", "Table", "TrailBucket"])
def test_data_outlives_the_stack(stack, name):
    declared = stack.template["Resources"][name]
    kept = "Retain" if name == "TrailBucket" else "RetainExceptOnCreate"
    assert declared["DeletionPolicy"] == kept
    assert declared["UpdateReplacePolicy"] == "Retain"


def test_the_table_is_on_demand_and_recoverable_and_expires_history(stack):
    table = stack.resources["Table"].properties
    assert table["BillingMode"] == "PAY_PER_REQUEST"
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}


def test_functions_need_no_vpc_and_reserve_no_concurrency(stack):
    functions = of_type(stack, "AWS::Lambda::Function")
    assert functions.keys() == {"Worker", "TakeBackFunction", "Sweep", "Audit"}
    for function in functions.values():
        assert function.keys().isdisjoint({"VpcConfig", "ReservedConcurrentExecutions"})


def test_every_function_logs_to_a_group_that_expires():
    stack = resolved(LogRetentionDays="7")
    for name, function in of_type(stack, "AWS::Lambda::Function").items():
        logs = stack.resources[f"{name}Logs"]
        assert function["LoggingConfig"]["LogGroup"] == logs.name
        assert logs.properties["RetentionInDays"] == "7"


def test_the_queue_is_set_as_lambda_advises_and_no_event_waits_for_a_batch(stack):
    queue, mapping = (stack.resources[name].properties for name in ("Queue", "WorkerQueue"))
    assert stack.resources["Worker"].properties["Timeout"] <= queue["VisibilityTimeout"] < 60
    assert queue["RedrivePolicy"]["maxReceiveCount"] >= 5
    assert "MaximumBatchingWindowInSeconds" not in mapping


def test_nothing_has_a_name_that_a_second_stack_or_region_would_want():
    stack = resolved(CreateTrail="true")
    assert all(each.name.startswith("retether-") for each in stack.resources.values())
    assert "us-east-1" in stack.resources["Dashboard"].name
    assert not any("RoleName" in role for role in of_type(stack, "AWS::IAM::Role").values())


@pytest.mark.parametrize(
    ("parameter", "added", "removed"),
    [
        ({"CreateTrail": "true"}, {"Trail", "TrailBucket", "TrailBucketPolicy"}, set()),
        ({"AlertEmail": "on-call@example.com"}, {"EmailSubscription"}, set()),
        ({"CreateDashboard": "false"}, set(), {"Dashboard"}),
        ({"TakeBack": "false"}, set(), TAKING_BACK),
        ({"ReadOnly": "true"}, set(), TAKING_BACK),
    ],
)
def test_optional_resources(stack, parameter, added, removed):
    usual, chosen = stack.resources.keys(), resolved(**parameter).resources.keys()
    assert (chosen - usual, usual - chosen) == (added, removed)


@pytest.mark.parametrize("parameter", [{"TakeBack": "false"}, {"ReadOnly": "true"}])
def test_nothing_refers_to_a_take_back_function_that_is_left_out(parameter):
    resources = resolved(**parameter).resources
    assert not re.search("(?i)take.?back", str([each.properties for each in resources.values()]))
    assert json.loads(resources["Dashboard"].properties["DashboardBody"])["widgets"]


def test_only_the_stacks_trail_may_write_to_its_bucket_and_the_sweep_waits_for_it():
    stack = resolved(CreateTrail="true")
    statements = stack.resources["TrailBucketPolicy"].properties["PolicyDocument"]["Statement"]
    own = {"aws:SourceArn": stack.resources["Trail"].arn}
    assert {each["Action"]: each["Condition"] for each in statements} == {
        "s3:GetBucketAcl": {"StringEquals": own},
        "s3:PutObject": {"StringEquals": own | {"s3:x-amz-acl": "bucket-owner-full-control"}},
    }
    assert "${Trail}" in json.dumps(stack.template["Resources"]["SweepSchedule"])
