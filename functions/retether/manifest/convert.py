"""Converts a tree of text nodes to the schema's types.

`msgspec.convert` would stop at the first fault and could not give its line and column, so this
module walks the types itself.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import inspect

from retether.manifest.nodes import Node
from retether.manifest.problems import Problems, quoted
from retether.manifest.rules import ITEM_RULES, SECTION_RULES, Rule

Converter = Callable[[Node, str, Problems], Any]
"""Takes a node, and the name that messages use for it. If it adds a problem, ignore its result."""


def converter(info: inspect.Type, item_rule: Rule | None = None) -> Converter:
    match info:
        case inspect.Metadata(type=inspect.StrType() as text, extra=words):
            return _text(text, words or {})
        case inspect.Metadata():
            return converter(info.type, item_rule)
        case inspect.StrType():
            return _text(info, {})
        case inspect.IntType(ge=int(least), le=int(most)):
            return _number(least, most)
        case inspect.EnumType():
            return _choice({member.value: member for member in info.cls})
        case inspect.UnionType(types=(present, inspect.NoneType())):
            return converter(present)
        case inspect.UnionType(types=(short, full)):
            return _short_or_full(converter(short), converter(full))
        case inspect.VarTupleType():
            return _list(_with_rule(converter(info.item_type), item_rule))
        case inspect.DictType():
            return _mapping(converter(info.key_type), converter(info.value_type))
        case inspect.StructType():
            return _with_rule(_section(info), SECTION_RULES.get(info.cls))
    raise TypeError(f"manifests cannot hold {info}")


def _wrong(node: Node, name: str, problems: Problems, fix: str) -> None:
    match node.value:
        case str(text):
            found = quoted(text)
        case None:
            found = "empty"
        case other:
            found = "a list" if isinstance(other, list) else "a mapping"
    problems.add(node, f"{name} cannot be {found}. {fix}")


def _text(info: inspect.StrType, words: dict[str, str]) -> Converter:
    # Python's `$` would also match before a final line break.
    pattern = re.compile(info.pattern.replace("$", r"\Z")) if info.pattern else None
    fix = "Give it a value, or remove it." if info.min_length or pattern else 'Write text, or "".'

    def convert(node: Node, name: str, problems: Problems) -> Any:
        text = node.value
        if text is None or text == "":
            if text is None or info.min_length or pattern:
                problems.add(node, f"{name} cannot be empty. {fix}")
        elif not isinstance(text, str):
            _wrong(node, name, problems, "Write one value, in quotes if it holds punctuation.")
        elif info.max_length and len(text) > info.max_length:
            problems.add(node, f"{name} is over {info.max_length:,} characters. Shorten it.")
        elif "\ufffd" in text:
            problems.add(node, f"{name} holds an unreadable character. Save the file as UTF-8.")
        elif pattern and not pattern.match(text):
            problems.add(node, f"{quoted(text)} is not {words['noun']}. {words['fix']}")
        return text

    return convert


def _number(least: int, most: int) -> Converter:
    digits = re.compile("[0-9]{1,20}")
    fix = f"Write {least}." if least == most else f"Write a whole number from {least} to {most}."

    def convert(node: Node, name: str, problems: Problems) -> Any:
        text = node.value
        if isinstance(text, str) and digits.fullmatch(text) and least <= int(text) <= most:
            return int(text)
        return _wrong(node, name, problems, fix)

    return convert


def _choice(choices: dict[str, Any]) -> Converter:
    def convert(node: Node, name: str, problems: Problems) -> Any:
        if isinstance(node.value, str) and node.value.lower() in choices:
            return choices[node.value.lower()]
        return _wrong(node, name, problems, f"Write {' or '.join(choices)}.")

    return convert


def _short_or_full(short: Converter, full: Converter) -> Converter:
    def convert(node: Node, name: str, problems: Problems) -> Any:
        return (full if isinstance(node.value, dict) else short)(node, name, problems)

    return convert


def _list(item: Converter) -> Converter:
    def convert(node: Node, name: str, problems: Problems) -> Any:
        if not isinstance(node.value, list):
            return _wrong(node, name, problems, 'Write a list: "- " before each item, or [a, b].')
        item_name = f"an item of {name}"
        return tuple([item(child, item_name, problems) for child in node.value])

    return convert


def _mapping(key: Converter, value: Converter) -> Converter:
    def convert(node: Node, name: str, problems: Problems) -> Any:
        if not isinstance(node.value, dict):
            return _wrong(node, name, problems, "Write a mapping, such as {team: web}.")
        converted = {}
        for text, (at, child) in node.value.items():
            key(Node(text, at.line, at.column), f"a key of {name}", problems)
            converted[text] = value(child, f"a value of {name}", problems)
        return converted

    return convert


def _section(info: inspect.StructType) -> Converter:
    fields = {
        field.name: converter(field.type, ITEM_RULES.get((info.cls, field.name)))
        for field in info.fields
    }
    required = [field.name for field in info.fields if field.required]

    def convert(node: Node, name: str, problems: Problems) -> Any:
        if not isinstance(node.value, dict):
            first = next(iter(fields))
            return _wrong(node, name, problems, f'Write keys and values, such as "{first}: ...".')
        before, values, misspelt = problems.count, {}, []
        for key, (at, child) in node.value.items():
            if key not in fields:
                misspelt.append(meant := _closest(key, list(fields)))
                fix = f"Did you mean {meant}?" if meant else f"Use one of: {', '.join(fields)}."
                problems.add(at, f"{quoted(key)} is not a key here. {fix}")
            elif child.value is not None or key in required:
                values[key] = fields[key](child, key, problems)
        for key in required:
            if key not in values and key not in misspelt:
                problems.add(node, f"{name} has no {key}. Add {_EXAMPLES.get(key, 'it')}.")
        return info.cls(**values) if problems.count == before else None

    return convert


_EXAMPLES = {"version": "version: 1", "mode": "mode: observe or mode: enforce"}
_OTHER_NAMES = {
    "asg": "auto_scaling_groups",
    "asgs": "auto_scaling_groups",
    "az": "availability_zone",
    "elbs": "classic_load_balancers",
    "instances": "targets",
    "target_group_arn": "arn",
    "target_id": "id",
    "zone": "availability_zone",
}


def _closest(key: str, known: Sequence[str]) -> str | None:
    from difflib import get_close_matches

    key = key[:64].lower()
    if _OTHER_NAMES.get(key) in known:
        return _OTHER_NAMES[key]
    return next(iter(get_close_matches(key, known, n=1, cutoff=0.65)), None)


def _with_rule(inner: Converter, rule: Rule | None) -> Converter:
    if rule is None:
        return inner

    def convert(node: Node, name: str, problems: Problems) -> Any:
        before = problems.count
        value = inner(node, name, problems)
        if problems.count == before:
            for path, message in rule(value):
                problems.add(node.find(*path), message)
        return value

    return convert
