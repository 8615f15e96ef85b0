"""`verify`, judged by its report and by what the account holds afterwards."""

import re
import signal

import pytest

from retether.operations.verify.report import Notebook
from retether.sandbox.actors import BACKSTAGE
from retether.sandbox.calls import Fault, Killed
from tests.stack.iam import enforce, role_of
from tests.support import (
    OPERATOR,
    RunningClock,
    emails,
    entry,
    group_of_instances,
    group_with_asg,
    protect,
    refuse,
    writes,
)

DEFAULT_CHECKS = [
    "events",
    "manifest",
    "tool_heard",
    "restored",
    "alerted",
    "held",
    "taken_back",
    "history",
    "event_keys",
    "sweep",
]


def account(box):
    """Everything that verify could make, change or leave behind."""

    def listed(service, call, key, field, **given):
        found = getattr(box.client(service, BACKSTAGE), call)(**given).get(key, ())
        return sorted(str(each[field]) if field else each for each in found)

    bucket = {"Bucket": box.outputs["Bucket"]}
    items = box.client("dynamodb", BACKSTAGE).scan(TableName=box.outputs["Table"])["Items"]
    live = [{"Name": "instance-state-name", "Values": ["running", "pending", "stopped"]}]
    return {
        "groups": listed("elbv2", "describe_target_groups", "TargetGroups", "TargetGroupArn"),
        "balancers": listed("elbv2", "describe_load_balancers", "LoadBalancers", "LoadBalancerArn"),
        "asgs": listed("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups", "Tags"),
        "instances": listed("ec2", "describe_instances", "Reservations", "Instances", Filters=live),
        "vpcs": listed("ec2", "describe_vpcs", "Vpcs", "VpcId"),
        "subnets": listed("ec2", "describe_subnets", "Subnets", "SubnetId"),
        "firewalls": listed("ec2", "describe_security_groups", "SecurityGroups", "GroupId"),
        "templates": listed("ec2", "describe_launch_templates", "LaunchTemplates", "CreateTime"),
        "rules": listed("events", "list_rules", "Rules", "Name"),
        "queues": listed("sqs", "list_queues", "QueueUrls", None),
        "subscriptions": listed("sns", "list_subscriptions", "Subscriptions", "Endpoint"),
        "versions": listed("s3", "list_object_versions", "Versions", "Key", **bucket),
        "markers": listed("s3", "list_object_versions", "DeleteMarkers", "Key", **bucket),
        "records": sorted(item["name"]["S"] for item in items if item["kind"]["S"] != "stack"),
    }


@pytest.fixture
def run(box, cli):
    return lambda *more: cli("verify", "--yes", *more, clock=RunningClock(box))


@pytest.fixture
def verify(box, run):
    """Runs it, and checks that the account is the same afterwards, and half an hour later."""

    def checked(*more):
        before = account(box)
        ran = run("--format", "json", *more)
        assert account(box) == before
        box.run(1800)
        assert account(box) == before
        assert not re.search(r"\d{12}|arn:|\d+\.\d+\.\d+\.\d+|\bi-[0-9a-f]{8}|on-call", ran.out)
        return ran

    return checked


def states(ran):
    return {check["check"]: check["state"] for check in ran.json["checks"]}


def failures(ran):
    return {c["check"]: c["detail"] for c in ran.json["checks"] if c["state"] == "failed"}


def seen(ran):
    return {each["key"]: each["seen"] for each in ran.json["assumptions"]}


def operations(box):
    return {call.operation for call in box.calls if call.actor == OPERATOR}


@pytest.mark.options(event_delay_seconds=3)
def test_a_sound_stack_is_proved_beside_a_fleet_that_it_leaves_alone(box, fleet, verify):
    web = group_of_instances(fleet)
    protect(fleet, entry("web", targets=web))
    box.run(300)

    ran = verify()

    assert (ran.code, ran.json["status"]) == (0, "works")
    assert states(ran) == dict.fromkeys(DEFAULT_CHECKS, "ok")
    found = seen(ran)
    assert 120 <= found.pop("history_delay_seconds") <= 130
    assert found == {"event_delay_seconds": 3, "event_keys": True}
    removers = [c.function for c in writes(box) if c.operation == "DeregisterTargets"]
    assert removers == ["TakeBackFunction"]
    assert fleet.registered("web") == set(web)
    assert operations(box).isdisjoint({"CreateLoadBalancer", "CreateAutoScalingGroup", "CreateVpc"})
    assert [("a test" in email) for email in emails(box)] == [True, True]


