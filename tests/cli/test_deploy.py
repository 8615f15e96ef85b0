"""`deploy`, into an account that starts with no stack."""

import json

import pytest

from retether.release.package import Release
from retether.sandbox.actors import BACKSTAGE, CLOUDFORMATION, TERRAFORM
from retether.sandbox.calls import Fault
from tests.cli.support import operator_writes
from tests.support import entry, group_of_instances, manifest, refuse

pytestmark = [pytest.mark.options(stack=False), pytest.mark.usefixtures("without_dependencies")]

BUCKET = "retether-releases-123456789012-us-east-1"
SHOP = json.dumps({"Resources": {"Orders": {"Type": "AWS::SQS::Queue"}}})


@pytest.fixture
def deploy(cli):
    def run(*parameters, more=("--yes",)):
        return cli("deploy", *(w for each in parameters for w in ("--parameter", each)), *more)

    return run


def stacks(box):
    found = box.client("cloudformation", BACKSTAGE).describe_stacks()["Stacks"]
    return {each["StackName"]: each["StackStatus"] for each in found}


def fail_for_cloudformation(box, *operations):
    """Gives the function that ends it."""

    def hook(call):
        if call.actor == CLOUDFORMATION and call.operation in operations:
            raise Fault("AccessDenied", 403, f"A policy forbids {call.operation}.")

    box.before_call.append(hook)
    return lambda: box.before_call.remove(hook)


def test_a_first_deploy_gives_a_stack_that_repairs(box, fleet, cli, deploy):
    ran = deploy("AlertEmail=on-call@example.com")

    assert (ran.code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})
    assert "account 123456789012, us-east-1" in ran.err.splitlines()[0]
    assert ["add", "Worker", "AWS::Lambda::Function"] in map(str.split, ran.out.splitlines())
    assert "CREATE_COMPLETE          Worker" in ran.err
    assert "No manifest lists a group" in ran.out

    web = group_of_instances(fleet)
    cli("publish", "-", "--name", "web", "--yes", stdin=manifest(entry("web", targets=web)))
    box.run(30)
    fleet.deregister("web", *web, by=TERRAFORM)
    box.run()
    assert fleet.registered("web") == set(web)
    assert len(box.alerts) == 1


def test_a_second_run_changes_nothing(box, deploy):
    deploy("WriteTag=production")
    box.calls.clear()

    ran = deploy()

    assert (ran.code, "Nothing to change" in ran.out) == (0, True)
    assert operator_writes(box) == ["CreateChangeSet", "DeleteChangeSet"]
    assert stacks(box) == {"retether": "CREATE_COMPLETE"}


def test_parameters_that_are_left_out_keep_their_values_and_one_can_be_cleared(box, deploy):
    deploy("WriteTag=production", "AlertEmail=on-call@example.com", "LogRetentionDays=7")

    ran = deploy("ReadOnly=true", "AlertEmail=")

    given = {
        "WriteTag": "production",
        "AlertEmail": "",
        "LogRetentionDays": "7",
        "ReadOnly": "true",
    }
    assert box.stack.parameters.items() >= given.items()
    assert ["ReadOnly", "true", "false"] in map(str.split, ran.out.splitlines())
    assert box.client("sns").list_subscriptions()["Subscriptions"] == []
    assert box.functions["Worker"].environ["RETETHER_READ_ONLY"] == "true"


def test_take_back_can_be_left_out_stays_out_and_can_be_added(box, deploy):
    assert "cannot take a wrong repair back" in deploy("TakeBack=False").out
    deploy("LogRetentionDays=7")
    assert "TakeBackRole" not in box.resources

    ran = deploy("TakeBack=true")

    assert ["add", "TakeBackRole", "AWS::IAM::Role"] in map(str.split, ran.out.splitlines())
    name = box.resources["TakeBackFunction"].name
    assert box.functions["Worker"].environ["RETETHER_TAKE_BACK_FUNCTION"] == name


@pytest.mark.options(stack=True, parameters={"WriteTag": "production"})
def test_a_stack_that_sam_deployed_is_upgraded_with_its_data(box, fleet, cli, deploy):
    fleet.publish("web.yaml", manifest(entry("web")))
    cli("hold", "--all", "--for", "1h", "--reason", "upgrade")

    assert deploy().code == 0

    assert (stacks(box), box.stack.parameters["WriteTag"]) == (
        {"retether": "UPDATE_COMPLETE"},
        "production",
    )
    assert "web.yaml" in cli("manifests").out
    assert "All repairs are stopped" in cli("status").out


