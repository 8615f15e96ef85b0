"""Reads the state of the parts that carry events to the worker, and alerts away from it."""

from collections.abc import Mapping

from msgspec import Struct

from retether.aws.failures import ignoring
from retether.aws.session import Aws
from retether.core.model.throwaway import THROWAWAY_NAME


class Rule(Struct, frozen=True):
    enabled: bool
    has_target: bool


class FunctionState(Struct, frozen=True):
    has_failed: bool
    is_switched_off: bool
    """Its reserved concurrency is 0, which is what the console's Throttle button sets."""
    variables: Mapping[str, str] | None
    """None if Lambda could not decrypt them for this caller."""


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


def read_function(aws: Aws, name: str) -> FunctionState | None:
    with ignoring("ResourceNotFoundException"):
        found = aws.lambda_.get_function(FunctionName=name)
        environment = found["Configuration"].get("Environment", {})
        return FunctionState(
            found["Configuration"].get("State") == "Failed",
            found.get("Concurrency", {}).get("ReservedConcurrentExecutions") == 0,
            None if "Error" in environment else environment.get("Variables", {}),
        )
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
        if each["Protocol"] != "sqs" or not THROWAWAY_NAME.match(each["Endpoint"].split(":")[-1])
    ]
    confirmed = sum(arn.startswith("arn:") for arn in arns)
    return Subscriptions(confirmed, arns.count("PendingConfirmation"), len(listed) - len(arns))
