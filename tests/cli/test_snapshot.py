import json
from collections import Counter
from types import SimpleNamespace

import pytest
import yaml

from retether.sandbox.samples import build_mixed
from retether.sandbox.sandbox import Fault
from tests.cli.support import operator_calls, operator_writes
from tests.support import OPERATOR, group_of_instances, group_with_asg, refuse


class Ecs:
    """Synthetic answers about one cluster, in the shapes of ECS's API."""

    def __init__(self):
        self.services = {}
        self.error = None

    def answer(self, model, params, **_):
        if self.error:
            return SimpleNamespace(status_code=400), {"Error": {"Code": self.error}}
        asked = json.loads(params["body"]).get("services", ())
        assert len(asked) <= 10
        answers = {
            "ListClusters": {"clusterArns": ["main"]},
            "ListServices": {"serviceArns": list(self.services)},
            "DescribeServices": {
                "services": [{"serviceName": n, **self.services[n]} for n in asked]
            },
        }
        return SimpleNamespace(status_code=200), answers[model.name]


@pytest.fixture(autouse=True)
def ecs(box):
    made = Ecs()
    box.session(OPERATOR).events.register("before-call.ecs", made.answer)
    return made


@pytest.fixture
def snapshot(cli):
    """Takes one, and checks that an audit finds it in sync."""

    def take(*arguments):
        ran = cli("snapshot", *arguments)
        assert ran.code == 0, ran.err
        audited = cli("audit", "--manifest", "-", "--format", "json", stdin=ran.out)
        assert (audited.code, audited.json["findings"]) == (0, [])
        return ran

    return take


def entries(ran):
    read = yaml.safe_load(ran.out)
    listed = [*read.get("target_groups", ()), *read.get("classic_load_balancers", ())]
    return {each.pop("name"): each for each in listed}


def tags(**values):
    return [{"Key": key, "Value": value} for key, value in values.items()]


def test_a_mixed_fleet_is_listed_without_what_orchestrators_own(box, fleet, snapshot):
    kinds = build_mixed(fleet, 20)
    ran = snapshot()
    assert set(entries(ran)) == {
        n for n, kind in kinds.items() if kind not in ("ecs", "kubernetes")
    }
    assert entries(ran)["asg-0000"] == {"auto_scaling_groups": ["asg-0000-fleet"]}
    assert entries(ran)["classic-0003"] == {"auto_scaling_groups": ["classic-0003-fleet"]}
    assert set(entries(ran)["ip-0002"]["targets"]) == fleet.registered("ip-0002")
    assert 'mode: observe\naccount: "123456789012"\nregion: us-east-1\n' in ran.out
    assert "# Left out ecs-0006: ECS owns it (tag AmazonECSManaged)." in ran.out
    assert "# Left out kubernetes-0008: Kubernetes owns it" in ran.out
    assert operator_writes(box) == []


def test_it_reads_each_group_and_attachment_once(box, fleet, cli):
    kinds = Counter(build_mixed(fleet, 40).values())
    assert cli("snapshot").code == 0
    made = Counter(call.operation for call in operator_calls(box))
    assert made == {
        "DescribeTargetHealth": kinds["asg"] + kinds["instance"] + kinds["ip"] + kinds["lambda"],
        "DescribeInstanceHealth": kinds["classic"],
        "DescribeTrafficSources": kinds["asg"] + kinds["classic"],
        "DescribeTags": 3,
        "DescribeAutoScalingGroups": 2,
        **dict.fromkeys(("DescribeTargetGroups", "DescribeLoadBalancers", "DescribeVpcs"), 1),
        "GetCallerIdentity": 1,
    }


def test_an_empty_region_gives_a_valid_manifest_in_the_mode_asked_for(snapshot):
    ran = snapshot("--mode", "enforce")
    assert (entries(ran), yaml.safe_load(ran.out)["mode"]) == ({}, "enforce")


def test_it_keeps_what_registering_again_would_need(fleet, snapshot):
    member, _ = group_with_asg(fleet)
    fleet.register("web", (member, 81))
    fleet.target_group("hybrid", target_type="ip")
    inside = fleet.address()
    fleet.register(
        "hybrid",
        inside,
        {"Id": "172.30.4.7", "Port": 443, "AvailabilityZone": "all"},
        {"Id": "172.30.4.8", "AvailabilityZone": "us-east-1b"},
    )
    fleet.target_group("quic", Protocol="QUIC", listener=False)
    (server,) = fleet.instances(1)
    fleet.register("quic", {"Id": server, "QuicServerId": "0x0123456789abcdef"})
    assert entries(snapshot()) == {
        "web": {"auto_scaling_groups": ["web-blue"], "targets": [{"id": member, "port": 81}]},
        "hybrid": {
            "targets": [
                inside,
                {"id": "172.30.4.7", "port": 443, "availability_zone": "all"},
                {"id": "172.30.4.8", "availability_zone": "us-east-1b"},
            ]
        },
        "quic": {"targets": [{"id": server, "quic_server_id": "0x0123456789abcdef"}]},
    }


