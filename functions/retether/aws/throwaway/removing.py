"""Removes throwaway resources."""

from retether.aws.asgs import describe_asgs
from retether.aws.session import Aws
from retether.aws.stack import Stack
from retether.aws.throwaway.things import Thing, ThingKind
from retether.errors import AwsError

_STILL_NEEDED = ("DependencyViolation", "ResourceInUse", "ScalingActivityInProgress")
_ALREADY_GONE = ("NotFound", "NonExistentQueue", "DoesNotExist")


def try_to_remove(aws: Aws, stack: Stack, thing: Thing) -> str | None:
    """None if it is gone. Otherwise what keeps it for now, which is a reason to ask again."""
    try:
        return None if _remove(aws, stack, thing) else "AWS is still deleting it."
    except AwsError as error:
        if any(words in error.code for words in _ALREADY_GONE):
            return None
        if error.passing or error.code.startswith(_STILL_NEEDED):
            return str(error)
        raise


def _remove(aws: Aws, stack: Stack, thing: Thing) -> bool:
    match thing.kind:
        case ThingKind.MANIFEST:
            _remove_every_version(aws, stack.output("Bucket"), thing.id)
        case ThingKind.ASG:
            asg = describe_asgs(aws, [thing.id]).get(thing.id)
            if asg and not asg.deleting:
                aws.autoscaling.delete_auto_scaling_group(
                    AutoScalingGroupName=thing.id, ForceDelete=True
                )
            return asg is None
        case ThingKind.LOAD_BALANCER:
            aws.elbv2.delete_load_balancer(LoadBalancerArn=thing.id)
        case ThingKind.SUBSCRIPTION:
            aws.sns.unsubscribe(SubscriptionArn=thing.id)
        case ThingKind.RULE:
            aws.events.remove_targets(Rule=thing.id, Ids=[thing.id])
            aws.events.delete_rule(Name=thing.id)
        case ThingKind.QUEUE:
            aws.sqs.delete_queue(QueueUrl=thing.id)
        case ThingKind.TARGET_GROUP:
            aws.elbv2.delete_target_group(TargetGroupArn=thing.id)
        case ThingKind.LAUNCH_TEMPLATE:
            aws.ec2.delete_launch_template(LaunchTemplateId=thing.id)
        case ThingKind.SECURITY_GROUP:
            aws.ec2.delete_security_group(GroupId=thing.id)
        case ThingKind.SUBNET:
            aws.ec2.delete_subnet(SubnetId=thing.id)
        case ThingKind.VPC:
            aws.ec2.delete_vpc(VpcId=thing.id)
    return True


def _remove_every_version(aws: Aws, bucket: str, key: str) -> None:
    # An ordinary delete comes first, so that it stops applying even if versions cannot be deleted.
    aws.s3.delete_object(Bucket=bucket, Key=key)
    listed = aws.s3.list_object_versions(Bucket=bucket, Prefix=key)
    for version in (*listed.get("Versions", ()), *listed.get("DeleteMarkers", ())):
        if version["Key"] == key:
            aws.s3.delete_object(Bucket=bucket, Key=key, VersionId=version["VersionId"])
