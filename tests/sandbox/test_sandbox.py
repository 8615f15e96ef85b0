import boto3
import pytest
from moto import mock_aws

from retether.errors import RetetherError
from retether.sandbox.samples import build_mixed
from retether.sandbox.sandbox import Options, Sandbox
from tests.sandbox.support import refused

ALARM = """
  Alarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmActions: [!Ref Topic]
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
  Board:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardBody: !Sub '{"alarms": ["${Alarm.Arn}"], "text": "${!literal}"}'
"""


def test_cloudformation_describes_the_stack(start):
    box, _ = start(parameters={"ReadOnly": "true"})
    client = box.client("cloudformation")
    (stack,) = client.describe_stacks(StackName="retether")["Stacks"]
    assert {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]} == box.outputs
    assert {"ParameterKey": "ReadOnly", "ParameterValue": "true"} in stack["Parameters"]
    listed = client.list_stack_resources(StackName="retether")["StackResourceSummaries"]
    ids = {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in listed}
    assert ids["Queue"] == box.outputs["QueueUrl"]
    assert "Trail" not in ids
    assert len(client.describe_stack_resources(StackName="retether")["StackResources"]) == len(ids)
    for region, name in [("us-east-1", "other"), ("eu-west-1", "retether")]:
        with refused("ValidationError"):
            box.client("cloudformation", region=region).describe_stacks(StackName=name)


def test_the_bucket_is_versioned_and_follows_the_clock(box, fleet):
    fleet.publish("a.yaml", "one")
    box.run(60)
    fleet.publish("a.yaml", "two")
    versions = box.client("s3").list_object_versions(Bucket=box.outputs["Bucket"])["Versions"]
    assert [box.clock.now() - each["LastModified"].timestamp() for each in versions] == [0, 60]


def test_types_that_moto_is_not_given_are_still_resolved(start):
    box, _ = start(edit=("\nResources:\n", f"\nResources:{ALARM}"))
    assert box.resources["Board"].properties["DashboardBody"] == (
        f'{{"alarms": ["{box.resources["Alarm"].arn}"], "text": "${{literal}}"}}'
    )


@pytest.mark.parametrize("parameters", [{"Readonly": "true"}, {"ReadOnly": "yes"}])
def test_a_bad_parameter_is_refused(parameters):
    with pytest.raises(RetetherError, match="ReadOnly"):
        Sandbox(Options(parameters=parameters))


def test_regions_are_apart_and_only_the_stacks_has_events(box):
    box.client("elbv2", region="eu-west-1").create_target_group(Name="far", TargetType="lambda")
    assert box.client("elbv2").describe_target_groups()["TargetGroups"] == []
    assert box.events.history == []


def test_a_seed_fixes_everything(start):
    def story(seed):
        box, fleet = start(seed=seed)
        with box:
            box.events.delay, box.events.drop = (0, 5), 0.3
            build_mixed(fleet, 6)
            fleet.scale("asg-0000-fleet", 1)
            box.run(10)
            return [(each.at, each.event) for each in box.invocations]

    assert story(1) == story(1) != story(2)


def test_a_mixed_fleet_has_every_kind_serving(box, fleet):
    kinds = build_mixed(fleet, 20)
    box.run(10)
    assert set(kinds.values()) == {
        "asg",
        "instance",
        "ip",
        "lambda",
        "classic",
        "ecs",
        "kubernetes",
    }
    assert all(set(fleet.health(name).values()) == {"healthy"} for name in kinds)


def test_one_sandbox_at_a_time_and_a_closed_one_answers_nothing(box):
    client = box.client("sts")
    with pytest.raises(RuntimeError, match="Another sandbox"):
        Sandbox()
    box.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.get_caller_identity()


def test_closing_leaves_moto_empty_and_unpatched(box, monkeypatch):
    box.close()
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        s3 = boto3.client("s3")
        assert s3.list_buckets()["Buckets"] == []
        s3.create_bucket(Bucket="plain")
        s3.put_object(Bucket="plain", Key="a")
        written = s3.head_object(Bucket="plain", Key="a")["LastModified"].timestamp()
    assert written != box.clock.now()