@pytest.mark.parametrize("at_a_terminal", [True, False])
def test_without_a_yes_no_stack_is_left(box, deploy, monkeypatch, at_a_terminal):
    monkeypatch.setattr("retether.cli.output.can_ask", lambda: at_a_terminal)
    monkeypatch.setattr("retether.cli.output.agrees", lambda question: False)
    ran = deploy(more=())
    box.run(1)
    assert (ran.code, stacks(box), "--yes" in ran.err) == (2, {}, not at_a_terminal)


@pytest.mark.parametrize("cleanup_fails_too", [False, True])
def test_a_failed_first_deploy_names_its_cause_and_the_next_recovers(
    box, deploy, cleanup_fails_too
):
    mend = fail_for_cloudformation(box, "CreateTopic", *["DeleteTable"] * cleanup_fails_too)

    ran = deploy()

    status = "ROLLBACK_FAILED" if cleanup_fails_too else "ROLLBACK_COMPLETE"
    assert (ran.code, stacks(box)) == (2, {"retether": status})
    assert "Topic (AWS::SNS::Topic) failed: A policy forbids CreateTopic." in ran.err
    mend()
    assert (deploy(more=()).code, stacks(box)) == (2, {"retether": status})
    assert (deploy().code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})
    assert box.client("dynamodb").list_tables()["TableNames"] == [box.outputs["Table"]]


@pytest.mark.parametrize("rollback_fails_too", [False, True])
def test_a_failed_update_keeps_the_stack_and_the_next_recovers(box, deploy, rollback_fails_too):
    deploy()
    table = box.outputs["Table"]
    mend = fail_for_cloudformation(box, "CreateTrail", *["Unsubscribe"] * rollback_fails_too)

    ran = deploy("CreateTrail=true", "AlertEmail=on-call@example.com")

    status = f"UPDATE_ROLLBACK_{'FAILED' if rollback_fails_too else 'COMPLETE'}"
    assert (ran.code, stacks(box)) == (2, {"retether": status})
    assert "Trail (AWS::CloudTrail::Trail) failed: A policy forbids CreateTrail." in ran.err
    mend()
    assert (deploy("CreateTrail=true").code, stacks(box)) == (0, {"retether": "UPDATE_COMPLETE"})
    assert (box.outputs["Table"], box.stack.parameters["AlertEmail"]) == (table, "")


@pytest.mark.options(most_function_mb=512)
def test_an_account_with_little_memory_is_told_the_parameter(box, deploy):
    assert "--parameter WorkerMemory=512" in deploy().err
    assert (deploy("WorkerMemory=512").code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})


def test_a_deploy_that_was_interrupted_is_followed_to_its_end(box, deploy):
    def interrupt(call):
        if call.operation == "ExecuteChangeSet":
            box.after_call.remove(interrupt)
            raise KeyboardInterrupt

    box.after_call.append(interrupt)
    assert (deploy().code, stacks(box)) == (130, {"retether": "CREATE_IN_PROGRESS"})

    ran = deploy()

    assert (ran.code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})
    assert "Waiting for that to end" in ran.err


def test_someone_elses_stack_is_never_touched(box, deploy):
    box.client("cloudformation").create_stack(StackName="shop", TemplateBody=SHOP)
    box.run(1)

    ran = deploy(more=("--yes", "--stack", "shop"))

    assert (ran.code, "is not retether's" in ran.err, operator_writes(box)) == (2, True, [])


@pytest.mark.parametrize(
    ("name", "tags", "manager"),
    [
        ("retether", [{"Key": "retether:managed-by", "Value": "Terraform"}], "Terraform"),
        ("StackSet-retether-01234567-89ab-cdef-0123-456789abcdef", [], "A StackSet"),
    ],
)
def test_a_stack_that_another_tool_manages_is_left_to_it(box, deploy, name, tags, manager):
    release = Release()
    box.client("s3").create_bucket(Bucket="code")
    box.client("s3").put_object(Bucket="code", Key=release.zip_name, Body=release.zipped)
    box.client("cloudformation").create_stack(
        StackName=name,
        TemplateBody=release.template,
        Parameters=[{"ParameterKey": "CodeBucket", "ParameterValue": "code"}],
        Capabilities=["CAPABILITY_IAM"],
        Tags=tags,
    )

    ran = deploy()

    assert (ran.code, f"{manager} manages" in ran.err, operator_writes(box)) == (2, True, [])


def test_the_usual_bucket_must_be_the_accounts_own(box, deploy):
    deploy()
    calls = [
        c for c in box.calls if c.parameters.get("Bucket") == BUCKET and c.actor != CLOUDFORMATION
    ]
    assert {c.operation: c.parameters.get("ExpectedBucketOwner") for c in calls} == {
        "ListObjectsV2": "123456789012",
        "CreateBucket": None,
        "PutObject": "123456789012",
    }


