"""What the sandbox's own tests share. They run small handlers in place of the product's."""

import json
from contextlib import contextmanager

import pytest
from botocore.exceptions import ClientError


@contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield
    assert caught.value.response["Error"]["Code"] == code


def received(box):
    """The bodies of the messages that the worker was given, decoded."""
    batches = [each.event["Records"] for each in box.invocations if each.function == "Worker"]
    return [json.loads(record["body"]) for batch in batches for record in batch]


def api_events(box):
    return [event["detail"] for event in box.events.history if "eventName" in event["detail"]]


def send(box, body="{}", **more):
    return box.client("sqs").send_message(
        QueueUrl=box.outputs["QueueUrl"], MessageBody=body, **more
    )["MessageId"]


def describe_asg(box, name, **more):
    client = box.client("autoscaling")
    answer = client.describe_auto_scaling_groups(AutoScalingGroupNames=[name], **more)
    return answer["AutoScalingGroups"][0]


def attachment_states(box, asg):
    answer = box.client("autoscaling").describe_traffic_sources(AutoScalingGroupName=asg)
    return [source["State"] for source in answer["TrafficSources"]]
