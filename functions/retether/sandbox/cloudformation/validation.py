"""One of the checks that CloudFormation makes on a change set: that its names are free."""

from collections.abc import Iterable

from retether.sandbox.calls import Json
from retether.sandbox.template import ResolvedStack, StackResource

FAILED_VALIDATION = (
    "The following hook(s)/validation failed: [AWS::EarlyValidation::ResourceExistenceCheck]. "
    "To troubleshoot Early Validation errors, use the DescribeEvents API for detailed failure "
    "information."
)
_NAME_KEYS = {"AWS::CloudWatch::Alarm": "AlarmName", "AWS::CloudWatch::Dashboard": "DashboardName"}


def name_conflicts(stack: ResolvedStack, others: Iterable[ResolvedStack]) -> list[Json]:
    """An event for each named alarm or dashboard that another stack has already."""
    taken = {(each.type, _name(each)) for other in others for each in other.resources.values()}
    return [
        {
            "EventType": "VALIDATION_ERROR",
            "LogicalResourceId": each.logical_id,
            "ResourceType": each.type,
            "ValidationFailureMode": "FAIL",
            "ValidationName": "NAME_CONFLICT_VALIDATION",
            "ValidationStatus": "FAILED",
            "ValidationStatusReason": (
                f"Resource of type '{each.type}' with identifier '{name}' already exists."
            ),
        }
        for each in stack.resources.values()
        if (name := _name(each)) and (each.type, name) in taken
    ]


def _name(resource: StackResource) -> str | None:
    return resource.properties.get(_NAME_KEYS.get(resource.type, ""))