@pytest.mark.parametrize("classic", [False, True])
def test_draining_targets_and_empty_groups_are_left_out(fleet, snapshot, classic):
    staying, leaving = group_of_instances(fleet, classic=classic)
    fleet.box.run(20)
    fleet.deregister("web", leaving)
    fleet.target_group("spare")
    ran = snapshot()
    assert entries(ran) == {"web": {"targets": [staying]}}
    assert f"# Left out {leaving}" in ran.out
    assert "# Left out spare: nothing is behind it." in ran.out


@pytest.mark.parametrize(
    "options", [{"asg_lists_removing": listed, "asg_lag_seconds": 30} for listed in (False, True)]
)
def test_an_asg_being_detached_is_left_out_while_its_members_still_serve(box, fleet, snapshot):
    old = group_with_asg(fleet)
    fleet.asg("web-green", groups=["web"])
    box.run(60)
    fleet.detach("web-blue", "web")
    assert fleet.registered("web") >= set(old)
    ran = snapshot()
    assert entries(ran) == {"web": {"auto_scaling_groups": ["web-green"]}}
    assert "# Left out web-blue in web: it is being detached." in ran.out


def test_an_asg_being_deleted_is_left_out_with_its_members(fleet, snapshot):
    group_with_asg(fleet)
    fleet.set_deleting("web-blue")
    assert entries(snapshot()) == {}


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("moment", ["before_call", "after_call"])
def test_scaling_during_the_snapshot_does_not_show_in_it(box, fleet, snapshot, size, moment):
    group_with_asg(fleet)
    box.run(20)

    def scale(call):
        if call.actor == OPERATOR and call.operation == "DescribeTargetHealth":
            fleet.scale("web-blue", size)

    getattr(box, moment).append(scale)
    assert entries(snapshot()) == {"web": {"auto_scaling_groups": ["web-blue"]}}
    assert len(fleet.members("web-blue")) == size


def test_a_member_of_an_asg_that_is_not_attached_is_a_target(fleet, snapshot):
    fleet.target_group("web")
    member, _ = fleet.members(fleet.asg("workers"))
    fleet.register("web", member)
    assert entries(snapshot()) == {"web": {"targets": [member]}}


def test_an_asg_with_a_member_taken_out_is_left_out_with_a_warning(fleet, snapshot):
    absent, _ = group_with_asg(fleet)
    fleet.deregister("web", absent)
    ran = snapshot()
    assert entries(ran) == {}
    assert f"web-blue in web: it has members that are not registered ({absent})" in ran.err


def test_an_asg_that_lists_a_deleted_group_is_left_out_with_the_cure(fleet, snapshot):
    group_with_asg(fleet)
    gone = fleet.target_group("old")
    fleet.attach("web-blue", "old")
    fleet.delete_group("old")
    ran = snapshot()
    assert entries(ran) == {}
    assert f"--auto-scaling-group-name=web-blue --target-group-arns {gone}" in ran.err


@pytest.mark.parametrize("operation", ["DescribeTags", "DescribeTargetHealth"])
def test_a_group_deleted_meanwhile_does_not_spoil_the_rest(box, fleet, snapshot, operation):
    group_of_instances(fleet)
    group_of_instances(fleet, "doomed")
    doomed = ["doomed"]

    def delete(call):
        if call.actor == OPERATOR and call.operation == operation and "doomed" in str(call):
            while doomed:
                fleet.delete_group(doomed.pop())

    box.before_call.append(delete)
    assert set(entries(snapshot())) == {"web"}


def test_a_group_that_an_ecs_service_uses_needs_no_tag(fleet, ecs, snapshot):
    for name in ("blue", "green", "task-set", "legacy", "plain"):
        group_of_instances(fleet, name, classic=name == "legacy")
    arn = fleet.identifier
    blue_green = {
        "targetGroupArn": arn("blue"),
        "advancedConfiguration": {"alternateTargetGroupArn": arn("green")},
    }
    ecs.services = {f"worker-{n}": {} for n in range(12)} | {
        "checkout": {"loadBalancers": [blue_green]},
        "search": {"taskSets": [{"loadBalancers": [{"targetGroupArn": arn("task-set")}]}]},
        "billing": {"loadBalancers": [{"loadBalancerName": "legacy"}]},
    }
    ran = snapshot()
    assert set(entries(ran)) == {"plain"}
    assert "# Left out blue: ECS owns it (service checkout)." in ran.out