def test_where_no_bucket_may_be_made_another_can_be_named_and_is_kept(box, deploy):
    box.client("s3").create_bucket(Bucket="artifacts")
    hook = refuse(box, "CreateBucket")
    assert "--parameter CodeBucket=NAME" in deploy().err
    box.before_call.remove(hook)

    assert deploy("CodeBucket=artifacts").code == deploy("ReadOnly=true").code == 0

    assert box.resources["Worker"].properties["Code"]["S3Bucket"] == "artifacts"
    assert BUCKET not in [each["Name"] for each in box.client("s3").list_buckets()["Buckets"]]


@pytest.mark.parametrize(
    "parameter", ["ReadOnly=maybe", "AlertEmail=on-call", "AlertEmail=a@example.com,b@example.com"]
)
def test_a_bad_parameter_is_refused_before_any_call(box, deploy, parameter):
    assert (deploy(parameter).code, box.calls) == (2, [])


@pytest.mark.parametrize("name", ["my_stack", "1st", "", "a" * 129])
def test_a_bad_stack_name_is_refused_with_the_rule_before_any_call(box, deploy, name):
    ran = deploy(more=("--yes", "--stack", name))
    assert (ran.code, "starts with a letter" in ran.err, box.calls) == (2, True, [])


@pytest.mark.parametrize("may_read_events", [True, False])
def test_a_failed_early_validation_is_explained(box, deploy, may_read_events):
    alarm = {"Type": "AWS::CloudWatch::Alarm", "Properties": {"AlarmName": "retether-outage"}}
    template = json.dumps({"Resources": {"Alarm": alarm}})
    box.client("cloudformation").create_stack(StackName="shop", TemplateBody=template)
    if not may_read_events:
        refuse(box, "DescribeEvents")

    ran = deploy()

    box.run(1)
    assert (ran.code, stacks(box)) == (2, {"shop": "CREATE_COMPLETE"})
    assert "EarlyValidation" in ran.err
    cause = "'retether-outage' already exists" if may_read_events else "DescribeEvents failed"
    assert cause in ran.err


def propose(box, name):
    """Makes a change set for a new stack, and so the empty stack too."""
    box.client("cloudformation").create_change_set(
        StackName="retether", ChangeSetName=name, ChangeSetType="CREATE", TemplateBody=SHOP
    )


def change_sets(box):
    found = box.client("cloudformation", BACKSTAGE).list_change_sets(StackName="retether")
    return [each["ChangeSetName"] for each in found["Summaries"]]


def test_a_stack_that_someone_else_is_reviewing_is_refused(box, deploy):
    propose(box, "launch")
    ran = deploy()
    assert (ran.code, "is not retether's" in ran.err, change_sets(box)) == (2, True, ["launch"])


def test_declining_keeps_an_empty_stack_that_was_already_there(box, deploy):
    propose(box, "retether-earlier")
    box.client("cloudformation").delete_change_set(
        StackName="retether", ChangeSetName="retether-earlier"
    )
    assert deploy(more=()).code == 2
    box.run(1)
    assert stacks(box) == {"retether": "REVIEW_IN_PROGRESS"}
    assert (deploy().code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})


def test_declining_keeps_an_empty_stack_that_someone_has_begun_to_use(box, deploy, monkeypatch):
    monkeypatch.setattr("retether.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("retether.cli.output.agrees", lambda question: propose(box, "launch"))
    assert deploy(more=()).code == 2
    box.run(1)
    assert change_sets(box) == ["launch"]


def test_a_failed_first_deploy_is_known_without_its_description(box, deploy):
    mend = fail_for_cloudformation(box, "CreateTopic")
    deploy()
    mend()
    key = "cloudformation", "DescribeStacks"
    describe = box.gateway.answers[key]
    box.gateway.answers[key] = lambda call: {
        "Stacks": [each | {"Description": None} for each in describe(call)["Stacks"]]
    }
    assert (deploy().code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})


def test_a_stack_that_is_being_deleted_is_waited_out_whoever_had_it(box, deploy):
    cloudformation = box.client("cloudformation")
    cloudformation.create_stack(StackName="retether", TemplateBody=SHOP)
    box.run(1)
    cloudformation.delete_stack(StackName="retether")
    assert stacks(box) == {"retether": "DELETE_IN_PROGRESS"}
    assert (deploy().code, stacks(box)) == (0, {"retether": "CREATE_COMPLETE"})
