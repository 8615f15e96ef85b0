"""What `make build` leaves, run as Lambda runs it, against the sandbox over HTTP."""

import json
import time
from contextlib import ExitStack

import pytest
from samtranslator.yaml_helper import yaml_parse

from retether.sandbox.actors import TERRAFORM
from retether.sandbox.sandbox import ManualClock, Options, Sandbox
from tests.stack.iam import assert_calls_allowed
from tests.stack.runtime_api import running
from tests.stack.support import ROOT
from tests.support import entry, group_of_instances, group_with_asg, manifest

pytestmark = pytest.mark.artifact

BUILD = ROOT / ".aws-sam/build"
FUNCTIONS = ["Worker", "Sweep", "Audit"]


class WallClock(ManualClock):
    """The time that the functions' own processes see. Nothing is delivered until `box.run`."""

    def now(self):
        return time.time()

    def sleep_until(self, moment):
        time.sleep(max(0, moment - time.time()))


def built(function):
    template = yaml_parse((BUILD / "template.yaml").read_text())
    return template["Resources"][function]["Properties"]


@pytest.fixture
def box(tmp_path):
    options = Options(sweep_seconds=0, healthy_after_seconds=0)
    with Sandbox(options, WallClock()) as box, ExitStack() as processes:
        endpoint = box.serve()
        for name, function in box.functions.items():
            environ = function.environ | box.environment(endpoint, function.actor)
            code, handler = BUILD / built(name)["CodeUri"], built(name)["Handler"]
            log = tmp_path / f"{name}.log"
            function.handler = processes.enter_context(running(code, handler, environ, log))
        yield box
        assert box.crashes == []
        assert_calls_allowed(box)


def test_the_worker_repairs_outages_from_their_events(box, fleet):
    instances = group_of_instances(fleet, "api")
    group_with_asg(fleet, "web", "web-blue")
    box.run()
    wanted = entry("api", targets=instances), entry("web", asgs=["web-blue"])
    fleet.publish("fleet.yaml", manifest(*wanted))
    box.run()

    fleet.deregister("api", *instances, by=TERRAFORM)
    fleet.detach("web-blue", "web", by=TERRAFORM)
    box.run()

    assert fleet.registered("api") == set(instances)
    assert fleet.attached("web") == {"web-blue"}
    assert {alert.attributes["group"] for alert in box.alerts} == {"api", "web"}


def test_the_audit_reports_a_gap_and_the_sweep_has_it_repaired(box, fleet, tmp_path):
    box.events.drop = True
    fleet.target_group("web")
    (instance,) = fleet.instances(1)
    fleet.publish("web.json", manifest(entry("web", targets=[instance]), settle_seconds=0))

    assert [each["subject"] for each in box.invoke("Audit")["findings"]] == [f"{instance}:80"]
    assert box.invoke("Sweep")["queued"] == 1
    box.run()
    box.run(5)  # The shortest wait for an event. These processes keep real time.

    assert fleet.registered("web") == {instance}
    assert box.invoke("Audit")["status"] == "in_sync"
    lines = map(json.loads, (tmp_path / "Sweep.log").read_text().splitlines())
    assert [line["ProtectedGroups"] for line in lines if "_aws" in line] == [[1]]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_module_has_bytecode_that_needs_no_check(function):
    sources = list((BUILD / built(function)["CodeUri"]).rglob("*.py"))
    compiled = (path.parent / "__pycache__" / f"{path.stem}.cpython-313.pyc" for path in sources)
    unchecked_hash = 1  # PEP 552
    assert {path.read_bytes()[4] for path in compiled} == {unchecked_hash}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_nothing_of_the_command_line_is_shipped(function):
    code = BUILD / built(function)["CodeUri"]
    packages = {path.parent.name for path in code.glob("retether/*/__init__.py")}
    assert packages == {"aws", "core", "handlers", "manifest", "service"}
    assert {path.name for path in code.iterdir()}.isdisjoint({"moto", "rich", "typer"})
