"""Creates the stack's resources in moto, and answers CloudFormation's calls about them.

moto's own CloudFormation drops queue policies, versioning and notifications. Types with no
maker here, such as roles and alarms, are only listed.
"""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from retether.sandbox.calls import Call, Json, refusal
from retether.sandbox.options import ACCOUNT, REGION, STACK_NAME
from retether.sandbox.template import STACK_ID, Resource, Stack

Clients = Callable[[str], Any]


def deploy(stack: Stack, client: Clients) -> None:
    for kind, make in _MAKERS.items():
        # A dead-letter queue must exist before the queue that names it.
        for resource in sorted(stack.of_type(kind), key=lambda r: "RedrivePolicy" in r.properties):
            make(client, resource)


def start_account_trail(client: Clients) -> None:
    """The trail that most accounts have already."""
    client("s3").create_bucket(Bucket="sandbox-trail")
    client("cloudtrail").create_trail(
        Name="sandbox-trail", S3BucketName="sandbox-trail", IsMultiRegionTrail=True
    )
    client("cloudtrail").start_logging(Name="sandbox-trail")


def _only(properties: Json, *keys: str) -> Json:
    return {key: properties[key] for key in keys if key in properties}


def _make_bucket(client: Clients, bucket: Resource) -> None:
    s3, given = client("s3"), bucket.properties
    s3.create_bucket(Bucket=bucket.name)
    if "VersioningConfiguration" in given:
        s3.put_bucket_versioning(Bucket=bucket.name, **_only(given, "VersioningConfiguration"))
    events = given.get("NotificationConfiguration", {}).get("EventBridgeConfiguration", {})
    if events.get("EventBridgeEnabled"):
        s3.put_bucket_notification_configuration(
            Bucket=bucket.name, NotificationConfiguration={"EventBridgeConfiguration": {}}
        )


def _make_table(client: Clients, table: Resource) -> None:
    dynamodb, given = client("dynamodb"), table.properties
    keys = ("AttributeDefinitions", "KeySchema", "BillingMode", "ProvisionedThroughput")
    indexes = ("GlobalSecondaryIndexes", "LocalSecondaryIndexes")
    dynamodb.create_table(TableName=table.name, **_only(given, *keys, *indexes))
    if expiry := _only(given, "TimeToLiveSpecification"):
        dynamodb.update_time_to_live(TableName=table.name, **expiry)


def _make_queue(client: Clients, queue: Resource) -> None:
    keys = ("DelaySeconds", "MessageRetentionPeriod", "RedrivePolicy", "VisibilityTimeout")
    attributes = {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in _only(queue.properties, *keys).items()
    }
    client("sqs").create_queue(QueueName=queue.name, Attributes=attributes)


def _make_queue_policy(client: Clients, policy: Resource) -> None:
    document = json.dumps(policy.properties["PolicyDocument"])
    for url in policy.properties["Queues"]:
        client("sqs").set_queue_attributes(QueueUrl=url, Attributes={"Policy": document})


def _make_topic(client: Clients, topic: Resource) -> None:
    client("sns").create_topic(Name=topic.name)


def _make_subscription(client: Clients, subscription: Resource) -> None:
    client("sns").subscribe(**_only(subscription.properties, "TopicArn", "Protocol", "Endpoint"))


def _make_rule(client: Clients, rule: Resource) -> None:
    given = {"State": "ENABLED"} | _only(
        rule.properties, "Description", "ScheduleExpression", "State"
    )
    if "EventPattern" in rule.properties:
        given["EventPattern"] = json.dumps(rule.properties["EventPattern"])
    client("events").put_rule(Name=rule.name, **given)
    client("events").put_targets(Rule=rule.name, Targets=rule.properties["Targets"])


def _make_trail(client: Clients, trail: Resource) -> None:
    cloudtrail, given = client("cloudtrail"), trail.properties
    cloudtrail.create_trail(Name=trail.name, **_only(given, "S3BucketName", "IsMultiRegionTrail"))
    if selectors := _only(given, "EventSelectors", "AdvancedEventSelectors"):
        cloudtrail.put_event_selectors(TrailName=trail.name, **selectors)
    if given["IsLogging"]:
        cloudtrail.start_logging(Name=trail.name)


_MAKERS = {
    "AWS::S3::Bucket": _make_bucket,
    "AWS::DynamoDB::Table": _make_table,
    "AWS::SQS::Queue": _make_queue,
    "AWS::SQS::QueuePolicy": _make_queue_policy,
    "AWS::SNS::Topic": _make_topic,
    "AWS::SNS::Subscription": _make_subscription,
    "AWS::Events::Rule": _make_rule,
    "AWS::CloudTrail::Trail": _make_trail,
}


class CloudFormation:
    """Each method gives None for a call about another stack, which moto then answers."""

    def __init__(self, stack: Stack, created_at: float) -> None:
        self._stack = stack
        self._created = datetime.fromtimestamp(created_at, UTC)
        self.answers = {
            ("cloudformation", "DescribeStacks"): self._describe_stacks,
            ("cloudformation", "DescribeStackResource"): self._describe_resources,
            ("cloudformation", "DescribeStackResources"): self._describe_resources,
            ("cloudformation", "ListStackResources"): self._describe_resources,
        }

    def _describe_stacks(self, call: Call) -> Json | None:
        if not _is_about_the_stack(call):
            return None
        outputs, parameters = self._stack.outputs.items(), self._stack.parameters.items()
        stack = {
            "StackId": STACK_ID,
            "StackName": STACK_NAME,
            "Description": self._stack.template.get("Description"),
            "StackStatus": "CREATE_COMPLETE",
            "CreationTime": self._created,
            "Outputs": [{"OutputKey": key, "OutputValue": value} for key, value in outputs],
            "Parameters": [{"ParameterKey": k, "ParameterValue": v} for k, v in parameters],
        }
        return {"Stacks": [stack]}

    def _describe_resources(self, call: Call) -> Json | None:
        if not _is_about_the_stack(call):
            return None
        asked = call.parameters.get("LogicalResourceId")
        found = [
            {
                "StackId": STACK_ID,
                "StackName": STACK_NAME,
                "LogicalResourceId": resource.logical_id,
                "PhysicalResourceId": resource.physical_id,
                "ResourceType": resource.type,
                "ResourceStatus": "CREATE_COMPLETE",
                "Timestamp": self._created,
                "LastUpdatedTimestamp": self._created,
            }
            for resource in self._stack.resources.values()
            if asked in (None, resource.logical_id)
        ]
        if not found:
            raise refusal(f"Resource {asked} does not exist for stack {STACK_NAME}")
        # Each call's output shape picks its own key.
        return {
            "StackResources": found,
            "StackResourceSummaries": found,
            "StackResourceDetail": found[0],
        }


def _is_about_the_stack(call: Call) -> bool:
    named = call.parameters.get("StackName", STACK_NAME)
    return (call.actor.account, call.region) == (ACCOUNT, REGION) and named in (
        STACK_NAME,
        STACK_ID,
    )
