"""The package as users get it: away from the checkout, and with the newest dependencies."""

import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from retether.clock import SystemClock
from retether.sandbox.actors import TERRAFORM
from retether.sandbox.fleet import Fleet
from retether.sandbox.sandbox import Options, Sandbox
from tests.stack.readme import PATIENCE_SECONDS, Terminal, local_commands
from tests.stack.support import ROOT
from tests.support import entry, group_of_instances, manifest
from tests.terraform.real.workspace import eventually

pytestmark = pytest.mark.install

UV = ROOT / ".tools/uv/bin/uv"


def run(*command, cwd, code=0, **variables):
    ran = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran


def new_environment(folder):
    run(UV, "venv", "--seed", "--python", sys.executable, "venv", cwd=folder)
    return folder / "venv"


def install(requirement, folder):
    environment = new_environment(folder)
    run(UV, "pip", "install", "--python", environment, requirement, cwd=folder)
    return environment / "bin/retether"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files as they are now, committed or not, in a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (("init",), ("add", "."), ("commit", "--message", "Copy")):
        run(*git, *words, cwd=copy, GIT_CONFIG_GLOBAL=os.devnull)
    return copy


@pytest.fixture(scope="module")
def addresses(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", folder, cwd=repository)  # The wheel is built from the sdist.
    (wheel,) = folder.glob("*.whl")
    return {"wheel": wheel.as_uri(), "git": f"git+{repository.as_uri()}"}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_with_the_extra_the_demo_runs(addresses, source, tmp_path):
    retether = install(f"retether[demo] @ {addresses[source]}", tmp_path)
    assert "restored" in run(retether, "demo", cwd=tmp_path).stdout.lower()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_with_no_extra_an_audit_runs_and_the_demo_gives_the_fix(
    addresses, source, tmp_path, box, fleet
):
    retether = install(f"retether @ {addresses[source]}", tmp_path)
    kept, lost = group_of_instances(fleet)
    fleet.publish("web.json", manifest(entry("web", targets=[kept, lost])))
    fleet.deregister("web", lost)

    audit = run(retether, "audit", cwd=tmp_path, code=1, **box.environment(box.serve()))
    assert lost in audit.stdout
    assert "retether[demo]" in run(retether, "demo", cwd=tmp_path, code=2).stderr


def test_a_wheel_deploys_a_stack_that_repairs_and_verifies(addresses, tmp_path):
    """The environment is made without pip, as `uv tool install` makes one."""
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(UV, "pip", "install", "--python", "venv", addresses["wheel"], cwd=tmp_path)
    options = Options(stack=False, healthy_after_seconds=0, sweep_seconds=0)
    with Sandbox(options, SystemClock()) as box:
        fleet, environ = Fleet(box), box.environment(box.serve())
        retether = partial(run, tmp_path / "venv/bin/retether", cwd=tmp_path, **environ)
        web = group_of_instances(fleet)
        (tmp_path / "web.json").write_text(manifest(entry("web", targets=web)))

        retether("deploy", "--yes")
        retether("publish", "web.json", "--yes")
        fleet.deregister("web", *web, by=TERRAFORM)

        eventually(lambda: fleet.registered("web"), set(web), seconds=30)
        assert "Nothing to change" in retether("deploy").stdout
        box.deny_repairs()
        assert "not authorized" in retether("verify", "--yes", code=1).stdout


def test_the_readmes_local_commands_run(repository, tmp_path):
    run("git", "clone", repository, "retether", cwd=tmp_path)
    checkout, environment = tmp_path / "retether", new_environment(tmp_path)
    made_by_ci = (checkout / ".ci/run").read_text().rpartition(" make ")[2].split()
    commands = local_commands((checkout / "README.md").read_text(), made_by_ci)
    assert commands

    folders = [each for each in os.get_exec_path() if not each.startswith(str(ROOT))]
    environ = os.environ | {
        "PATH": os.pathsep.join([str(environment / "bin"), *folders]),
        "VIRTUAL_ENV": str(environment),
    }
    with Terminal(checkout, environ, tmp_path) as terminal:
        for command in commands:
            terminal.run(command)
