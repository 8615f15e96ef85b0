"""The samples in events/. The sandbox's own events are dropped, so only a sample can act."""

import json

import pytest

from retether.sandbox.actors import SETUP, TERRAFORM
from retether.sandbox.clock import timestamp
from tests.stack.support import ROOT
from tests.support import entry, group_of_instances, group_with_asg, protect, reasons, writes

pytestmark = pytest.mark.options(sweep_seconds=0)

SAMPLES = sorted(path.stem for path in (ROOT / "events").glob("*.json"))


@pytest.fixture(autouse=True)
def no_other_events(box):
    box.events.drop = True


def sample(box, name, instance="i-0123456789abcdef0"):
    text = (ROOT / "events" / f"{name}.json").read_text()
    text = text.replace("2027-01-04T09:00:00Z", timestamp(box.clock.now()))
    text = text.replace("retether-bucket", box.outputs["Bucket"])
    return json.loads(text.replace("i-0123456789abcdef0", instance))


def send(box, name, **details):
    return box.invoke(name.partition("-")[0].title(), sample(box, name, **details))


def lose_the_only_target(fleet, classic=False, by=SETUP):
    (instance,) = group_of_instances(fleet, size=1, classic=classic)
    wanted = [entry("web", targets=[instance])]
    protect(fleet, classic=wanted) if classic else protect(fleet, *wanted)
    fleet.deregister("web", instance, by=by)
    return instance


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.startswith("worker-")])
def test_a_rule_brings_each_event_to_the_queue(box, name):
    (record,) = sample(box, name)["Records"]
    box.events.drop = False
    box.events.put(json.loads(record["body"]))
    box.events.deliver()
    assert box.queued() == [record["body"]]


@pytest.mark.parametrize("kind", ["targets", "classic"])
def test_terraforms_deregistration_is_repaired(box, fleet, kind):
    instance = lose_the_only_target(fleet, classic=kind == "classic")
    assert send(box, f"worker-deregister-{kind}", instance=instance) == {"batchItemFailures": []}
    assert fleet.registered("web") == {instance}


def test_a_deregistration_by_hand_is_held(box, fleet):
    instance = lose_the_only_target(fleet)
    send(box, "worker-deregister-by-hand", instance=instance)
    box.run(900)
    assert reasons(box) == {f"{instance}:80": "deliberate_removal"}
    assert writes(box) == []


def test_a_detached_asg_is_attached_again(box, fleet):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))
    fleet.detach("web-blue", "web")
    send(box, "worker-detach-asg")
    assert fleet.attached("web") == {"web-blue"}


@pytest.mark.parametrize("name", ["worker-manifest-changed", "sweep-schedule"])
def test_a_gap_that_no_call_announced_is_found(box, fleet, name):
    instance = lose_the_only_target(fleet, by=TERRAFORM)
    box.run(120)  # By now CloudTrail's history shows who removed it.
    assert fleet.registered("web") == set()
    send(box, name)
    box.run(100)  # The sweep's own schedule has yet to fire.
    assert fleet.registered("web") == {instance}


@pytest.mark.parametrize(
    ("name", "groups"), [("audit-everything", {"api", "web"}), ("audit-groups", {"web"})]
)
def test_an_audit_covers_what_its_payload_names(box, fleet, name, groups):
    lose_the_only_target(fleet)
    fleet.target_group("api")
    protect(fleet, entry("api", targets=fleet.instances(1)), name="api.yaml")
    assert {finding["group"] for finding in send(box, name)["findings"]} == groups


def test_the_readme_lists_every_sample():
    readme = (ROOT / "events/README.md").read_text()
    assert [name for name in SAMPLES if f"`{name}.json`" not in readme] == []
