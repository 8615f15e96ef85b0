"""Small corrections to the services around the load balancers."""

import json
from collections.abc import Iterator
from typing import Any

from moto.cloudtrail.models import cloudtrail_backends

from retether.sandbox.calls import ApiRequest, refusal
from retether.sandbox.corrections.region import Region
from retether.sandbox.corrections.registry import Answer, answers, checks, follows

_OPERATORS = {
    *("anything-but", "cidr", "equals-ignore-case", "exists"),
    *("numeric", "prefix", "suffix", "wildcard"),
}


@answers("sts", "GetCallerIdentity")
def name_the_actor(region: Region, call: ApiRequest) -> Answer:
    return {"Account": call.actor.account, "Arn": call.actor.arn, "UserId": call.actor.access_key}


@checks("sns", "Publish")
def limit_subjects(region: Region, call: ApiRequest) -> None:
    subject = call.parameters.get("Subject", "")
    if len(subject) >= 100 or any(each < " " or "\x7f" <= each <= "\x9f" for each in subject):
        raise refusal("Invalid parameter: Subject", "InvalidParameter")


@checks("sqs", "CreateQueue", "SetQueueAttributes")
def refuse_a_statement_about_several_queues(region: Region, call: ApiRequest) -> None:
    policy = json.loads(call.parameters.get("Attributes", {}).get("Policy") or "{}")
    statements = policy.get("Statement", [])
    for statement in statements if isinstance(statements, list) else [statements]:
        if isinstance(resources := statement.get("Resource"), list) and len(resources) != 1:
            raise refusal(
                "Invalid value for the parameter Policy: "
                "each statement in the policy should have exactly one resource.",
                "InvalidAttributeValue",
            )


@follows("cloudtrail", "CreateTrail")
def log_management_events_by_default(region: Region, call: ApiRequest) -> None:
    trail = cloudtrail_backends[region.account][region.name].trails[call.parameters["Name"]]
    trail.event_selectors = [{"ReadWriteType": "All", "IncludeManagementEvents": True}]


@checks("events", "PutRule")
def reject_unknown_operators(region: Region, call: ApiRequest) -> None:
    try:
        pattern = json.loads(call.parameters.get("EventPattern") or "{}")
    except ValueError:
        return  # moto reports this one
    if unknown := set(_operators(pattern)) - _OPERATORS:
        raise refusal(f"Unrecognized match type {min(unknown)}", "InvalidEventPatternException")


def _operators(pattern: Any) -> Iterator[str]:
    for key, value in pattern.items() if isinstance(pattern, dict) else ():
        for item in value if isinstance(value, list) else ():
            if isinstance(item, dict):
                yield from _operators(item) if key == "$or" else item
        yield from _operators(value)
