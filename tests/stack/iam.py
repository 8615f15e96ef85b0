"""Judges the sandbox's calls by IAM policies, which moto cannot be trusted to do.

It knows the part of the policy language that this project uses, and raises on the rest.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from retether.sandbox.actors import BACKSTAGE
from retether.sandbox.calls import Fault
from retether.sandbox.options import STACK_NAME

DENIED = "AccessDenied"

_PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
_RENAMED = {
    "lambda:Invoke": "lambda:InvokeFunction",
    "s3:HeadObject": "s3:GetObject",
    "s3:ListObjectsV2": "s3:ListBucket",
    "s3:ListObjectVersions": "s3:ListBucketVersions",
}
_ALSO_NEEDED = {
    # From "Elastic Load Balancing API permissions", in ELB's guide.
    ("elbv2", "RegisterTargets"): ("Instances", "InternetGateways", "Subnets", "Vpcs"),
    ("elb", "RegisterInstancesWithLoadBalancer"): (
        *("AccountAttributes", "ClassicLinkInstances", "Instances", "VpcClassicLink"),
    ),
    ("elb", "DeregisterInstancesFromLoadBalancer"): ("ClassicLinkInstances", "Instances"),
    ("elb", "DescribeInstanceHealth"): ("ClassicLinkInstances", "Instances"),
    ("elb", "DescribeLoadBalancers"): ("SecurityGroups",),
}
"""What a call's maker must also be allowed to describe in EC2."""
_NEEDS_NO_PERMISSION = {"sts:GetCallerIdentity"}


@dataclass(frozen=True)
class Request:
    action: str
    resource: str = "*"
    context: Callable[[str], str | None] = field(default={}.get, compare=False, repr=False)
    """Gives the value of a condition key."""


class Policy:
    def __init__(self, *documents):
        self.statements = [each for document in documents for each in document["Statement"]]
        for statement in self.statements:
            unknown = statement.keys() - {"Sid", "Effect", "Action", "Resource", "Condition"}
            if unknown:
                raise NotImplementedError(f"{min(unknown)} is not evaluated.")

    def allows(self, request):
        return {each["Effect"] for each in self.statements if _applies(each, request)} == {"Allow"}

    def granted(self, element):
        """Every `Action` or `Resource` that a statement allows, as it is written."""
        allowing = (each for each in self.statements if each["Effect"] == "Allow")
        return {value for each in allowing for value in _listed(each[element])}

    def unused_by(self, requests):
        """The actions and resources that no request needs. No wildcard action is ever needed."""
        unused = set()
        for statement in self.statements:
            fitting = [request for request in requests if _applies(statement, request)]
            unused |= set(_listed(statement["Action"])) - {each.action for each in fitting}
            unused |= {
                resource
                for resource in _listed(statement["Resource"])
                if fitting and not any(_like(resource, each.resource) for each in fitting)
            }
        return unused


def role_of(box, function):
    arn = box.resources[function].properties["Role"]
    (role,) = [each.properties for each in box.resources.values() if each.arn == arn]
    assert "ManagedPolicyArns" not in role, "Only inline policies are evaluated."
    return Policy(*(policy["PolicyDocument"] for policy in role["Policies"]))


def requests_of(box, call):
    """What IAM is asked before AWS carries the call out."""
    action = f"{_PREFIXES.get(call.service, call.service)}:{call.operation}"
    actions = {_RENAMED.get(action, action)} - _NEEDS_NO_PERMISSION
    if call.service == "s3" and "IfMatch" in call.parameters:
        actions.add("s3:GetObject")
    if action == "lambda:GetFunction":
        actions.add("lambda:ListTags")  # Lambda's guide requires it for a function that has tags.
    resource = _resource(call)

    def context(key):
        if key.startswith("aws:ResourceTag/"):
            return _tags(box, call).get(key.partition("/")[2])
        raise NotImplementedError(f"The condition key {key} is not evaluated.")

    described = _ALSO_NEEDED.get((call.service, call.operation), ())
    return [
        *(Request(each, resource, context) for each in sorted(actions)),
        *(Request(f"ec2:Describe{each}") for each in described),
    ]


