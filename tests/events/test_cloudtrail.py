"""What a CloudTrail record, as EventBridge delivers it, says about groups and links."""

import json

import pytest

from retether.core.model.callers import Caller, Tool
from retether.core.model.calls import Action, Call
from retether.core.model.links import Group, GroupKind, Link
from retether.events.messages import parse_message
from tests.core.support import OTHER_ARN, START, WEB, WEB_ARN

CLASSIC, BLUE = Group("web", GroupKind.CLASSIC), (Link.attachment("blue"),)
LATTICE = "arn:aws:vpc-lattice:us-east-1:123456789012:targetgroup/tg-0123"
ONE_TARGET = {"targetGroupArn": WEB_ARN, "targets": [{"id": "i-a"}]}


def parsed(name="DeregisterTargets", parameters=ONE_TARGET, **fields):
    record = {
        "eventID": "event-1",
        "eventTime": "2027-01-15T08:00:00Z",
        "eventName": name,
        "userIdentity": {"type": "AssumedRole", "arn": "role/pipeline"},
        "userAgent": "APN/1.0 HashiCorp/1.0 Terraform/1.9.0",
        "requestParameters": parameters,
    }
    event = {"detail-type": "AWS API Call via CloudTrail", "detail": record | fields}
    return parse_message(json.dumps(event))


def test_a_record_tells_who_did_what_and_when():
    caller = Caller("role/pipeline", Tool.TERRAFORM)

    assert parsed().call == Call("event-1", START, "DeregisterTargets", Action.REMOVE, caller)


@pytest.mark.parametrize(
    ("add", "remove", "parameters", "groups"),
    [
        (
            "RegisterTargets",
            "DeregisterTargets",
            {"targetGroupArn": WEB_ARN, "targets": [{"id": "i-a"}, {"id": "i-a", "port": 81}]},
            {WEB: (Link("i-a"), Link("i-a", 81))},
        ),
        (
            "RegisterTargets",
            "DeregisterTargets",
            {"targetGroupArn": WEB_ARN, "targets": [{"id": "2001:DB8:0::7", "port": "81"}]},
            {WEB: (Link("2001:db8::7", 81),)},
        ),
        (
            "RegisterInstancesWithLoadBalancer",
            "DeregisterInstancesFromLoadBalancer",
            {"loadBalancerName": "web", "instances": [{"instanceId": "i-a"}]},
            {CLASSIC: (Link("i-a"),)},
        ),
        (
            "AttachLoadBalancerTargetGroups",
            "DetachLoadBalancerTargetGroups",
            {"autoScalingGroupName": "blue", "targetGroupARNs": [WEB_ARN, OTHER_ARN]},
            {WEB: BLUE, Group("api"): BLUE},
        ),
        (
            "AttachLoadBalancers",
            "DetachLoadBalancers",
            {"autoScalingGroupName": "blue", "loadBalancerNames": ["web"]},
            {CLASSIC: BLUE},
        ),
        (
            "AttachTrafficSources",
            "DetachTrafficSources",
            {
                "autoScalingGroupName": "blue",
                "trafficSources": [{"identifier": WEB_ARN, "type": "elbv2"}, {"identifier": "web"}],
            },
            {WEB: BLUE, CLASSIC: BLUE},
        ),
        (
            "AttachTrafficSources",
            "DetachTrafficSources",
            {"autoScalingGroupName": "blue", "trafficSources": [{"identifier": LATTICE}]},
            {},
        ),
    ],
)
def test_each_way_to_add_or_remove_names_its_groups_and_links(add, remove, parameters, groups):
    for name, action in ((add, "add"), (remove, "remove")):
        event = parsed(name, parameters)
        assert (event.call.action, event.groups) == (action, groups)
        assert (event.asg, event.blind) == (None, False)


@pytest.mark.parametrize(
    ("name", "parameters", "action", "groups", "asg"),
    [
        (
            "CreateAutoScalingGroup",
            {"autoScalingGroupName": "blue", "targetGroupARNs": [WEB_ARN]},
            "create",
            {WEB: BLUE},
            "blue",
        ),
        ("UpdateAutoScalingGroup", {"autoScalingGroupName": "blue"}, "update", {}, "blue"),
        ("DeleteAutoScalingGroup", {"autoScalingGroupName": "blue"}, "delete", {}, "blue"),
        ("CreateTargetGroup", {"name": "web", "port": 80}, "create", {WEB: ()}, None),
        ("DeleteTargetGroup", {"targetGroupArn": WEB_ARN}, "delete", {WEB: ()}, None),
        ("CreateLoadBalancer", {"loadBalancerName": "web"}, "create", {CLASSIC: ()}, None),
        ("CreateLoadBalancer", {"name": "web", "type": "application"}, "create", {}, None),
    ],
)
def test_a_call_about_a_whole_asg_or_group_says_which(name, parameters, action, groups, asg):
    event = parsed(name, parameters)

    assert (event.call.action, event.groups, event.asg, event.blind) == (action, groups, asg, False)


@pytest.mark.parametrize(
    "parameters", [None, {"omitted": True, "reason": "too large"}, {"targetGroupArn": WEB_ARN}]
)
def test_a_removal_whose_parameters_were_dropped_could_be_about_anything(parameters):
    assert parsed(parameters=parameters).blind


@pytest.mark.parametrize(
    "parameters",
    [
        [],
        {"targetGroupArn": WEB_ARN, "targets": [{"Id": "i-a"}]},
        {"loadBalancerName": "web", "instances": [{"id": "i-a"}]},
        {"autoScalingGroupName": "blue", "trafficSources": [{"arn": WEB_ARN}]},
    ],
)
def test_a_removal_whose_parameters_are_spelt_otherwise_could_be_about_anything(parameters):
    assert parsed(parameters=parameters).blind


def test_a_call_that_failed_or_only_read_changes_nothing():
    assert parsed(errorCode="AccessDenied") is None
    assert parsed("DescribeTargetHealth") is None


@pytest.mark.parametrize(
    ("fields", "tool"),
    [
        ({"sessionCredentialFromConsole": "true"}, Tool.CONSOLE),
        ({"userIdentity": {"invokedBy": "cloudformation.amazonaws.com"}}, Tool.CLOUDFORMATION),
        ({"userIdentity": {}}, Tool.OTHER),
    ],
)
def test_a_caller_with_no_user_agent_is_known_by_the_other_fields(fields, tool):
    assert parsed(userAgent=None, **fields).call.caller.tool is tool


@pytest.mark.parametrize(
    ("field", "value"),
    [("eventTime", "2027-01-15T08:00:00"), ("eventID", None)],
)
def test_a_malformed_record_is_an_error_that_names_the_field(field, value):
    with pytest.raises(ValueError, match=field):
        parsed(**{field: value})
