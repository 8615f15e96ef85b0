import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from retether.sandbox.actors import ECS
from retether.sandbox.sandbox import Fault
from tests.sandbox.support import api_events, describe_asg, refused


def failing(code, status=400):
    def hook(call):
        raise Fault(code, status)

    return hook


@pytest.mark.parametrize("when", ["before_call", "after_call"])
def test_a_fault_after_the_call_loses_only_the_answer(box, fleet, when):
    fleet.target_group("web")
    (host,) = fleet.instances(1)
    getattr(box, when).append(failing("InternalFailure", 500))
    with refused("InternalFailure"):
        fleet.register("web", host)
    happened = when == "after_call"
    assert fleet.registered("web") == ({host} if happened else set())
    assert (box.calls[-1].error, box.calls[-1].accepted) == ("InternalFailure", happened)
    assert ("errorCode" in api_events(box)[-1]) is not happened


@pytest.mark.parametrize(
    ("service", "operation", "parameters"),
    [
        ("autoscaling", "describe_auto_scaling_groups", {}),
        ("cloudformation", "describe_stacks", {}),
        ("cloudtrail", "describe_trails", {}),
        ("cloudwatch", "describe_alarms", {}),
        ("dynamodb", "list_tables", {}),
        ("ec2", "describe_vpcs", {}),
        ("lambda", "invoke", {"FunctionName": "any"}),
        ("s3", "get_object", {"Bucket": "any", "Key": "a/b"}),
        ("sns", "list_topics", {}),
        ("sqs", "list_queues", {}),
    ],
)
def test_a_fault_is_spoken_in_each_services_protocol(box, service, operation, parameters):
    box.before_call.append(failing("AccessDenied", 403))
    with pytest.raises(ClientError, match=r"\(AccessDenied\)") as caught:
        getattr(box.client(service), operation)(**parameters)
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 403
    (call,) = box.calls
    assert (call.service, call.error) == (service, "AccessDenied")
    assert call.parameters.items() >= parameters.items()


def test_botocores_back_off_moves_the_clock(box):
    box.before_call.append(failing("Throttling"))
    retrying = Config(retries={"mode": "standard", "total_max_attempts": 4})
    with refused("Throttling"):
        box.session().client("elbv2", config=retrying).describe_target_groups()
    moments = [call.at for call in box.calls]
    assert len(set(moments)) == 4
    assert box.clock.now() == moments[-1]


def test_reads_get_a_burst_of_40_then_10_a_second(box):
    def allowed(client):
        for count in range(100):
            try:
                client.describe_load_balancers()
            except ClientError:
                return count
        return "all"

    box.rate_limits = True
    assert allowed(box.client("elbv2")) == 40
    assert box.calls[-1].error == "ThrottlingException"
    box.run(1)
    assert allowed(box.client("elbv2")) == 10
    assert allowed(box.client("elb")) == 40
    assert allowed(box.client("elbv2", ECS)) == "all"


def test_stale_reads_show_the_past_until_it_catches_up(box, fleet):
    arn = fleet.target_group("web")
    fleet.asg("app", groups=["web"])
    box.run(60)
    fleet.detach("app", "web")
    fleet.scale("app", 1)
    box.stale_reads(5)

    def seen():
        health = box.client("elbv2").describe_target_health(TargetGroupArn=arn)
        states = {each["TargetHealth"]["State"] for each in health["TargetHealthDescriptions"]}
        asg = describe_asg(box, "app")
        return states, asg["TargetGroupARNs"], len(asg["Instances"])

    box.run(4)
    assert seen() == ({"healthy"}, [arn], 2)
    assert fleet.registered("web") == set()
    box.run(1)
    assert seen() == ({"draining"}, [], 1)