def assert_calls_allowed(box):
    """Every call that a function has made, and that was not denied on purpose, fits its role."""
    __tracebackhide__ = True
    roles = {function: role_of(box, function) for function in box.functions}
    asked = {
        (call.function, request)
        for call in box.calls
        if call.function and call.error != DENIED
        for request in requests_of(box, call)
    }
    refused = sorted(f"{who}: {each}" for who, each in asked if not roles[who].allows(each))
    assert not refused, "template.yaml does not allow these calls:\n" + "\n".join(refused)


def enforce(box, actor, policy):
    """From now on, deny this actor's calls as IAM would."""

    def check(call):
        for request in requests_of(box, call) if call.actor == actor else ():
            if not policy.allows(request):
                message = f"{actor.arn} is not authorized to perform: {request.action}"
                raise Fault(DENIED, 403, message)

    box.before_call.append(check)


def _resource(call):
    given, here = call.parameters, f"{call.region}:{call.actor.account}"
    match call.service:
        case "autoscaling" | "ec2" | "elb" | "elbv2" if not call.writes:
            return "*"  # These reads take no resource.
        case "autoscaling":
            name = given["AutoScalingGroupName"]
            return f"arn:aws:autoscaling:{here}:autoScalingGroup:id:autoScalingGroupName/{name}"
        case "elb":
            return f"arn:aws:elasticloadbalancing:{here}:loadbalancer/{given['LoadBalancerName']}"
        case "elbv2":
            return given["TargetGroupArn"]
        case "s3":
            key = f"/{given['Key']}" if "Key" in given else ""
            return f"arn:aws:s3:::{given['Bucket']}{key}"
        case "dynamodb":
            return f"arn:aws:dynamodb:{here}:table/{given['TableName']}"
        case "sqs":
            return f"arn:aws:sqs:{here}:{given['QueueUrl'].rpartition('/')[2]}"
        case "sns":
            return given["TopicArn"]
        case "cloudformation":
            return f"arn:aws:cloudformation:{here}:stack/{given.get('StackName', STACK_NAME)}/id"
        case "cloudtrail":
            return given.get("Name") or given.get("TrailName") or "*"
        case "events" if name := given.get("Name") or given.get("Rule"):
            return f"arn:aws:events:{here}:rule/{name}"
        case "lambda" if "UUID" in given:
            return f"arn:aws:lambda:{here}:event-source-mapping:{given['UUID']}"
        case "lambda" if call.operation in ("Invoke", "GetFunction"):
            return f"arn:aws:lambda:{here}:function:{given['FunctionName'].rpartition(':')[2]}"
    return "*"  # Only a grant on every resource allows it, which errs on the side of denying.


def _tags(box, call):
    if call.service == "lambda":
        own = [function.resource.name for function in box.functions.values()]
        is_own = call.parameters["FunctionName"] in own
        return {"aws:cloudformation:stack-name": STACK_NAME} if is_own else {}
    given, client = call.parameters, box.client(call.service, BACKSTAGE)
    if call.service == "autoscaling":
        names = [given["AutoScalingGroupName"]]
        found = client.describe_auto_scaling_groups(AutoScalingGroupNames=names)
        (tagged,) = found["AutoScalingGroups"]
    elif call.service == "elb":
        names = [given["LoadBalancerName"]]
        (tagged,) = client.describe_tags(LoadBalancerNames=names)["TagDescriptions"]
    else:
        (tagged,) = client.describe_tags(ResourceArns=[given["TargetGroupArn"]])["TagDescriptions"]
    return {tag["Key"]: tag["Value"] for tag in tagged.get("Tags", ())}


def _applies(statement, request):
    return (
        any(_like(each.lower(), request.action.lower()) for each in _listed(statement["Action"]))
        and any(_like(each, request.resource) for each in _listed(statement["Resource"]))
        and all(
            _holds(operator, request.context(key), _listed(allowed))
            for operator, tests in statement.get("Condition", {}).items()
            for key, allowed in tests.items()
        )
    )


def _holds(operator, value, allowed):
    if operator == "StringEquals":
        return value in allowed
    raise NotImplementedError(f"The operator {operator} is not evaluated.")


def _like(pattern, text):
    expression = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return re.fullmatch(expression, text) is not None


def _listed(value):
    return value if isinstance(value, list) else [value]
