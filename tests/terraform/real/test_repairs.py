"""A plain apply causes every kind of churn, and the stack puts it right."""

import json
from types import SimpleNamespace

import pytest

from tests.support import writes
from tests.terraform.real.blocks import CREATE_FIRST, IGNORE_LISTS, Blocks, named
from tests.terraform.real.workspace import eventually

pytestmark = pytest.mark.terraform


def configuration(hcl, ips, version):
    replaced = f'name_prefix = "replaced-v{version}-"'
    return {
        "main.tf": hcl.asg("flip", "target_group_arns = []", "load_balancers = []")
        + hcl.attachment("flip", named("flip"))
        + hcl.attachment("classic", named("flip"), argument="elb")
        + hcl.traffic_source("source", named("flip"))
        + hcl.asg("shared", "target_group_arns = []")
        + hcl.counted("first", ips, [CREATE_FIRST])
        + hcl.counted("shift", ips)
        + hcl.asg("replaced", naming=replaced, lifecycle=[CREATE_FIRST, IGNORE_LISTS])
        + hcl.attachment("replaced", named("replaced"))
    }


def protect(fleet, state, name):
    imported = state.retether("import", "-", "--mode=enforce", stdin=state.tool("state", "pull"))
    assert imported.returncode == 0, imported.stderr
    fleet.publish(f"{name}.yaml", f"{imported.stdout}settle_seconds: 1\n")


@pytest.fixture(scope="module")
def applied(fleet, workspace):
    for name in ("flip", "source", "shared", "replaced"):
        fleet.target_group(name)
    for name in ("first", "shift"):
        fleet.target_group(name, target_type="ip")
    fleet.classic("classic")
    hcl, ips = Blocks(fleet), [fleet.address() for _ in range(4)]
    compute, routing = workspace(), workspace()
    compute.write(configuration(hcl, ips[1:], 1))
    compute.tool("apply", "-auto-approve")
    routing.write({"main.tf": hcl.attachment("shared", '"shared"')})
    routing.tool("apply", "-auto-approve")
    protect(fleet, compute, "compute")
    protect(fleet, routing, "routing")

    compute.write(configuration(hcl, ips, 2))
    compute.plan()
    code, removals = compute.check()
    compute.tool("apply", "tfplan")  # It asserts that the apply exits 0.
    state = json.loads(compute.tool("state", "pull"))
    return SimpleNamespace(ips=set(ips), code=code, removals=removals, state=state)


def restored(fleet, group):
    identifier = fleet.identifier(group)
    return any(c.accepted and identifier in str(c.parameters) for c in writes(fleet.box))


def test_check_plan_saw_it_all_coming(applied):
    assert applied.code == 1
    assert {(row["group"], row["verdict"], row["effect"]) for row in applied.removals} == {
        *((group, "churn", "lost") for group in ("flip", "classic", "source", "shared", "first")),
        *((group, "churn", "gap") for group in ("shift", "replaced")),
    }


@pytest.mark.parametrize(
    ("group", "asg"),
    [("flip", "flip"), ("classic", "flip"), ("source", "flip"), ("shared", "shared")],
    ids=["one state", "classic", "traffic source", "two states"],
)
def test_the_flip_flop_ends_attached(fleet, applied, group, asg):
    eventually(lambda: fleet.attached(group), {asg})
    eventually(lambda: fleet.registered(group), set(fleet.members(asg)))
    assert restored(fleet, group)


def test_create_before_destroy_ends_with_every_target(fleet, applied):
    eventually(lambda: fleet.registered("first"), applied.ips)
    assert restored(fleet, "first")


def test_a_shifted_list_ends_with_every_target(fleet, applied):
    eventually(lambda: fleet.registered("shift"), applied.ips)


def test_a_replaced_asg_ends_with_the_new_one_alone(fleet, applied):
    (new,) = (
        item["instances"][0]["attributes"]["name"]
        for item in applied.state["resources"]
        if (item["type"], item["name"]) == ("aws_autoscaling_group", "replaced")
    )
    assert new.startswith("replaced-v2-")
    eventually(lambda: fleet.attached("replaced"), {new})
    eventually(lambda: fleet.registered("replaced"), set(fleet.members(new)))
