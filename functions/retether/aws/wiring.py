"""Reads the state of the parts that carry events to the worker, and alerts away from it."""

from msgspec import Struct

from retether.aws.session import Aws
from retether.errors import AwsError


class Deployment(Struct, frozen=True):
    status: str
    created_at: float


class Rule(Struct, frozen=True):
    enabled: bool
    has_target: bool


def read_deployment(aws: Aws, stack: str) -> Deployment:
    (found,) = aws.call("cloudformation", "describe_stacks", StackName=stack)["Stacks"]
    return Deployment(found["StackStatus"], found["CreationTime"].timestamp())


def physical_ids(aws: Aws, stack: str) -> dict[str, str]:
    """The stack's resources, by logical id."""
    found = aws.items(
        "cloudformation", "list_stack_resources", "StackResourceSummaries", StackName=stack
    )
    return {
        resource["LogicalResourceId"]: resource["PhysicalResourceId"]
        for resource in found
        if resource.get("PhysicalResourceId")
    }


def read_rule(aws: Aws, name: str) -> Rule | None:
    try:
        state = aws.call("events", "describe_rule", Name=name)["State"]
        targets = aws.call("events", "list_targets_by_rule", Rule=name)["Targets"]
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise
    return Rule(state != "DISABLED", bool(targets))


def mapping_state(aws: Aws, uuid: str) -> str | None:
    """None if the event source mapping does not exist."""
    try:
        return str(aws.call("lambda", "get_event_source_mapping", UUID=uuid)["State"])
    except AwsError as error:
        if error.code == "ResourceNotFoundException":
            return None
        raise


def queue_depth(aws: Aws, url: str) -> int:
    # A message that someone is looking at is hidden for a while, but is still there.
    names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    answer = aws.call("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=names)
    return sum(int(answer["Attributes"][name]) for name in names)


def count_subscriptions(aws: Aws, topic: str) -> tuple[int, int]:
    """How many are confirmed, and how many are yet to be. An endpoint may hold a secret."""
    found = aws.items("sns", "list_subscriptions_by_topic", "Subscriptions", TopicArn=topic)
    arns = [subscription["SubscriptionArn"] for subscription in found]
    return sum(arn.startswith("arn:") for arn in arns), arns.count("PendingConfirmation")
