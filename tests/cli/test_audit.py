"""`audit` and `reconcile`."""

import pytest

from retether.sandbox.actors import ANSIBLE, CONSOLE
from retether.sandbox.sandbox import Fault
from tests.support import entry, group_of_instances, group_with_asg, manifest, protect, refuse


@pytest.fixture
def web(fleet):
    instances = group_of_instances(fleet)
    protect(fleet, entry("web", targets=instances))
    return instances


def test_exit_codes_and_json(box, fleet, cli, web):
    group_of_instances(fleet, "unlisted")
    clean = cli("audit", "--format", "json")
    assert (clean.code, clean.json) == (
        0,
        {"status": "in_sync", "findings": [], "checked": 1, "unprotected": 1, "outages": 0},
    )

    fleet.deregister("web", web[0], by=ANSIBLE)
    drift = cli("audit", "--format", "json")
    (finding,) = drift.json["findings"]
    assert (drift.code, drift.json["status"]) == (1, "drift")
    assert finding | {"detail": ""} == {
        "group": "web",
        "kind": "target",
        "subject": f"{web[0]}:80",
        "outcome": "missing",
        "reason": "restorable",
        "detail": "",
    }

    refuse(box, "DescribeStacks")
    denied = cli("audit", "--format", "json")
    assert (denied.code, denied.json["status"]) == (2, "incomplete")


def test_reconcile_writes_only_with_apply_and_then_does_not_wait(box, fleet, cli, web):
    fleet.deregister("web", web[0], by=ANSIBLE)
    box.run()

    assert (cli("reconcile").code, fleet.registered("web")) == (1, {web[1]})
    applied = cli("reconcile", "--apply")
    assert (applied.code, fleet.registered("web")) == (0, set(web))
    assert "1 restored" in applied.out
    box.run(2000)
    assert [alert.subject for alert in box.alerts] == ["[retether] web: restored 1 link"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"write_during_drain": "fails"}, "aws_refused"),
        ({"write_during_drain": "lost"}, "write_lost"),
    ],
)
def test_reconcile_reads_back(fleet, cli, web, reason):
    fleet.deregister("web", web[0], by=ANSIBLE)

    ran = cli("reconcile", "--apply", "--format", "json")

    assert (ran.code, [finding["reason"] for finding in ran.json["findings"]]) == (1, [reason])


def test_manifests_from_a_folder_and_from_s3(box, fleet, cli, web, tmp_path):
    (tmp_path / "gone.json").write_text(manifest(entry("gone")))
    bucket = f"s3://{box.outputs['Bucket']}"

    for address in (f"{bucket}/manifests", f"{bucket}/manifests/fleet.yaml"):
        report = cli(
            "audit", "--manifest", tmp_path, "--manifest", address, "--format", "json"
        ).json
        assert (report["checked"], report["findings"][0]["group"]) == (2, "gone")
    for nowhere in (f"{bucket}/manifest", f"{bucket}/manifests/fleet.yml", tmp_path / "nothing"):
        assert cli("audit", "--manifest", nowhere).code == 2


def test_one_denied_region_does_not_hide_the_others(box, fleet, cli, web):
    def deny(call):
        if call.region == "eu-west-1":
            raise Fault("AccessDenied", 403)

    box.before_call.append(deny)
    fleet.deregister("web", web[0], by=ANSIBLE)
    regions = ("--region", "eu-west-1,eu-north-1", "--region", "us-east-1")

    ran = cli("audit", *regions, "--format", "json")

    assert ran.code == 2
    assert [(finding["region"], finding["outcome"]) for finding in ran.json["findings"]] == [
        ("eu-west-1", "unknown"),
        ("eu-north-1", "unknown"),
        ("us-east-1", "missing"),
    ]


def test_a_file_for_one_region_is_not_broken_in_the_other(cli, web, tmp_path):
    (tmp_path / "here.yaml").write_text(manifest(entry("web", targets=web), region="us-east-1"))
    arguments = ("audit", "--manifest", tmp_path, "--region", "us-east-1,eu-west-1")
    assert cli(*arguments).code == 0

    (tmp_path / "nowhere.yaml").write_text(manifest(region="eu-north-1"))
    assert cli(*arguments).code == 2


def test_markup_in_a_name_stays_text(fleet, cli):
    fleet.target_group("web")
    protect(fleet, entry("web", asgs=["[bold]a|b` <img> @all"]))

    assert "[bold]a|b` <img> @all" in cli("audit").out
    assert "| `` [bold]a\\|b` <img> @all `` |" in cli("audit", "--format", "markdown").out


def test_a_file_that_one_place_cannot_read_is_not_excused(box, cli, web):
    def deny(call):
        if call.operation == "GetObject" and call.region == "eu-west-1":
            raise Fault("AccessDenied", 403)

    box.before_call.append(deny)
    address = f"s3://{box.outputs['Bucket']}/manifests/"

    assert cli("audit", "--manifest", address, "--region", "us-east-1,eu-west-1").code == 2


@pytest.mark.options(asg_lists_removing=True, asg_lag_seconds=20)
def test_an_asg_that_is_removing_is_drift_before_its_members_leave(box, fleet, cli):
    group_with_asg(fleet)
    protect(fleet, entry("web", asgs=["web-blue"]))

    fleet.detach("web-blue", "web", by=CONSOLE)
    box.run(5)

    assert cli("audit").code == 1
