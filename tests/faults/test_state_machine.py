"""People, Terraform, scaling, edits and faults, in any order, against the real worker and sweep."""

from collections import Counter
from contextlib import suppress
from itertools import count

import pytest
from botocore.exceptions import ClientError
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from retether.aws.session import Aws
from retether.aws.table import Table
from retether.core.evidence.holds import place, release_holds
from retether.core.model.links import Group, GroupKind
from retether.core.records.group import GroupRecord
from retether.core.records.stack import Hold
from retether.sandbox.actors import ANSIBLE, AWS_CLI, BACKSTAGE, CONSOLE, TERRAFORM
from retether.sandbox.fleet import Fleet
from retether.sandbox.sandbox import Fault, Killed, Options, Sandbox
from retether.service.store import Store
from tests.faults.witness import Knowledge, Witness
from tests.support import emails, entry, group_of_instances, group_with_asg, manifest, writes

LONG_RUN_STEPS = 20_000
SHARES = 2
ASG = "web-blue"
GROUPS = ("web", "api")

links = st.integers(0, 4)
groups = st.sampled_from(GROUPS)
edits = st.sampled_from(["enforce", "enforce", "enforce", "observe", "withdrawn", "broken"])
mishaps = st.one_of(
    st.sampled_from(["dies", "dies after", "throttled", "denied", "answer lost", "other worker"]),
    st.tuples(st.just("pull"), links),
    st.tuples(st.just("edit"), groups, edits),
)
tally = Counter()


