"""AWS accepts calls from a laptop whose clock is five minutes out. No command may go by it."""

from functools import partial

import pytest

from retether.core.text import timestamp
from retether.sandbox.actors import AWS_CLI, TERRAFORM
from tests.cli.support import with_a_repair
from tests.support import SkewedClock, entry, group_of_instances, manifest, protect, writes


@pytest.fixture(params=[240, -240], ids=["fast", "slow"])
def laptop(request, box, cli):
    return partial(cli, clock=SkewedClock(box, request.param))


@pytest.fixture
def web(fleet):
    instances = group_of_instances(fleet, size=3)
    protect(fleet, entry("web", targets=instances))
    return instances


def test_a_pull_just_after_reconcile_stays_out(box, fleet, laptop, web):
    fleet.deregister("web", web[0], by=TERRAFORM)
    box.run(5)
    assert laptop("reconcile", "web", "--apply").code == 0
    box.run(20)

    fleet.deregister("web", web[0], by=AWS_CLI)
    box.run(1500)

    assert (fleet.registered("web"), writes(box)) == (set(web[1:]), [])


def test_churn_just_after_reconcile_is_repaired(box, fleet, laptop, web):
    fleet.deregister("web", web[0], by=TERRAFORM)
    box.run(5)
    laptop("reconcile", "web", "--apply")
    box.run(20)

    fleet.deregister("web", web[0], by=TERRAFORM)
    box.run(30)

    assert fleet.registered("web") == set(web)


@pytest.mark.parametrize("scope", ["web", "--all"])
def test_a_hold_lasts_as_long_as_was_asked(box, fleet, laptop, web, scope):
    until = timestamp(box.clock.now() + 120)
    assert until in laptop("hold", scope, "--for", "2m", "--reason", "patch").out
    fleet.deregister("web", *web, by=TERRAFORM)

    box.run(110)
    assert [hold["until"] for hold in laptop("status", "--format", "json").json["holds"]] == [until]
    assert laptop("reconcile", "--apply").code == 1
    assert fleet.registered("web") == set()
    box.run(20)
    assert laptop("status", "--format", "json").json["holds"] == []
    assert fleet.registered("web") == set(web)


@pytest.mark.parametrize(("scope", "says"), [("web", "Released web"), ("--all", "switch is off")])
def test_a_release_knows_that_a_short_hold_still_ran(cli, laptop, web, scope, says):
    cli("hold", scope, "--for", "2m", "--reason", "patch")

    assert says in laptop("release", scope).out


def test_what_undo_holds_can_be_added_back_at_once(box, fleet, laptop):
    kept, restored = with_a_repair(fleet)
    box.events.drop = True
    laptop("undo", laptop("history", "--format", "json").json["incidents"][0]["id"])
    box.events.drop = False
    box.run(40)
    assert fleet.registered("web") == {kept}
    assert len(laptop("status", "--format", "json").json["holds"]) == 1

    fleet.register("web", restored, by=AWS_CLI)
    box.run(5)

    assert laptop("status", "--format", "json").json["holds"] == []


def test_publish_knows_that_a_repair_is_recent(fleet, laptop):
    kept, _ = with_a_repair(fleet)

    ran = laptop(
        "publish", "-", "--name=web", "--yes", stdin=manifest(entry("web", targets=[kept]))
    )

    assert "Repairs that would be taken back: 1" in ran.out
