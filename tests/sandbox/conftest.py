from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from retether.handlers.runtime import Runtime, current
from retether.sandbox.fleet import Fleet
from retether.sandbox.sandbox import Options, Sandbox

TEMPLATE = Path(__file__).parents[2] / "template.yaml"


@pytest.fixture
def start(tmp_path):
    """Opens a sandbox whose functions do nothing. `edit` replaces text in its template."""

    def open_sandbox(edit=None, clock=None, **options):
        if edit:
            text = TEMPLATE.read_text()
            assert edit[0] in text
            options["template"] = tmp_path / "template.yaml"
            options["template"].write_text(text.replace(*edit))
        box = stack.enter_context(Sandbox(Options(**options), clock))
        for function in box.functions.values():
            function.handler = lambda event, context: None
        return box, Fleet(box)

    with ExitStack() as stack:
        yield open_sandbox


@pytest.fixture
def fleet(start):
    return start()[1]


@pytest.fixture
def box(fleet):
    return fleet.box


@pytest.fixture
def hosted(monkeypatch):
    """What the running handler's `Runtime` was made with, when called."""
    given = {}

    def remembering(**arguments):
        runtime = Runtime(**arguments)
        given[runtime] = SimpleNamespace(**arguments)
        return runtime

    monkeypatch.setattr("retether.sandbox.functions.Runtime", remembering)
    return lambda: given[current()]