class Account(RuleBasedStateMachine):
    box = None

    @initialize(
        during_drain=st.sampled_from(["works", "fails", "lost"]),
        lists_removing=st.booleans(),
        classic=st.sampled_from([None, None, *GROUPS]),
    )
    def build(self, during_drain, lists_removing, classic):
        options = Options(
            write_during_drain=during_drain, asg_lists_removing=lists_removing, drain_seconds=40
        )
        self.box = box = Sandbox(options)
        self.fleet = fleet = Fleet(box)
        self.classic = classic
        group_with_asg(fleet, classic=classic == "web")
        self.targets = group_of_instances(fleet, "api", classic=classic == "api")
        aws = Aws(box.session(BACKSTAGE), clock=box.clock, threads=1)
        self.store = Store(Table(aws, box.outputs["Table"]), box.clock)
        self.witness = Witness(fleet, {ASG})
        self.modes, self.trap, self.prompt, self.stale = {}, None, True, False
        box.before_call.append(self._before_call)
        box.after_call.append(self._after_call)
        box.events.pause()
        for group in GROUPS:
            self._edit(group, "enforce")
        self._run(60)

    # ---- What people and tools do

    @rule(which=links, by=st.sampled_from([TERRAFORM, TERRAFORM, ANSIBLE]))
    def a_tool_removes(self, which, by):
        link = self._link(which)
        self._move(link, "remove", by)
        self.witness.tool_removed(link)
        self._run(0)

    @rule(then_pull=st.none() | links)
    def terraform_empties_both_groups(self, then_pull):
        for link in [("web", ASG), *(("api", target) for target in self.targets)]:
            self._move(link, "remove", TERRAFORM)
            self.witness.tool_removed(link)
        self._run(0)
        if then_pull is not None:
            self._pull(then_pull, CONSOLE, pause=0.1)

    @rule(which=links, by=st.sampled_from([CONSOLE, AWS_CLI]))
    def a_person_pulls(self, which, by):
        self._pull(which, by)
        self._run(0)

    @rule(which=links, by=st.sampled_from([TERRAFORM, CONSOLE]))
    def someone_adds(self, which, by):
        link = self._link(which)
        with suppress(ClientError):
            self._move(link, "add", by)
            self.witness.someone_added(link)
        self._run(0)

    @rule(size=st.integers(1, 3))
    def the_asg_scales(self, size):
        self.box.clock.advance(1)
        self.fleet.scale(ASG, size)
        self._run(0)

    @rule(group=groups, mode=edits)
    def a_manifest_is_edited(self, group, mode):
        self._edit(group, mode)
        self._run(0)

    @rule(group=groups, seconds=st.sampled_from([30, 600]))
    def an_operator_holds(self, group, seconds):
        now = self.box.clock.now()
        hold = Hold("operator", "test", now, now + seconds)
        self.store.update(self._memory(group), lambda record: place(record, hold))
        self.witness.held_until[group] = hold.until

    @rule(group=groups)
    def an_operator_releases(self, group):
        now = self.box.clock.now()
        self.store.update(self._memory(group), lambda m: release_holds(m, None, "operator", now))
        self.witness.released(group)

    @rule(seconds=st.sampled_from([1, 5, 14, 16, 45, 61, 130, 310]))
    def time_passes(self, seconds):
        self._run(seconds)

    # ---- What goes wrong

    @rule(prompt=st.booleans())
    def events_are_prompt_or_pile_up(self, prompt):
        self.prompt = prompt

    @rule(which=st.integers(0, 20), fate=st.sampled_from(["arrives", "repeats", "is lost"]))
    def one_event(self, which, fate):
        events = self.box.events
        if fate == "repeats":
            events.put(events.history[-1 - which % len(events.history)])
        elif events.pending and fate == "arrives":
            self._deliver(which % len(events.pending))
        elif events.pending:
            events.discard(which % len(events.pending))
        self._run(0)

    @rule(stale=st.booleans())
    def reads_are_stale_or_fresh(self, stale):
        self.witness.upset()
        self.stale = stale
        self.box.stale_reads(4 * stale, chance=0.5)

    @rule(calls=st.integers(0, 20), mishap=mishaps)
    def a_mishap_awaits(self, calls, mishap):
        self.trap = [calls, mishap]

    @rule(calls=st.integers(4, 16), mishap=mishaps, which=st.sampled_from([0, 1]))
    def a_mishap_hits_a_repair(self, calls, mishap, which):
        self.trap = [calls, mishap]
        for link in [("web", ASG)] if which else [("api", target) for target in self.targets]:
            self._move(link, "remove", TERRAFORM)
            self.witness.tool_removed(link)
        self._run(0)

    # ---- What must hold

    @invariant()
    def no_write_breaks_a_promise(self):
        tally["steps"] += 1
        assert self.witness.objections == []
        assert self.box.crashes == []

    def teardown(self):
        if self.box:
            with self.box:
                if not self.witness.objections:
                    self._every_gap_closes_and_all_goes_quiet()
                    self._every_repair_was_recorded_and_alerted()
                    self.no_write_breaks_a_promise()
                    tally["repairs"] += len(self.witness.repairs)

    def _every_gap_closes_and_all_goes_quiet(self):
        self.trap, self.prompt, self.stale = None, True, False
        self.box.stale_reads(0)
        self._run(400)  # Past the visibility timeout, so that every removal is on record.
        for group in GROUPS:
            self.an_operator_releases(group)
        self._run(1300)
        for group, name in self.witness.enforced:
            assert self.witness.is_present((group, name))
            if name == ASG:
                assert set(self.fleet.members(ASG)) <= self.fleet.registered(group)
        done = len(writes(self.box)), len(self.box.alerts)
        self._run(650)
        assert (len(writes(self.box)), len(self.box.alerts)) == done
        assert self.box.dead_letters() == []

    def _every_repair_was_recorded_and_alerted(self):
        incidents, alerts = self.store.incidents(), emails(self.box)
        for at, (group, name) in self.witness.repairs:
            incident = next(i for i in incidents if i.group.name == group and i.opened_at <= at)
            assert name in [repair.link.id for repair in incident.repairs]
            assert any(f"retether undo {incident.id}" in alert for alert in alerts)

    # ---- The means

    def _link(self, which):
        members = self.fleet.members(ASG)
        choices = [("web", ASG), ("web", members[0]), ("web", members[-1])]
        return [*choices, *(("api", target) for target in self.targets)][which]

    def _move(self, link, verb, by, pause=1.0):
        self.box.clock.advance(pause)
        group, name = link
        if name == ASG:
            (self.fleet.attach if verb == "add" else self.fleet.detach)(name, group, by=by)
        else:
            (self.fleet.register if verb == "add" else self.fleet.deregister)(group, name, by=by)

    def _pull(self, which, by, pause=1.0):
        link, before = self._link(which), len(self.box.events.history)
        was_present = self.witness.is_present(link)
        if self.stale:
            self.witness.upset()
        self._move(link, "remove", by, pause)
        event_id = self.box.events.history[before]["detail"]["eventID"]
        self.witness.person_removed(link, event_id, was_present)

    def _edit(self, group, mode):
        self.modes[group] = mode
        wishes = {"web": entry("web", asgs=[ASG]), "api": entry("api", targets=self.targets)}
        if mode == "withdrawn":
            self.fleet.unpublish(f"{group}.yaml")
        elif mode == "broken":
            self.fleet.publish(f"{group}.yaml", "version: [")
        elif group == self.classic:
            self.fleet.publish(f"{group}.yaml", manifest(classic=[wishes[group]], mode=mode))
        else:
            self.fleet.publish(f"{group}.yaml", manifest(wishes[group], mode=mode))
        wanted = [("web", ASG), *(("api", target) for target in self.targets)]
        enforced = (link for link in wanted if self.modes.get(link[0]) == "enforce")
        self.witness.enforced = frozenset(enforced)
        self.witness.upset()

    def _memory(self, group):
        kind = GroupKind.CLASSIC if group == self.classic else GroupKind.TARGET_GROUP
        return GroupRecord(Group(group, kind))

    def _deliver(self, index):
        event = self.box.events.pending[index].event
        self.witness.delivered.add(event["detail"].get("eventID", "none"))
        self.box.events.deliver(index)

    def _run(self, seconds):
        end = self.box.clock.now() + seconds
        while True:
            while self.prompt and self.box.events.pending:
                self._deliver(0)
            self.box.run(min(max(end - self.box.clock.now(), 0), 30))
            if self.box.clock.now() >= end and not (self.prompt and self.box.events.pending):
                return

    def _before_call(self, call):
        if not (call.function and self.trap):
            return
        self.trap[0] -= 1
        mishap = self.trap[1]
        if self.trap[0] >= 0 or mishap in ("dies after", "answer lost"):
            return
        self.witness.upset()
        if mishap == "throttled":
            self.trap = self.trap if self.trap[0] > -4 else None  # enough to outlast the retries
            raise Fault("ThrottlingException")
        self.trap = None
        if mishap == "dies":
            raise Killed
        if mishap == "denied":
            raise Fault("AccessDenied", 403)
        if mishap != "other worker":
            self._pull(mishap[1], CONSOLE) if mishap[0] == "pull" else self._edit(*mishap[1:])
        self._another_worker_runs()

    def _after_call(self, call):
        if call.function and self.trap and self.trap[0] < 0 and self.trap[1] != "throttled":
            (_, mishap), self.trap = self.trap, None
            self.witness.upset()
            raise Killed if mishap == "dies after" else Fault("InternalFailure", 500)

    def _another_worker_runs(self):
        while self.box.events.pending:
            self._deliver(0)
        self.witness.workers.append(Knowledge())
        self.box.poll()
        self.witness.workers.pop()


def run(chosen_seed, examples):
    limits = settings(
        max_examples=examples,
        stateful_step_count=50,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(chosen_seed)(Account), settings=limits)


@pytest.mark.parametrize("share", range(SHARES))
def test_promises_hold_whatever_goes_wrong(request, share):
    tally.clear()
    if request.config.getoption("--long"):
        seeds = count(100 + share, SHARES)
        while tally["steps"] < LONG_RUN_STEPS / SHARES:
            run(next(seeds), examples=20)
    else:
        run(share, examples=5)
    print(dict(tally))
    assert tally["repairs"] > 5, "a run with no repairs would prove nothing"