def test_the_table_sets_each_assumption_beside_what_was_seen(box, run):
    box.run(300)
    ran = run()
    assert re.search(r"An event arrives within 60 seconds +event_delay_seconds: 0\.", ran.out)
    assert "The installation works." in ran.out


def test_it_says_what_it_will_make_and_makes_nothing_without_a_yes(box, cli):
    ran = cli("verify", "--full")
    assert (ran.code, [call for call in box.calls if call.writes]) == (2, [])
    assert all(words in ran.err for words in ("t3.micro", "USD", "real alerts", "--yes"))


def test_a_region_with_no_vpc_gets_one_for_the_run(box, verify):
    ec2 = box.client("ec2")
    for subnet in ec2.describe_subnets()["Subnets"]:
        ec2.delete_subnet(SubnetId=subnet["SubnetId"])
    with box.gateway.region() as region:
        region.ec2.vpcs.clear()
    assert (verify().code, "CreateVpc" in operations(box)) == (0, True)


def test_a_stack_too_new_to_have_swept_is_not_taken_to_sweep(verify):
    ran = verify()
    assert (ran.code, states(ran)["sweep"], states(ran)["history"]) == (0, "unproved", "unproved")


@pytest.mark.options(parameters={"TakeBack": "false"})
def test_a_stack_that_does_not_take_back_is_not_asked_to(verify):
    ran = verify()
    assert (ran.code, states(ran)["taken_back"]) == (0, "unproved")


@pytest.mark.options(history_delay_seconds=600)
def test_it_waits_for_history_that_is_slow_and_throttled(box, verify):
    until = box.clock.now() + 300
    refuse(box, "LookupEvents", "ThrottlingException", by=OPERATOR, when=lambda c: c.at < until)
    ran = verify()
    assert (ran.code, states(ran)["history"]) == (0, "ok")
    assert 600 <= seen(ran)["history_delay_seconds"] <= 610


@pytest.mark.parametrize(
    "selector", [{"tags": {"retether": "production"}}, {"name_prefix": "re"}], ids=["tag", "prefix"]
)
@pytest.mark.options(parameters={"WriteTag": "production"})
def test_no_selector_of_the_users_matches_the_throwaway_asg(box, fleet, cli, run, selector):
    group_with_asg(fleet, "web", "reports", tags={"retether": "production"})
    protect(fleet, entry("web", asgs=[selector]))
    # The run stops just after it has made its ASG, and cannot remove it.
    refuse(box, "CreateListener")
    refuse(box, "DeleteAutoScalingGroup")
    run("--full")
    assert len(account(box)["asgs"]) == 2

    assert cli("audit", "web", "--format", "json").json["findings"] == []
    cli("reconcile", "web", "--apply")
    assert fleet.attached("web") == {"reports"}
    box.calls.clear()  # The deleted groups' tags can no longer be read.


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("from 2001:db8::1f: refused", "from ADDRESS: refused"),
        ("[2001:db8:0:1:2:3:4:5]:80, fd00::.", "[ADDRESS]:80, ADDRESS."),
        ("ip-10-0-0-5 or ip-10-0-0-5.ec2.internal.", "HOST or HOST."),
        ("in acme-manifests and s3://acme.logs/key", "in BUCKET and s3://BUCKET/key"),
        ("acme-logs.s3.eu-west-1.amazonaws.com", "BUCKET.s3.eu-west-1.amazonaws.com"),
        ("role_123456789012x", "role_ACCOUNTx"),
        ("AWS::EC2::VPC ec2:DeleteVpc 12:30:45", "AWS::EC2::VPC ec2:DeleteVpc 12:30:45"),
    ],
)
def test_the_report_hides_what_identifies_the_account(text, shown):
    assert Notebook([], [], "acme-manifests").conclude([text]).left_behind == [shown]


def test_each_call_waits_for_aws_to_hear_of_a_new_resource(box, verify):
    codes = {
        "CreateSubnet": "InvalidVpcID.NotFound",
        "CreateLoadBalancer": "InvalidSubnet",
        "CreateTargetGroup": "ValidationError",
        "ModifyTargetGroupAttributes": "TargetGroupNotFound",
        "CreateListener": "LoadBalancerNotFound",
        "RegisterTargets": "TargetGroupNotFound",
        "AttachLoadBalancerTargetGroups": "ValidationError",
        "AttachTrafficSources": "ValidationError",
    }
    asked = set()

    def refuse_at_first(call):
        request = (call.operation, str(call.parameters))
        if call.actor == OPERATOR and call.operation in codes and request not in asked:
            asked.add(request)
            raise Fault(codes[call.operation])

    box.before_call.append(refuse_at_first)
    box.run(300)

    ran = verify("--full")

    assert (ran.code, set(states(ran).values())) == (0, {"ok"})
    made = [call.operation for call in box.calls if call.actor == OPERATOR and call.accepted]
    assert (made.count("CreateSubnet"), made.count("CreateTargetGroup")) == (2, 7)


