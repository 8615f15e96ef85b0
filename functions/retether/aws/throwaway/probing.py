"""The calls that only `retether verify` makes, to see how AWS behaves."""

from msgspec import Struct

from retether.aws.session import Aws


class Delivery(Struct, frozen=True):
    id: str
    body: str
    sent_at: float
    """When it reached the queue, by AWS's clock."""


def receive(aws: Aws, queue_url: str) -> list[Delivery]:
    """The messages are not deleted, since the whole queue soon is."""
    answer = aws.sqs.receive_message(
        QueueUrl=queue_url,
        MaxNumberOfMessages=10,
        MessageSystemAttributeNames=["SentTimestamp"],
        VisibilityTimeout=3600,
        WaitTimeSeconds=1,
    )
    return [
        Delivery(each["MessageId"], each["Body"], int(each["Attributes"]["SentTimestamp"]) / 1000)
        for each in answer.get("Messages", ())
    ]


def any_vpc(aws: Aws) -> str | None:
    return next((vpc["VpcId"] for vpc in aws.ec2.describe_vpcs()["Vpcs"]), None)


def private_address(aws: Aws, instance: str) -> str:
    (reservation,) = aws.ec2.describe_instances(InstanceIds=[instance])["Reservations"]
    return reservation["Instances"][0]["PrivateIpAddress"]


def latest_activity(aws: Aws, asg: str) -> str | None:
    """Why the ASG's last launch went as it did."""
    found = aws.autoscaling.describe_scaling_activities(AutoScalingGroupName=asg, MaxRecords=1)
    return next((each.get("StatusMessage") for each in found["Activities"]), None)


def attach_traffic_source(aws: Aws, asg: str, arn: str) -> None:
    aws.autoscaling.attach_traffic_sources(
        AutoScalingGroupName=asg, TrafficSources=[{"Identifier": arn, "Type": "elbv2"}]
    )


def detach_traffic_source(aws: Aws, asg: str, arn: str) -> None:
    aws.autoscaling.detach_traffic_sources(
        AutoScalingGroupName=asg, TrafficSources=[{"Identifier": arn, "Type": "elbv2"}]
    )


def older_call_lists(aws: Aws, asg: str, arn: str) -> bool:
    found = aws.autoscaling.describe_load_balancer_target_groups(AutoScalingGroupName=asg)
    return any(g["LoadBalancerTargetGroupARN"] == arn for g in found["LoadBalancerTargetGroups"])
