"""The variables that template.yaml gives to every function."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from retether.errors import SetupError

_Text = Annotated[str, Meta(min_length=1)]


class Environment(Struct, frozen=True, rename=lambda name: f"RETETHER_{name.upper()}"):
    stack: _Text
    account: Annotated[str, Meta(pattern=r"^\d{12}$")]
    bucket: _Text
    table: _Text
    queue_url: _Text
    topic_arn: _Text
    read_only: bool
    take_back_function: str | None = None


def read_environment(environ: Mapping[str, str]) -> Environment:
    try:
        return msgspec.convert(dict(environ), Environment, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"The function's environment is wrong: {error}. Deploy again.") from error