def test_the_instance_is_launched_with_guarddutys_exclusion_tag(box, run):
    refuse(box, "CreateLoadBalancer")
    refuse(box, "DeleteLaunchTemplate")  # So that it can be read afterwards.
    run("--full")
    ec2 = box.client("ec2", BACKSTAGE)
    (template,) = ec2.describe_launch_templates()["LaunchTemplates"]
    found = ec2.describe_launch_template_versions(LaunchTemplateId=template["LaunchTemplateId"])
    launched = found["LaunchTemplateVersions"][0]["LaunchTemplateData"]
    excluded = [{"Key": "GuardDutyManaged", "Value": "false"}]
    assert {"ResourceType": "instance", "Tags": excluded} in launched["TagSpecifications"]
    assert launched["MetadataOptions"]["InstanceMetadataTags"] == "enabled"


class TestAFaultIsNamed:
    def fails(self, ran, check, says):
        assert (ran.code, ran.json["status"], list(failures(ran))) == (1, "fails", [check])
        assert says in failures(ran)[check]

    def test_events_that_are_lost(self, box, verify):
        box.events.drop = True
        self.fails(verify(), "events", "events are being lost")

    @pytest.mark.options(trail=False)
    def test_no_trail(self, verify):
        self.fails(verify(), "events", "No trail logs")

    @pytest.mark.options(event_delay_seconds=90)
    def test_events_that_are_too_slow(self, verify):
        self.fails(verify(), "events", "took 90 seconds")

    def test_an_event_with_other_keys(self, box, verify):
        def rename(event):
            for target in (event["detail"].get("requestParameters") or {}).get("targets", ()):
                target["Port"] = target.pop("port")

        box.events.alter.append(rename)
        self.fails(verify(), "event_keys", "lacks targets[].port. It has")

    def test_a_rule_that_is_disabled(self, box, verify):
        box.client("events").disable_rule(Name=box.resources["ApiCallRule"].name)
        self.fails(verify(), "tool_heard", "is disabled")

    def test_a_schedule_that_is_disabled(self, box, verify):
        box.client("events").disable_rule(Name=box.resources["SweepSchedule"].name)
        self.fails(verify(), "sweep", "no sweep runs")

    @pytest.mark.options(sweep_seconds=0)
    def test_a_stack_that_never_sweeps(self, box, verify):
        box.run(1000)
        self.fails(verify(), "sweep", "There has been no sweep")

    def test_a_worker_that_does_not_read_its_queue(self, box, verify):
        mapping = box.resources["WorkerQueue"].physical_id
        box.client("lambda").update_event_source_mapping(UUID=mapping, Enabled=False)
        self.fails(verify(), "manifest", "event source is disabled")

    def test_a_write_that_is_denied(self, box, verify):
        box.deny_repairs()
        self.fails(verify(), "restored", "not authorized to perform: RegisterTargets")

    def test_an_alert_that_is_denied(self, box, run):
        refuse(box, "Publish")
        self.fails(run("--format", "json"), "alerted", "No alert")

    def test_a_person_who_is_taken_for_a_tool(self, box, verify):
        def disguise(event):
            agent = event["detail"].get("userAgent", "")
            event["detail"]["userAgent"] = agent.replace("aws-cli", "Terraform")

        box.events.alter.append(disguise)
        self.fails(verify(), "held", "took the AWS CLI for Terraform")

    def test_a_worker_that_ignores_holds(self, verify, monkeypatch):
        monkeypatch.setattr("retether.core.rules.decide.HOLD_RULES", ())
        self.fails(verify(), "held", "did not hold")

    @pytest.mark.parametrize(
        ("operation", "function"), [("Invoke", "Worker"), ("DeregisterTargets", "TakeBackFunction")]
    )
    def test_taking_back_that_is_denied(self, box, verify, operation, function):
        refuse(box, operation, function=function)
        self.fails(verify(), "taken_back", "asked in vain")

    @pytest.mark.options(history_delay_seconds=1200)
    def test_history_that_is_too_far_behind(self, verify):
        self.fails(verify(), "history", "did not show a removal in 15 minutes")

    def test_history_that_the_worker_may_not_read(self, box, verify):
        refuse(box, "LookupEvents", function="Worker")
        box.run(300)
        self.fails(verify(), "history", "The worker cannot read")

    def test_history_that_names_another_caller(self, box, verify):
        look_up = box.gateway.answers["cloudtrail", "LookupEvents"]

        def without_the_agent(call):
            found = look_up(call)
            for event in found["Events"]:
                event["CloudTrailEvent"] = event["CloudTrailEvent"].replace("Terraform/", "")
            return found

        box.gateway.answers["cloudtrail", "LookupEvents"] = without_the_agent
        self.fails(verify(), "history", "differ")


