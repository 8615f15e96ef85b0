"""Real OpenTofu and the real AWS provider, against the sandbox with the stack running.

The provider takes seconds to start, so each module takes many cases through one state together,
and its tests then look at one case each.
"""

import pytest

from retether.clock import SystemClock
from retether.sandbox.fleet import Fleet
from retether.sandbox.sandbox import Options, Sandbox
from tests.terraform.real.workspace import Workspace


@pytest.fixture(scope="module")
def fleet():
    options = Options(drain_seconds=2, healthy_after_seconds=0, sweep_seconds=0)
    with Sandbox(options, SystemClock()) as box:
        box.warm_up()
        yield Fleet(box)
        assert box.crashes == []


@pytest.fixture(scope="module")
def workspace(fleet, tmp_path_factory):
    """Makes a new folder, with a state of its own."""
    endpoint = fleet.box.serve()
    return lambda: Workspace(tmp_path_factory.mktemp("state"), fleet.box, endpoint)
