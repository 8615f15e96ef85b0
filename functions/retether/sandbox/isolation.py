"""Prepares a user's process for the sandbox. It imports nothing that the `demo` extra brings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from unittest.mock import patch

from retether.errors import RetetherError


@contextmanager
def isolated() -> Iterator[None]:
    """Hide the user's AWS settings. Import the sandbox inside: moto reads them as it loads."""
    if not all(map(find_spec, ("moto", "flask"))):
        raise RetetherError(
            "The sandbox needs the demo extra: install retether[demo], as in: pip install '.[demo]'"
        )
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "BOTO", "MOTO_"))}
    nothing = {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with patch.dict(os.environ, kept | nothing, clear=True):
        yield