@pytest.mark.options(parameters={"ReadOnly": "true"})
def test_under_read_only_it_says_what_it_could_not_prove(box, verify):
    box.run(300)
    ran = verify("--full")
    assert ran.code == 0
    assert [name for name, state in states(ran).items() if state != "ok"] == [
        "restored",
        "taken_back",
        "attached",
    ]
    assert ran.out.count("The stack is ReadOnly") == 3


@pytest.mark.options(parameters={"WriteTag": "production"})
def test_it_works_under_a_write_tag(box, verify):
    for function in ("Worker", "TakeBackFunction"):
        enforce(box, box.functions[function].actor, role_of(box, function))
    box.run(300)
    ran = verify("--full")
    assert (ran.code, set(states(ran).values())) == (0, {"ok"})
    box.calls.clear()  # Their tags can no longer be read, and they were checked as they were made.


def test_with_the_stop_switch_on_it_cannot_try(box, cli, run):
    cli("hold", "--all", "--for", "1h", "--reason", "freeze")
    box.calls.clear()
    ran = run()
    assert (ran.code, "stop switch" in ran.err) == (2, True)
    assert [call for call in box.calls if call.writes] == []


USUAL = {
    "write_during_drain": "works",
    "attach_while_removing": "works",
    "asg_lists_removing": False,
    "legacy_calls_see_traffic_sources": True,
    "asg_lag_seconds": 0,
    "drain_seconds": 40,
    "healthy_after_seconds": 10,
    "event_delay_seconds": 0,
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"write_during_drain": "fails", "attach_while_removing": "lost", "asg_lag_seconds": 7},
        {"write_during_drain": "lost", "attach_while_removing": "fails", "drain_seconds": 90},
        {"write_during_drain": "fails", "asg_lists_removing": True, "event_delay_seconds": 20},
        {"legacy_calls_see_traffic_sources": False, "healthy_after_seconds": 25},
        {"members_prolong_removing": True},
    ],
    ids=str,
)
def test_the_full_run_reports_each_of_the_sandboxs_switches(box, verify, options):
    answer = options.get("write_during_drain", "works")
    implied = {"attach_while_removing": answer, "address_during_drain": answer}
    implied["members_prolong_removing"] = False if answer == "works" else None
    expected = USUAL | implied | options
    box.run(300)

    ran = verify("--full")

    assert (ran.code, set(states(ran).values())) == (0, {"ok"})
    assert {key: seen(ran)[key] for key in expected} == expected
    could_tell = expected["members_prolong_removing"] is False
    assert seen(ran)["direct_member_stays"] is (True if could_tell else None)
    differing = [each["key"] for each in ran.json["assumptions"] if each["agrees"] is False]
    assert differing == (["drain_seconds"] if "drain_seconds" in options else [])


@pytest.mark.options(drain_seconds=0)
def test_a_drain_too_short_to_try_is_not_guessed_at(verify):
    found = seen(verify("--full"))
    tried = ("write_during_drain", "attach_while_removing", "asg_lists_removing")
    assert (found["drain_seconds"], [found[key] for key in tried]) == (0, [None] * 3)


