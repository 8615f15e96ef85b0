"""Reads the state of the parts that carry events to the worker, and alerts away from it."""

from msgspec import Struct

from retether.aws.failures import ignoring
from retether.aws.session import Aws
from retether.aws.throwaway.things import OWN_NAME


class Rule(Struct, frozen=True):
    enabled: bool
    has_target: bool


class Subscriptions(Struct, frozen=True):
    """Counts, since an endpoint may hold a secret."""

    confirmed: int
    pending: int
    throwaway: int
    """Those of `retether verify`. They tell nobody, so the other counts leave them out."""


def read_rule(aws: Aws, name: str) -> Rule | None:
    with ignoring("ResourceNotFoundException"):
        state = aws.events.describe_rule(Name=name)["State"]
        targets = aws.events.list_targets_by_rule(Rule=name)["Targets"]
        return Rule(state != "DISABLED", bool(targets))
    return None


def mapping_state(aws: Aws, uuid: str) -> str | None:
    """None if the event source mapping does not exist."""
    with ignoring("ResourceNotFoundException"):
        return aws.lambda_.get_event_source_mapping(UUID=uuid)["State"]
    return None


def queue_depth(aws: Aws, url: str) -> int:
    # A message that someone is looking at is hidden for a while, but is still there.
    answer = aws.sqs.get_queue_attributes(
        QueueUrl=url,
        AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
    )
    return sum(map(int, answer["Attributes"].values()))


def count_subscriptions(aws: Aws, topic: str) -> Subscriptions:
    pages = aws.sns.get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic)
    listed = [each for page in pages for each in page["Subscriptions"]]
    arns = [
        each["SubscriptionArn"]
        for each in listed
        if not (each["Protocol"] == "sqs" and OWN_NAME.match(each["Endpoint"].rpartition(":")[2]))
    ]
    confirmed = sum(arn.startswith("arn:") for arn in arns)
    return Subscriptions(confirmed, arns.count("PendingConfirmation"), len(listed) - len(arns))
