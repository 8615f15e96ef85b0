"""Turns a template into resources with plain properties, as SAM and CloudFormation would."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from retether.errors import RetetherError
from retether.release.template import expand, parse
from retether.sandbox.calls import Json
from retether.sandbox.options import ACCOUNT, REGION, STACK_NAME

_HERE = f"{REGION}:{ACCOUNT}"
_NO_VALUE = object()
_PSEUDO_PARAMETERS = {
    "AWS::AccountId": ACCOUNT,
    "AWS::NoValue": _NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::URLSuffix": "amazonaws.com",
}
# The property that names a resource, and its ARN.
_NAMING = {
    "AWS::CloudTrail::Trail": ("TrailName", f"cloudtrail:{_HERE}:trail/{{}}"),
    "AWS::CloudWatch::Alarm": ("AlarmName", f"cloudwatch:{_HERE}:alarm:{{}}"),
    "AWS::CloudWatch::Dashboard": ("DashboardName", f"cloudwatch::{ACCOUNT}:dashboard/{{}}"),
    "AWS::DynamoDB::Table": ("TableName", f"dynamodb:{_HERE}:table/{{}}"),
    "AWS::Events::Rule": ("Name", f"events:{_HERE}:rule/{{}}"),
    "AWS::IAM::Role": ("RoleName", f"iam::{ACCOUNT}:role/{{}}"),
    "AWS::Lambda::Function": ("FunctionName", f"lambda:{_HERE}:function:{{}}"),
    "AWS::Logs::LogGroup": ("LogGroupName", f"logs:{_HERE}:log-group:{{}}:*"),
    "AWS::S3::Bucket": ("BucketName", "s3:::{}"),
    "AWS::SNS::Topic": ("TopicName", f"sns:{_HERE}:{{}}"),
    "AWS::SQS::Queue": ("QueueName", f"sqs:{_HERE}:{{}}"),
}


@dataclass(frozen=True)
class StackResource:
    logical_id: str
    type: str
    name: str
    arn: str
    physical_id: str
    """What `Ref` gives."""
    properties: Json


def stack_id(name: str, serial: int) -> str:
    return f"arn:aws:cloudformation:{_HERE}:stack/{name}/{uuid5(NAMESPACE_URL, f'{name}/{serial}')}"


class ResolvedStack:
    def __init__(
        self,
        source: Path | str,
        parameters: Mapping[str, str],
        name: str = STACK_NAME,
        serial: int = 0,
        imports: Mapping[str, str] = {},
    ) -> None:
        """`serial` counts the earlier stacks of this name, whose retained resources keep theirs."""
        self.source = source.read_text(encoding="utf-8") if isinstance(source, Path) else source
        self.name = name
        self.has_transform, translated = _translated(self.source, json.dumps(dict(parameters)))
        self.template: Json = json.loads(translated)
        self.parameters = _with_defaults(self.template.get("Parameters", {}), parameters)
        self._serial = serial
        self._imports = imports
        own = {"AWS::StackId": stack_id(name, serial), "AWS::StackName": name}
        self._values = _PSEUDO_PARAMETERS | own | self.parameters
        self._declared = self._in_effect("Resources")
        self.resources = {
            logical_id: StackResource(
                logical_id,
                declared["Type"],
                *self._identify(logical_id),
                self._resolve(declared.get("Properties", {})),
            )
            for logical_id, declared in self._declared.items()
        }
        self.outputs: dict[str, str] = {
            key: self._resolve(each["Value"]) for key, each in self._in_effect("Outputs").items()
        }

    @property
    def exports(self) -> dict[str, str]:
        return {
            self._resolve(each["Export"]["Name"]): self.outputs[key]
            for key, each in self._in_effect("Outputs").items()
            if "Export" in each
        }

    def of_type(self, kind: str) -> list[StackResource]:
        return [each for each in self.resources.values() if each.type == kind]

    def _in_effect(self, section: str) -> Json:
        return {
            key: each
            for key, each in self.template.get(section, {}).items()
            if "Condition" not in each or self._holds(each["Condition"])
        }

    def _holds(self, condition: str) -> bool:
        return bool(self._resolve(self.template["Conditions"][condition]))

    def _identify(self, logical_id: str) -> tuple[str, str, str]:
        if logical_id not in self._declared:
            raise RetetherError(f"The template refers to {logical_id}, which it does not create.")
        declared = self._declared[logical_id]
        kind = declared["Type"]
        name_key, arn_format = _NAMING.get(kind, ("", f"cloudformation:{_HERE}:resource/{{}}"))
        name = self._resolve(declared.get("Properties", {}).get(name_key))
        if not isinstance(name, str):
            suffix = sha256(f"{logical_id}{self._serial or ''}".encode()).hexdigest()[:12].upper()
            name = f"{self.name}-{logical_id}-{suffix}"
            name = name.lower() if kind == "AWS::S3::Bucket" else name
        arn = "arn:aws:" + arn_format.format(name)
        physical_ids = {
            "AWS::Lambda::EventSourceMapping": str(uuid5(NAMESPACE_URL, name)),
            "AWS::SNS::Topic": arn,
            "AWS::SQS::Queue": f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/{name}",
        }
        return name, arn, physical_ids.get(kind, name)

    def _look_up(self, reference: str) -> Any:
        logical_id, _, attribute = reference.partition(".")
        if reference in self._values:
            return self._values[reference]
        name, arn, physical_id = self._identify(logical_id)
        if attribute.endswith("Arn"):
            return arn
        return name if attribute.endswith("Name") else physical_id

    def _resolve(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item for item in map(self._resolve, node) if item is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        if len(node) == 1:
            ((key, argument),) = node.items()
            is_condition = key == "Condition" and isinstance(argument, str)
            if key == "Ref" or key.startswith("Fn::") or is_condition:
                return self._apply(key, argument)
        resolved = {key: self._resolve(value) for key, value in node.items()}
        return {key: value for key, value in resolved.items() if value is not _NO_VALUE}

    def _apply(self, function: str, argument: Any) -> Any:
        if function == "Fn::If":  # the other branch may refer to something that is not created
            return self._resolve(argument[1 if self._holds(argument[0]) else 2])
        match function, self._resolve(argument):
            case "Ref" | "Fn::GetAtt", str(reference):
                return self._look_up(reference)
            case "Fn::GetAtt", [*parts]:
                return self._look_up(".".join(parts))
            case "Fn::Sub", str(text):
                return self._substitute(text, {})
            case "Fn::Sub", [text, variables]:
                return self._substitute(text, variables)
            case "Fn::ImportValue", str(name) if name in self._imports:
                return self._imports[name]
            case "Fn::Join", [separator, parts]:
                return separator.join(map(str, parts))
            case "Fn::Split", [separator, text]:
                return text.split(separator)
            case "Fn::Select", [index, items]:
                return items[int(index)]
            case "Condition", name:
                return self._holds(name)
            case "Fn::Equals", [left, right]:
                return str(left) == str(right)
            case "Fn::Not", [value]:
                return not value
            case "Fn::And", values:
                return all(values)
            case "Fn::Or", values:
                return any(values)
        raise RetetherError(f"The sandbox cannot evaluate {function} in the template.")

    def _substitute(self, text: str, variables: Json) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            if name.startswith("!"):
                return f"${{{name[1:]}}}"
            return str(variables[name] if name in variables else self._look_up(name))

        return re.sub(r"\$\{([^}]+)\}", value, text)


@lru_cache(maxsize=8)
def _translated(text: str, parameters: str) -> tuple[bool, str]:
    """Whether the template has SAM's transform, and its JSON once that has run."""
    source = parse(text)
    if "Transform" not in source:
        return False, json.dumps(source)
    # A template from the checkout names a folder. Its handlers are imported, and need no zip.
    functions = [each.get("Properties", {}) for each in source["Resources"].values()]
    for properties in (source.get("Globals", {}).get("Function", {}), *functions):
        if isinstance(uri := properties.get("CodeUri"), str) and not uri.startswith("s3://"):
            properties["CodeUri"] = "s3://sandbox/code.zip"
    return True, json.dumps(expand(source, json.loads(parameters), REGION))


def _with_defaults(declared: Json, given: Mapping[str, str]) -> dict[str, str]:
    if unknown := given.keys() - declared.keys():
        raise RetetherError(
            f"The stack has no parameter {min(unknown)}: use {', '.join(declared)}."
        )
    values = {name: str(given.get(name, each.get("Default"))) for name, each in declared.items()}
    for name, value in values.items():
        allowed = [str(each) for each in declared[name].get("AllowedValues", [value])]
        if value not in allowed:
            raise RetetherError(f"{name} cannot be {value!r}: use {' or '.join(allowed)}.")
    return values
