"""The packaged template's parameters, and the values that people give for them."""

import json
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

from retether.core.text import suggestion
from retether.errors import RetetherError
from retether.release import template
from retether.release.code import USUAL_PYTHON


class Parameter(Struct, frozen=True):
    default: str
    allowed: tuple[str, ...]
    """Empty if any value is."""


@cache
def declared_parameters() -> dict[str, Parameter]:
    """Those that apply to a single stack."""
    declared = json.loads(template.packaged("", USUAL_PYTHON))["Parameters"]
    return {
        name: Parameter(str(each["Default"]), tuple(map(str, each.get("AllowedValues", ()))))
        for name, each in declared.items()
        if name != template.CODE_ACCOUNT
    }


def read_parameters(pairs: Iterable[str]) -> dict[str, str]:
    """From `Name=value`. The case of a name, or of a choice such as True, does not matter."""
    declared, values = declared_parameters(), dict[str, str]()
    names = {name.lower(): name for name in declared}
    for pair in pairs:
        typed, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise RetetherError(f"--parameter {pair} has no value. Write it as in ReadOnly=true.")
        if (name := names.get(typed.lower())) is None:
            hint = suggestion(typed, declared, f"It has {', '.join(declared)}.")
            raise RetetherError(f"The stack has no parameter {typed}. {hint}")
        if any(f" {other}=" in value.lower().replace(",", " ") for other in names):
            raise RetetherError(f"{name} cannot be {value!r}. Give each its own --parameter.")
        if allowed := declared[name].allowed:
            if value.lower() not in allowed:
                raise RetetherError(f"{name} cannot be {value!r}. Use {' or '.join(allowed)}.")
            value = value.lower()
        if values.setdefault(name, value) != value:
            raise RetetherError(f"{name} is given twice, with different values. Keep one.")
    return values
