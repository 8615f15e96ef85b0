"""Measures drains, `Removing` and traffic sources, on a load balancer and an ASG of one instance.

No manifest lists these groups, so the stack takes no part and AWS alone is seen.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Literal

from retether.aws.asgs import describe_asgs
from retether.aws.groups.target_groups import TargetGroups
from retether.aws.throwaway import probing
from retether.core.model.callers import Tool
from retether.core.model.desired import WantedTarget
from retether.core.model.links import Link
from retether.core.model.live import Asg, GroupInfo, Health
from retether.core.text import duration
from retether.errors import AwsError, RetetherError
from retether.operations.verify.bench import DRAIN_PATIENCE_SECONDS, EVENT_PATIENCE_SECONDS, Bench
from retether.operations.verify.report import DRAIN_SECONDS
from retether.operations.verify.tap import Tap

START_PATIENCE_SECONDS = 600
SETTLE_SECONDS = 5
WATCH_SECONDS = 60
PROLONGED_SECONDS = 15
_TOO_SHORT = "The drain was over before it could be tried."


class Experiments:
    def __init__(self, bench: Bench, tap: Tap) -> None:
        self._bench = bench
        self._tap = tap
        self._saw = bench.notebook.saw
        # If the worker could not tell which links a person's removal was about, it would hold
        # every new gap in the account. A tool's removal has no such effect.
        self._groups = TargetGroups(bench.as_tool)
        self._ports = count(80)

        bench.tell("Starting a load balancer and an instance. This takes a few minutes.")
        maker = bench.maker
        self.vpc = vpc = maker.vpc()
        security_group = maker.security_group(vpc)
        maker.allow_health_checks(security_group)
        subnets, template = maker.subnets(vpc), maker.launch_template(security_group)
        self._balancer = maker.load_balancer(subnets, security_group)
        self.asg = maker.asg(template, subnets)
        if not (in_service := bench.wait_for(self._in_service, START_PATIENCE_SECONDS)):
            why = probing.latest_activity(bench.aws, self.asg) or "Auto Scaling gives no reason."
            raise RetetherError(f"The ASG's instance did not start. {why}")
        self._member = Link(in_service[0])

    def run(self) -> None:
        for news, experiment in (
            ("Measuring drains.", self._drains),
            ("Measuring attachments.", self._attachments),
            ("Measuring traffic sources.", self._traffic_sources),
        ):
            self._bench.tell(news)
            experiment()

    def _drains(self) -> None:
        bench, member = self._bench, self._member
        group = self._group("instance", "instance")
        self._register(group, member)  # The first time also waits for the instance to boot.
        self._groups.deregister(group, [WantedTarget(member)])
        self._saw("drain_seconds", self._time_drain(group, member))
        self._saw("healthy_after_seconds", self._register(group, member))
        self._register_during_drain("write_during_drain", group, member)

        address = Link(probing.private_address(bench.aws, member.id))
        group = self._group("address", "ip")
        self._register(group, address)
        self._register_during_drain("address_during_drain", group, address)

    def _attachments(self) -> None:
        bench, member, attachment = self._bench, self._member, Link.attachment(self.asg)
        group = self._group("attach", "instance")
        bench.once_known(lambda: self._groups.attach(group, self.asg))
        began = bench.clock.now()
        registered = bench.wait_for(lambda: bench.is_in(group, member), START_PATIENCE_SECONDS)
        self._saw("attach_registers_members", bool(registered))
        self._saw("asg_lag_seconds", round(bench.clock.now() - began) if registered else None)
        self._await_serving(group)
        self._saw("asg_lists_traffic_sources", self._described().has_traffic_sources)

        self._groups.deregister(group, [WantedTarget(member)])
        self._time_drain(group, member)
        is_back = bench.wait_for(lambda: bench.is_in(group, member), WATCH_SECONDS)
        self._saw("asg_repairs_members", bool(is_back), f"Watched for {duration(WATCH_SECONDS)}.")
        self._register(group, member)

        self._groups.detach(group, self.asg)
        self._await_out(group, attachment)
        listed = group.identifier in self._described().sources
        if bench.is_draining(group, attachment):
            self._saw("asg_lists_removing", listed)
        else:
            self._saw("asg_lists_removing", None, _TOO_SHORT)
        attach = partial(self._groups.attach, group, self.asg)
        self._write_during_drain("attach_while_removing", group, attachment, attach)

        def by_others() -> list[Tool | None]:
            calls = (call for call in self._tap.calls() if call.tool is not Tool.TAKE_BACK)
            return [c.tool for c in calls if c.name == "DeregisterTargets" and not c.is_ours]

        if tools := bench.wait_for(by_others, EVENT_PATIENCE_SECONDS):
            self._saw("auto_scaling_is_named", set(tools) == {Tool.AUTO_SCALING})
        else:
            self._saw("auto_scaling_is_named", None, "None of its deregistrations made an event.")

    def _traffic_sources(self) -> None:
        bench, member, attachment = self._bench, self._member, Link.attachment(self.asg)
        group = self._group("source", "instance")
        attach, detach = (
            partial(call, bench.as_tool, self.asg, group.identifier)
            for call in (probing.attach_traffic_source, probing.detach_traffic_source)
        )
        bench.once_known(attach)
        self._await_serving(group)
        listed = probing.older_call_lists(bench.aws, self.asg, group.identifier)
        self._saw("legacy_calls_see_traffic_sources", listed)
        detach()
        undisturbed = self._time_drain(group, attachment)
        self._saw("removing_seconds", undisturbed)

        bench.pause(SETTLE_SECONDS)
        attach()
        self._await_serving(group)
        detach()
        began = bench.clock.now()
        self._await_out(group, member)
        keys = ("direct_member_stays", "members_prolong_removing")
        if not (bench.is_draining(group, attachment) and self._registers_now(group, member)):
            for key in keys:
                self._saw(key, None, "The member could not be registered during Removing.")
            return
        ended = bench.wait_for(
            lambda: not bench.is_draining(group, attachment),
            undisturbed + DRAIN_PATIENCE_SECONDS / 3,
        )
        took = round(bench.clock.now() - began)
        note = f"Removing {'took' if ended else 'had not ended after'} {duration(took)}."
        self._saw(keys[1], took > undisturbed + PROLONGED_SECONDS, note)
        left = bench.wait_for(lambda: not bench.is_in(group, member), WATCH_SECONDS / 2)
        self._saw(keys[0], not left if ended else None, "" if ended else note)
        if not ended:
            # Left in Removing, the attachment might hold up the ASG's deletion.
            self._groups.deregister(group, [WantedTarget(member)])
            self._await_drained(group, attachment)

    def _register_during_drain(self, key: str, group: GroupInfo, link: Link) -> None:
        self._groups.deregister(group, [WantedTarget(link)])
        self._await_out(group, link)
        register = partial(self._groups.register, group, [WantedTarget(link)])
        self._write_during_drain(key, group, link, register)

    def _write_during_drain(
        self, key: str, group: GroupInfo, link: Link, write: Callable[[], None]
    ) -> None:
        bench = self._bench
        if not bench.is_draining(group, link):
            self._saw(key, None, _TOO_SHORT)
            return
        if refusal := _refusal_of(write):
            self._saw(key, "fails", refusal)
            return
        note = f"The drain ended {duration(self._await_drained(group, link))} after the write."
        is_back = bench.wait_for(lambda: bench.is_in(group, link), WATCH_SECONDS / 2)
        self._saw(key, "works" if is_back else "lost", note)

    def _registers_now(self, group: GroupInfo, link: Link) -> bool:
        bench = self._bench
        refused = _refusal_of(partial(self._groups.register, group, [WantedTarget(link)]))
        return not refused and bool(
            bench.wait_for(lambda: bench.is_in(group, link), SETTLE_SECONDS)
        )

    def _group(self, suffix: str, target_type: Literal["instance", "ip"]) -> GroupInfo:
        maker = self._bench.maker
        group = maker.target_group(suffix, self.vpc, target_type, DRAIN_SECONDS)
        maker.listener(self._balancer, next(self._ports), group)
        return group

    def _register(self, group: GroupInfo, link: Link) -> int:
        """How many seconds it then takes to be healthy."""
        self._bench.once_known(lambda: self._groups.register(group, [WantedTarget(link)]))
        return self._await_healthy(group, link)

    def _time_drain(self, group: GroupInfo, link: Link) -> int:
        """Call it just after the removal."""
        leaving = self._await_out(group, link)
        return leaving + self._await_drained(group, link)

    def _await_drained(self, group: GroupInfo, link: Link) -> int:
        return self._await(lambda: not self._bench.is_draining(group, link), "A drain did not end")

    def _await_out(self, group: GroupInfo, link: Link) -> int:
        return self._await(lambda: not self._bench.is_in(group, link), "A removal did not show")

    def _await_healthy(self, group: GroupInfo, link: Link) -> int:
        return self._await(
            lambda: self._bench.targets(group).targets.get(link) is Health.HEALTHY,
            "The instance did not pass its health checks",
        )

    def _await_serving(self, group: GroupInfo) -> None:
        attachment = Link.attachment(self.asg)
        self._await(lambda: self._bench.is_in(group, attachment), "An attach did not finish")
        self._await_healthy(group, self._member)

    def _await(self, condition: Callable[[], bool], otherwise: str) -> int:
        """How many seconds it took."""
        began = self._bench.clock.now()
        if not self._bench.wait_for(condition, DRAIN_PATIENCE_SECONDS):
            raise RetetherError(f"{otherwise} in {duration(DRAIN_PATIENCE_SECONDS)}.")
        return round(self._bench.clock.now() - began)

    def _in_service(self) -> list[str]:
        return self._described().in_service

    def _described(self) -> Asg:
        return describe_asgs(self._bench.aws, [self.asg]).get(self.asg, Asg(self.asg))


def _refusal_of(write: Callable[[], None]) -> str | None:
    """A denial or a timeout says nothing about drains, and is raised."""
    try:
        write()
    except AwsError as error:
        if error.denied or error.passing:
            raise
        return str(error)
    return None
