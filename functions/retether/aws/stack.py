"""Finds a deployed stack and its resources."""

import re
from collections.abc import Mapping

from msgspec import Struct

from retether.aws.session import Aws
from retether.errors import AwsError, RetetherError


class Stack(Struct, frozen=True):
    name: str
    outputs: Mapping[str, str]
    parameters: Mapping[str, str]

    def output(self, key: str) -> str:
        if key not in self.outputs:
            raise RetetherError(
                f"The stack {self.name} has no output {key}: wait for its deploy to finish, or "
                "name retether's stack with --stack."
            )
        return self.outputs[key]

    @property
    def read_only(self) -> bool:
        return self.parameters.get("ReadOnly") == "true"


def find_stack(aws: Aws, name: str) -> Stack | None:
    """None only when AWS says that there is no such stack. Not being told is an error."""
    return _describe(aws, name) or _from_stack_set(aws, name)


def _from_stack_set(aws: Aws, name: str) -> Stack | None:
    """A StackSet gives its stack another name in each account and Region."""
    pattern = re.compile(rf"StackSet-{re.escape(name)}-[0-9a-f-]{{36}}")
    for summary in aws.items("cloudformation", "list_stacks", "StackSummaries"):
        if pattern.fullmatch(summary["StackName"]) and summary["StackStatus"] != "DELETE_COMPLETE":
            return _describe(aws, summary["StackName"])
    return None


def _describe(aws: Aws, name: str) -> Stack | None:
    try:
        (found,) = aws.call("cloudformation", "describe_stacks", StackName=name)["Stacks"]
    except AwsError as error:
        if error.code == "ValidationError" and "does not exist" in error.message:
            return None
        raise
    return Stack(
        name,
        {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", ())},
        {item["ParameterKey"]: item["ParameterValue"] for item in found.get("Parameters", ())},
    )
