"""A JSON Schema for editors, made from the types that parse manifests.

An editor follows YAML's rules, and takes `012345678901` for a number and `no` for a boolean.
retether keeps both as text. So the schema accepts numbers and booleans wherever it accepts text.
"""

from inspect import getdoc
from typing import Any

from msgspec import inspect

from retether.manifest.schema import AsgSelector, Manifest, TargetGroupEntry

Schema = dict[str, Any]


def _given(key: str) -> Schema:
    return {"required": [key], "properties": {key: {"not": {"enum": [None, {}]}}}}


_ACROSS_KEYS: dict[type, Schema] = {
    TargetGroupEntry: {"oneOf": [_given("name"), _given("arn")]},
    AsgSelector: {"anyOf": [_given(key) for key in AsgSelector.__struct_fields__]},
}


def json_schema() -> Schema:
    definitions: dict[str, Schema] = {}
    _describe(inspect.type_info(Manifest), definitions)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "retether manifest",
        **definitions.pop(Manifest.__name__),
        "definitions": definitions,
    }


def _describe(info: inspect.Type, definitions: dict[str, Schema]) -> Schema:
    match info:
        case inspect.Metadata():
            return {**(info.extra_json_schema or {}), **_describe(info.type, definitions)}
        case inspect.StrType():
            limits = {
                "minLength": info.min_length,
                "maxLength": info.max_length,
                "pattern": info.pattern,
            }
            return {"type": ["string", "number", "boolean"]} | {
                key: limit for key, limit in limits.items() if limit is not None
            }
        case inspect.IntType():
            return {
                "type": ["integer", "string"],
                "minimum": info.ge,
                "maximum": info.le,
                "pattern": f"^{info.ge}$" if info.ge == info.le else "^[0-9]+$",
            }
        case inspect.EnumType():
            # Editors offer the list as completions. The pattern also accepts capital letters.
            values = [member.value for member in info.cls]
            any_case = "|".join("".join(f"[{c}{c.upper()}]" for c in value) for value in values)
            return {"anyOf": [{"enum": values}, {"type": "string", "pattern": f"^(?:{any_case})$"}]}
        case inspect.UnionType(types=(present, inspect.NoneType())):
            return _describe(present, definitions)
        case inspect.UnionType():
            return {"anyOf": [_describe(member, definitions) for member in info.types]}
        case inspect.VarTupleType():
            return {"type": ["array"], "items": _describe(info.item_type, definitions)}
        case inspect.DictType():
            values_schema = _describe(info.value_type, definitions)
            return {"type": ["object"], "additionalProperties": values_schema}
        case inspect.StructType():
            definitions[info.cls.__name__] = {
                "description": getdoc(info.cls),
                "type": "object",
                "properties": {field.name: _field(field, definitions) for field in info.fields},
                "required": [field.name for field in info.fields if field.required],
                "additionalProperties": False,
                **_ACROSS_KEYS.get(info.cls, {}),
            }
            return {"$ref": f"#/definitions/{info.cls.__name__}"}
    raise TypeError(f"manifests cannot hold {info}")


def _field(field: inspect.Field, definitions: dict[str, Schema]) -> Schema:
    """An optional key may also be null, which is how Terraform writes one that is not set."""
    schema = _describe(field.type, definitions)
    if field.required:
        return schema
    if "type" in schema:
        schema["type"].append("null")
    else:
        choices = schema.get("anyOf") or [{"$ref": schema.pop("$ref")}]
        schema["anyOf"] = [*choices, {"type": "null"}]
    return schema
