"""Turns write calls into the records that CloudTrail hands to EventBridge."""

import json
from typing import Any

from moto.cloudtrail.models import cloudtrail_backends
from moto.moto_api._internal import mock_random

from retether.sandbox.actors import Actor
from retether.sandbox.calls import ApiRequest, Json
from retether.sandbox.clock import timestamp
from retether.sandbox.options import ACCOUNT, REGION

DETAIL_TYPE = "AWS API Call via CloudTrail"
_API_VERSIONS = {"elb": "2012-06-01", "elbv2": "2015-12-01"}
_LONGEST_TEXT = 1024
_LONGEST_PARAMETERS = 100 * 1024


def source_of(call: ApiRequest) -> str:
    return "autoscaling" if call.service == "autoscaling" else "elasticloadbalancing"


def start_account_trail(s3: Any, cloudtrail: Any) -> None:
    """The trail that most accounts have already."""
    name = "sandbox-trail"
    s3.create_bucket(Bucket=name)
    cloudtrail.create_trail(Name=name, S3BucketName=name, IsMultiRegionTrail=True)
    cloudtrail.start_logging(Name=name)


def is_logging() -> bool:
    """Whether some trail records this Region's management writes."""
    trails = cloudtrail_backends[ACCOUNT][REGION].describe_trails(include_shadow_trails=True)
    return any(trail.status.is_logging and _selects_writes(trail) for trail in trails)


def _selects_writes(trail: Any) -> bool:
    for selector in trail.advanced_event_selectors if not trail.event_selectors else ():
        fields = {each["Field"]: each.get("Equals") for each in selector["FieldSelectors"]}
        if fields.get("eventCategory") == ["Management"] and fields.get("readOnly") != ["true"]:
            return True
    return any(
        each.get("IncludeManagementEvents", True) and each.get("ReadWriteType") != "ReadOnly"
        for each in trail.event_selectors
    )


def record_of(call: ApiRequest, answer: Json) -> Json:
    actor, error = call.actor, answer.get("Error")
    parameters = _as_logged(call.parameters)
    elements = {key: value for key, value in answer.items() if key != "ResponseMetadata"}
    record = {
        "eventVersion": "1.11",
        "userIdentity": _identity(actor),
        "eventTime": timestamp(call.at),
        "eventSource": f"{source_of(call)}.amazonaws.com",
        "eventName": call.operation,
        "awsRegion": call.region,
        "sourceIPAddress": actor.invoked_by or "192.0.2.10",
        "userAgent": (actor.invoked_by or call.user_agent)[:_LONGEST_TEXT],
        "requestParameters": None if len(str(parameters)) > _LONGEST_PARAMETERS else parameters,
        "responseElements": _as_logged(elements) if elements and not error else None,
        "requestID": str(mock_random.uuid4()),
        "eventID": str(mock_random.uuid4()),
        "readOnly": False,
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": actor.account,
        "eventCategory": "Management",
    }
    if error:
        record |= {"errorCode": error["Code"], "errorMessage": error["Message"][:_LONGEST_TEXT]}
    if call.service in _API_VERSIONS:
        record["apiVersion"] = _API_VERSIONS[call.service]
    if actor.console:
        record["sessionCredentialFromConsole"] = "true"
    return record


def _as_logged(value: Json) -> Any:
    """Only a key's first letter is lowered, hence `targetGroupARNs`."""
    return json.loads(
        json.dumps(value, default=str),
        object_hook=lambda node: {key[:1].lower() + key[1:]: each for key, each in node.items()},
    )


def _identity(actor: Actor) -> Json:
    kind, *names = actor.arn.split(":", 5)[5].split("/")
    identity: Json = {"arn": actor.arn, "accountId": actor.account, "accessKeyId": actor.access_key}
    if kind == "assumed-role":
        role, session = names[0], names[-1]
        issuer = {
            "type": "Role",
            "principalId": "AROASANDBOX",
            "arn": f"arn:aws:iam::{actor.account}:role/{role}",
            "accountId": actor.account,
            "userName": role,
        }
        identity |= {"type": "AssumedRole", "principalId": f"AROASANDBOX:{session}"}
        identity["sessionContext"] = {"sessionIssuer": issuer}
    elif kind == "user":
        identity |= {"type": "IAMUser", "principalId": "AIDASANDBOX", "userName": names[-1]}
    else:
        identity |= {"type": "Root", "principalId": actor.account}
    if actor.invoked_by:
        identity["invokedBy"] = actor.invoked_by
    return identity
