"""Makes, changes and removes a stack's resources in moto.

moto's own CloudFormation drops queue policies, versioning and notifications.
"""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from botocore.exceptions import ClientError

from retether.sandbox.calls import Fault, Json, refusal
from retether.sandbox.template import StackResource

Clients = Callable[[str], Any]

KINDS = (
    *("AWS::S3::Bucket", "AWS::S3::BucketPolicy", "AWS::DynamoDB::Table", "AWS::SQS::Queue"),
    *("AWS::SQS::QueuePolicy", "AWS::SNS::Topic", "AWS::SNS::Subscription", "AWS::Logs::LogGroup"),
    *("AWS::IAM::ManagedPolicy", "AWS::IAM::Role", "AWS::Lambda::Function"),
    *("AWS::Lambda::EventInvokeConfig", "AWS::Lambda::EventSourceMapping", "AWS::Events::Rule"),
    *("AWS::Lambda::Permission", "AWS::CloudTrail::Trail", "AWS::CloudWatch::Alarm"),
    "AWS::CloudWatch::Dashboard",
)
"""What a stack may hold, in the order of making. Those not handled below are only listed."""


def making_order(resource: StackResource) -> tuple[int, bool]:
    # A dead-letter queue must exist before the queue that names it.
    return KINDS.index(resource.type), "RedrivePolicy" in resource.properties


class Provisioner:
    """Its methods raise Fault when a service refuses."""

    def __init__(self, client: Clients, most_memory_mb: int, *, needs_code: bool) -> None:
        self._client = client
        self._most_memory_mb = most_memory_mb
        self._needs_code = needs_code

    def change(self, before: StackResource | None, after: StackResource | None) -> None:
        try:
            if before and (after is None or after.type == "AWS::SNS::Subscription"):
                self._remove(before)
            if after:
                self._put(after, is_new=before is None)
        except ClientError as error:
            raise refusal(error.response["Error"]["Message"]) from error

    def _put(self, resource: StackResource, is_new: bool) -> None:
        client, name, given = self._client, resource.name, resource.properties
        match resource.type:
            case "AWS::S3::Bucket" if is_new:
                _make_bucket(client("s3"), name, given)
            case "AWS::DynamoDB::Table" if is_new:
                _make_table(client("dynamodb"), name, given)
            case "AWS::SQS::Queue" if is_new:
                client("sqs").create_queue(QueueName=name, Attributes=_queue_attributes(given))
            case "AWS::SQS::Queue":
                url, attributes = resource.physical_id, _queue_attributes(given)
                client("sqs").set_queue_attributes(QueueUrl=url, Attributes=attributes)
            case "AWS::SQS::QueuePolicy":
                policy = {"Policy": json.dumps(given["PolicyDocument"])}
                for url in given["Queues"]:
                    client("sqs").set_queue_attributes(QueueUrl=url, Attributes=policy)
            case "AWS::SNS::Topic":
                client("sns").create_topic(Name=name)
            case "AWS::SNS::Subscription":
                client("sns").subscribe(**_only(given, "TopicArn", "Protocol", "Endpoint"))
            case "AWS::Lambda::Function":
                self._check_function(given)
            case "AWS::Events::Rule":
                _put_rule(client("events"), name, given)
            case "AWS::CloudTrail::Trail" if is_new:
                _make_trail(client("cloudtrail"), name, given)

    def _remove(self, resource: StackResource) -> None:
        client, name, given = self._client, resource.name, resource.properties
        match resource.type:
            case "AWS::S3::Bucket":
                client("s3").delete_bucket(Bucket=name)
            case "AWS::DynamoDB::Table":
                client("dynamodb").delete_table(TableName=name)
            case "AWS::SQS::Queue":
                client("sqs").delete_queue(QueueUrl=resource.physical_id)
            case "AWS::SNS::Topic":
                client("sns").delete_topic(TopicArn=resource.arn)
            case "AWS::SNS::Subscription":
                found = client("sns").list_subscriptions_by_topic(TopicArn=given["TopicArn"])
                for each in found["Subscriptions"]:
                    if each["Endpoint"] == given["Endpoint"]:
                        client("sns").unsubscribe(SubscriptionArn=each["SubscriptionArn"])
            case "AWS::Events::Rule":
                client("events").remove_targets(Rule=name, Ids=[t["Id"] for t in given["Targets"]])
                client("events").delete_rule(Name=name)
            case "AWS::CloudTrail::Trail":
                client("cloudtrail").delete_trail(Name=name)

    def _check_function(self, given: Json) -> None:
        """The handler that then runs is the installed one, and not the copy in the zip."""
        if int(given.get("MemorySize", 128)) > self._most_memory_mb:
            raise refusal(
                "'MemorySize' value failed to satisfy constraint: "
                f"Member must have value less than or equal to {self._most_memory_mb}"
            )
        if self._needs_code:
            place = {"Bucket": given["Code"]["S3Bucket"], "Key": given["Code"]["S3Key"]}
            code = self._client("s3").get_object(**place)["Body"].read()
            module = given["Handler"].rpartition(".")[0].replace(".", "/") + ".py"
            if module not in ZipFile(BytesIO(code)).namelist():
                raise Fault("InvalidParameterValueException", 400, f"The zip has no {module}")


def _only(properties: Json, *keys: str) -> Json:
    return {key: properties[key] for key in keys if key in properties}


def _make_bucket(s3: Any, name: str, given: Json) -> None:
    s3.create_bucket(Bucket=name)
    if "VersioningConfiguration" in given:
        s3.put_bucket_versioning(Bucket=name, **_only(given, "VersioningConfiguration"))
    events = given.get("NotificationConfiguration", {}).get("EventBridgeConfiguration", {})
    if events.get("EventBridgeEnabled"):
        s3.put_bucket_notification_configuration(
            Bucket=name, NotificationConfiguration={"EventBridgeConfiguration": {}}
        )


def _make_table(dynamodb: Any, name: str, given: Json) -> None:
    keys = ("AttributeDefinitions", "KeySchema", "BillingMode", "ProvisionedThroughput")
    indexes = ("GlobalSecondaryIndexes", "LocalSecondaryIndexes")
    dynamodb.create_table(TableName=name, **_only(given, *keys, *indexes))
    if expiry := _only(given, "TimeToLiveSpecification"):
        dynamodb.update_time_to_live(TableName=name, **expiry)


def _queue_attributes(given: Json) -> Json:
    keys = ("DelaySeconds", "MessageRetentionPeriod", "RedrivePolicy", "VisibilityTimeout")
    return {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in _only(given, *keys).items()
    }


def _put_rule(events: Any, name: str, given: Json) -> None:
    settings = {"State": "ENABLED"} | _only(given, "Description", "ScheduleExpression", "State")
    if "EventPattern" in given:
        settings["EventPattern"] = json.dumps(given["EventPattern"])
    events.put_rule(Name=name, **settings)
    events.put_targets(Rule=name, Targets=given["Targets"])


def _make_trail(cloudtrail: Any, name: str, given: Json) -> None:
    cloudtrail.create_trail(Name=name, **_only(given, "S3BucketName", "IsMultiRegionTrail"))
    if selectors := _only(given, "EventSelectors", "AdvancedEventSelectors"):
        cloudtrail.put_event_selectors(TrailName=name, **selectors)
    if given["IsLogging"]:
        cloudtrail.start_logging(Name=name)
