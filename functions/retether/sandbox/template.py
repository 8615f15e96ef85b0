"""Turns template.yaml into resources with plain properties, as SAM and CloudFormation would."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

from retether.errors import RetetherError
from retether.sandbox.calls import Json
from retether.sandbox.options import ACCOUNT, REGION, STACK_NAME
from retether.sandbox.sessions import bare_session

_HERE = f"{REGION}:{ACCOUNT}"
STACK_ID = f"arn:aws:cloudformation:{_HERE}:stack/{STACK_NAME}/{uuid5(NAMESPACE_URL, STACK_NAME)}"

_NO_VALUE = object()
_PSEUDO_PARAMETERS = {
    "AWS::AccountId": ACCOUNT,
    "AWS::NoValue": _NO_VALUE,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackId": STACK_ID,
    "AWS::StackName": STACK_NAME,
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
class Resource:
    logical_id: str
    type: str
    name: str
    arn: str
    physical_id: str
    """What `Ref` gives."""
    properties: Json


class Stack:
    def __init__(self, path: Path | None, parameters: Mapping[str, str]) -> None:
        text = (path or _own_template()).read_text(encoding="utf-8")
        self.template: Json = json.loads(_translated(text, json.dumps(dict(parameters))))
        self.parameters = _with_defaults(self.template.get("Parameters", {}), parameters)
        self._declared = self._in_effect("Resources")
        self.resources = {
            logical_id: Resource(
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

    def of_type(self, kind: str) -> list[Resource]:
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
            suffix = sha256(logical_id.encode()).hexdigest()[:12].upper()
            name = f"{STACK_NAME}-{logical_id}-{suffix}"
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
        if reference in self.parameters or reference in _PSEUDO_PARAMETERS:
            return self.parameters.get(reference, _PSEUDO_PARAMETERS.get(reference))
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


def _own_template() -> Path:
    packaged = Path(__file__).with_name("template.yaml")
    return packaged if packaged.exists() else Path(__file__).parents[3] / "template.yaml"


@lru_cache(maxsize=8)
def _translated(text: str, parameters: str) -> str:
    source = yaml_parse(text)
    # As `sam package` does. The handlers are imported, so nothing ever reads this.
    functions = [each.get("Properties", {}) for each in source["Resources"].values()]
    for properties in (source.get("Globals", {}).get("Function", {}), *functions):
        if "CodeUri" in properties:
            properties["CodeUri"] = "s3://sandbox/code.zip"
    translator = Translator(None, Parser(), boto_session=bare_session())
    return json.dumps(translator.translate(source, json.loads(parameters)))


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
