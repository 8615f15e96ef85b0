"""Finds a deployed stack and its resources."""

import re
from collections.abc import Mapping

from msgspec import Struct

from retether.aws.session import Aws
from retether.errors import AwsError, RetetherError


class Stack(Struct, frozen=True):
    id: str
    name: str
    description: str
    status: str
    created_at: float
    outputs: Mapping[str, str]
    parameters: Mapping[str, str]
    tags: Mapping[str, str]
    change_set: str
    """The name of the change set that was last executed on it, or else empty."""

    def output(self, key: str) -> str:
        if key not in self.outputs:
            raise RetetherError(
                f"The stack {self.name} has no output {key}: wait for its deploy to finish, or "
                "name retether's stack with --stack."
            )
        return self.outputs[key]

    @property
    def takes_back(self) -> bool:
        return self.parameters.get("TakeBack") == "true" and not self.read_only

    @property
    def read_only(self) -> bool:
        return self.parameters.get("ReadOnly") == "true"


def find_stack(aws: Aws, name: str) -> Stack | None:
    """None only when AWS says that there is no such stack. Not being told is an error."""
    return describe_stack(aws, name) or _from_stack_set(aws, name)


def describe_stack(aws: Aws, name_or_id: str) -> Stack | None:
    try:
        (found,) = aws.cloudformation.describe_stacks(StackName=name_or_id)["Stacks"]
    except AwsError as error:
        if error.code == "ValidationError" and "does not exist" in error.message:
            return None
        raise
    return Stack(
        found["StackId"],
        found["StackName"],
        found.get("Description", ""),
        found["StackStatus"],
        found["CreationTime"].timestamp(),
        {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", ())},
        {p["ParameterKey"]: p.get("ParameterValue", "") for p in found.get("Parameters", ())},
        {tag["Key"]: tag["Value"] for tag in found.get("Tags", ())},
        found.get("ChangeSetId", "").partition(":changeSet/")[2].partition("/")[0],
    )


def physical_ids(aws: Aws, stack: str) -> dict[str, str]:
    """The stack's resources, by logical id."""
    pages = aws.cloudformation.get_paginator("list_stack_resources").paginate(StackName=stack)
    return {
        resource["LogicalResourceId"]: resource["PhysicalResourceId"]
        for page in pages
        for resource in page["StackResourceSummaries"]
        if resource.get("PhysicalResourceId")
    }


def _from_stack_set(aws: Aws, name: str) -> Stack | None:
    """A StackSet gives its stack another name in each account and Region."""
    pattern = re.compile(rf"StackSet-{re.escape(name)}-[0-9a-f-]{{36}}")
    for page in aws.cloudformation.get_paginator("list_stacks").paginate():
        for each in page["StackSummaries"]:
            if pattern.fullmatch(each["StackName"]) and each["StackStatus"] != "DELETE_COMPLETE":
                return describe_stack(aws, each["StackName"])
    return None