class TestItCleansUp:
    @pytest.fixture(autouse=True)
    def ctrl_c_works(self):
        """A shell has Ctrl-C ignored in whatever it starts in the background."""
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        yield
        signal.signal(signal.SIGINT, before)

    def after(self, box, operation, act):
        def hook(call):
            if call.operation == operation:
                box.after_call.remove(hook)
                act()

        box.after_call.append(hook)

    @pytest.mark.parametrize("operation", ["Subscribe", "PutObject", "CreateAutoScalingGroup"])
    def test_after_a_denial(self, box, verify, operation):
        refuse(box, operation)
        ran = verify("--full")
        assert (ran.code, ran.json["status"]) == (2, "incomplete")
        assert operation in ran.json["error"]

    @pytest.mark.parametrize(
        ("operation", "number"),
        [
            ("CreateQueue", signal.SIGINT),
            ("DeregisterTargets", signal.SIGHUP),
            ("CreateAutoScalingGroup", signal.SIGTERM),
        ],
    )
    def test_after_a_signal_in_the_middle_of_a_call(self, box, verify, operation, number):
        self.after(box, operation, lambda: signal.raise_signal(number))
        assert verify("--full").code == 130

    @pytest.mark.parametrize(
        ("first", "second"),
        [
            (signal.SIGHUP, signal.SIGHUP),
            (signal.SIGINT, signal.SIGTERM),
            (signal.SIGINT, signal.SIGINT),
            (None, signal.SIGTERM),
            (None, signal.SIGINT),
        ],
    )
    def test_through_a_signal_during_the_clean_up(self, box, verify, first, second):
        if first:
            self.after(box, "DeregisterTargets", lambda: signal.raise_signal(first))
        self.after(box, "Unsubscribe", lambda: signal.raise_signal(second))
        ran = verify()
        assert ran.code == (130 if first else 0)
        assert ("Ctrl-C again" in ran.err) == (second == signal.SIGINT)

    def test_until_a_third_ctrl_c_and_then_lists_the_rest(self, box, run):
        before = account(box)
        for operation in ("DeregisterTargets", "Unsubscribe", "DeleteQueue"):
            self.after(box, operation, lambda: signal.raise_signal(signal.SIGINT))
        ran = run()
        assert (ran.code, len(account(box)["groups"])) == (130, 2)
        assert ran.err.count("for the next run to remove: target group") == 2
        assert (run().code, account(box)) == (0, before)

    def test_at_its_usual_end_under_nohup(self, box, verify):
        self.after(box, "DeregisterTargets", lambda: signal.raise_signal(signal.SIGHUP))
        previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
        try:
            assert verify().code == 0
        finally:
            signal.signal(signal.SIGHUP, previous)

    def test_around_a_vpc_that_is_stuck_and_says_why(self, box, run):
        before, hook = account(box), refuse(box, "DeleteVpc", "DependencyViolation")
        refuse(box, "CreateLoadBalancer")
        run("--full")
        began = box.clock.now()

        ran = run("--format", "json")

        assert box.clock.now() - began < 300
        assert re.search("Waiting up to .* for the VPC .*DependencyViolation", ran.err)
        assert ["DependencyViolation" in each for each in ran.json["left_behind"]] == [True]
        changed = [kind for kind, found in account(box).items() if found != before[kind]]
        assert changed == ["vpcs", "firewalls"]  # A VPC has a default security group.
        box.before_call.remove(hook)
        assert (run().code, account(box)) == (0, before)

    def test_what_a_killed_run_left(self, box, run):
        def die(call):
            if call.actor == OPERATOR and "DetachTrafficSources" in operations(box):
                raise Killed

        before = account(box)
        box.before_call.append(die)
        with pytest.raises(Killed):
            run("--full")
        box.before_call.remove(die)
        box.run(600)
        assert [kind for kind, found in account(box).items() if found == before[kind]] == [
            "markers"
        ]

        ran = run()

        assert (ran.code, "First it removes" in ran.err, account(box)) == (0, True, before)

    def test_nothing_that_only_has_its_name(self, fleet, verify):
        fleet.target_group("retether-verify-abc123-tool")
        fleet.box.client("sqs").create_queue(QueueName="retether-verify-abc123")
        assert verify().code == 0

    def test_all_that_it_can_and_names_the_rest(self, box, run):
        before, hook = account(box), refuse(box, "DeleteRule")
        ran = run("--format", "json")
        assert (ran.code, len(ran.json["left_behind"])) == (2, 1)
        assert [kind for kind, found in account(box).items() if found != before[kind]] == ["rules"]
        box.before_call.remove(hook)
        assert (run().code, account(box)) == (0, before)

    def test_a_subnet_that_is_still_in_use_for_a_time(self, box, verify):
        refusals = iter(range(20))

        def hook(call):
            if call.operation in ("DeleteSubnet", "DeleteVpc") and next(refusals, None) is not None:
                raise Fault("DependencyViolation")

        box.before_call.append(hook)
        assert verify("--full").code == 0