@pytest.mark.parametrize(
    ("name", "tag", "is_owned"),
    [
        ("web", "service.k8s.aws/stack", True),
        ("web", "eks:eks-cluster-name", True),
        ("web", "kubernetes.io/service-name", True),
        ("k8s-default-web-0a1b2c3d4e", "team", True),
        ("ingress", "kubernetes.io/cluster/main", False),
    ],
)
def test_the_signs_of_kubernetes(fleet, snapshot, name, tag, is_owned):
    fleet.target_group(name, Tags=tags(**{tag: "main"}))
    fleet.register(name, *fleet.instances(1))
    assert (name not in entries(snapshot())) == is_owned


def test_groups_are_chosen_by_name_and_by_every_tag(box, fleet, snapshot):
    for name, stage in (("web", "live"), ("web-test", "a=b")):
        fleet.target_group(name, Tags=tags(team="web", stage=stage))
        fleet.register(name, *fleet.instances(1))
    group_of_instances(fleet, "legacy", classic=True)
    box.client("elb").add_tags(LoadBalancerNames=["legacy"], Tags=tags(team="web"))
    group_of_instances(fleet, "other")
    assert set(entries(snapshot("other", "legacy"))) == {"other", "legacy"}
    assert set(entries(snapshot("--tag", "team=web"))) == {"web", "web-test", "legacy"}
    assert set(entries(snapshot("--tag", "team=web", "--tag", "stage=a=b"))) == {"web-test"}
    assert set(entries(snapshot("web", "other", "--tag", "team=web"))) == {"web"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wbe"], "There is no group named wbe in us-east-1. Did you mean web?"),
        (["--tag", "team=nobody"], "is tagged team=nobody"),
        (["--tag", "team"], "is not KEY=VALUE"),
        (["--tag", "team=a", "--tag", "team=b"], "Give it once"),
    ],
)
def test_a_choice_that_fits_nothing_is_an_error(fleet, cli, arguments, message):
    group_of_instances(fleet)
    ran = cli("snapshot", *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize(
    "operation",
    [
        *("DescribeTargetGroups", "DescribeLoadBalancers", "DescribeTags", "DescribeTargetHealth"),
        *("DescribeInstanceHealth", "DescribeAutoScalingGroups", "DescribeTrafficSources"),
        "DescribeVpcs",
    ],
)
def test_a_failed_read_prints_no_manifest(box, fleet, cli, operation):
    build_mixed(fleet, 4)
    refuse(box, operation, by=OPERATOR)
    ran = cli("snapshot")
    assert (ran.code, ran.out) == (2, "")
    assert f"{operation} failed" in ran.err


def test_a_denied_ecs_look_up_stops_it_unless_waived(fleet, ecs, cli, snapshot):
    group_of_instances(fleet)
    ecs.error = "AccessDeniedException"
    ran = cli("snapshot")
    assert (ran.code, ran.out) == (2, "")
    assert "--skip-ecs" in ran.err
    waived = snapshot("--skip-ecs")
    assert set(entries(waived)) == {"web"}
    assert waived.out.startswith("# ECS was not asked.")


def test_expired_credentials_give_the_fix(box, cli):
    def expire(call):
        raise Fault("ExpiredToken")

    box.before_call.append(expire)
    for command in (["snapshot"], ["doctor"], ["manifests"], ["unpublish", "web"]):
        ran = cli(*command)
        assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
        assert "aws sso login" in ran.err


@pytest.mark.parametrize("allowance", [10, 2])
class TestUnderAutoScalingsRateLimit:
    @pytest.fixture
    def options(self, allowance):
        return {"asg_calls_per_second": allowance}

    def test_every_asg_is_read_and_few_calls_are_throttled(self, box, fleet, cli, allowance):
        fleet.target_group("web")
        for number in range(120):
            fleet.asg(f"app-{number}", size=0, groups=["web"])
        box.rate_limits = True

        ran = cli("snapshot")

        assert (ran.code, ran.out.count("- app-")) == (0, 120)
        throttled = [call for call in box.calls if call.error == "Throttling"]
        assert len(throttled) <= (0 if allowance == 10 else 60)
