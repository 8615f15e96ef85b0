"""Removes each safety guard in turn from a copy of the package, and expects a test to fail.

Run it with `make test-guards`. Arguments choose guards by a part of their names.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from retether.core.rules.held import HOLD_RULES, member_held
from retether.core.rules.leave_alone import LEAVE_ALONE_RULES
from retether.core.rules.waits import WAIT_RULES

ROOT = Path(__file__).parents[2]
TESTS = ("tests/scenarios", "tests/service", "tests/cli/test_holds.py")


class Guard(NamedTuple):
    name: str
    file: str
    code: str
    without_it: str
    noticed_by: str
    """Selects the tests to run, as pytest's -k does."""


RULES_NOTICED_BY = {
    "wrong_target_type": "cannot_hold",
    "asg_gone": "test_07",
    "asg_deleting": "not_ours_to_change",
    "asg_operated": "not_ours_to_change",
    "registration_suspended": "test_14",
    "instance_not_running": "test_13",
    "address_not_ours": "test_19",
    "superseded": "test_17",
    "risky_first_attachment": "test_18",
    "operator_hold": "a_hold_binds",
    "deliberate_removal": "test_16",
    "member_held": "pulled_member",
    "fight": "test_21",
    "traffic_source_removing": "test_11",
    "possible_deploy": "test_15",
    "group_unused": "test_20",
    "no_removal_on_record": "event_is_slow",
    "settling": "test_03",
}
WHOLE_RULES = [
    Guard(
        rule.__name__,
        f"{rule.__module__.removeprefix('retether.').replace('.', '/')}.py",
        f"def {rule.__name__}(gap: Gap, situation: Situation) -> Decision | None:\n",
        f"def {rule.__name__}(gap, situation):\n    return None\n",
        RULES_NOTICED_BY[rule.__name__],
    )
    for rule in (*LEAVE_ALONE_RULES, *HOLD_RULES, member_held, *WAIT_RULES)
]

# fmt: off
PARTS_OF_RULES = [Guard(*parts) for parts in (
    ("group gone", "core/model/gaps.py",
     "entry.arn in (None, live.info.identifier)", "True", "test_09"),
    ("not InService", "core/model/gaps.py",
     'asg.instances[link.id] != "InService"', "False", "test_12"),
    ("instance gone", "core/rules/leave_alone.py",
     'state == "running"', 'state in ("running", "terminated")', "test_13"),
    ("instance stopped", "core/rules/leave_alone.py",
     'state == "running"', 'state in ("running", "stopped")', "test_23"),
    ("address unused", "core/rules/leave_alone.py",
     "if holder is None:", "if holder is None:\n        return None", "test_19"),
    ("address reassigned", "core/rules/leave_alone.py",
     "known in (None, holder)", "True", "test_19"),
    ("would recycle", "core/rules/leave_alone.py",
     "asg.uses_elb_health_checks and", "False and", "fleet_at_risk"),
    ("CodeDeploy's copy", "core/rules/leave_alone.py",
     "(marked or known.made_by_codedeploy)", "marked", "test_18"),
    ("successor by instances", "service/reading.py",
     "instances |= _ids(", "_ids(", "test_17"),
    ("successor by listing", "service/reading.py",
     "any(gap.link.is_attachment for gap in gaps)\n", "False\n", "no_instances"),
    ("edit after a cutover", "core/evidence/swaps.py",
     "for history in detached)", "for history in ())", "after_a_cutover"),
    ("another team's edit", "core/evidence/swaps.py",
     "min(times,", "max(times,", "another_teams"),
    ("stop switch", "core/rules/held.py",
     "(stop, *situation.record.holds)", "situation.record.holds", "a_hold_binds"),
    ("held through its ASG", "core/rules/held.py",
     "if gap.asg and gap.link.port is None", "if False", "detaching_by_hand"),
    ("console", "core/model/callers.py",
     "if from_console else", "if False else", "test_16"),
    ("AWS CLI", "core/model/callers.py",
     "_BY_HAND = {Tool.AWS_CLI, ", "_BY_HAND = {", "test_16"),
    ("CodeDeploy's removal", "core/model/callers.py",
     "{Tool.CODEDEPLOY, Tool.ECS}", "{Tool.ECS}", "does_not_time_out"),
    ("ECS's removal", "core/model/callers.py",
     "{Tool.CODEDEPLOY, Tool.ECS}", "{Tool.CODEDEPLOY}", "test_19"),
    ("leave", "core/model/callers.py",
     "self._under(settings.leave)", "False", "under_leave"),
    ("later removal", "core/evidence/removals.py",
     "_deliberate(self.standing(),", "_deliberate(self.standing()[-1:],", "test_16"),
    ("known hold", "core/evidence/removals.py",
     "call.id in self.known_holds or", "False or", "outlasts_its_manifest"),
    ("stale read", "core/evidence/removals.py",
     "HOLD_PROOF_SECONDS = 30", "HOLD_PROOF_SECONDS = 1", "stale_read"),
    ("same second", "core/evidence/removals.py",
     "call.at >= added_at", "call.at > added_at", "comes_late"),
    ("late event", "core/evidence/removals.py",
     "if call.at >= earliest", "if True", "old_removal"),
    ("closed gap", "core/evidence/removals.py",
     "call.id not in self.state.spent", "True", "gap_closed"),
    ("answered removal", "core/evidence/removals.py",
     "and not (write and", "and not (False and", "not_read_back"),
    ("hold never old", "core/evidence/retention.py",
     "needed = {*holds, *standing}", "needed = set()", "does_not_time_out"),
    ("blind removal", "core/evidence/recording.py",
     "if blamed else record", "if False else record", "no_parameters"),
    ("wait after a write", "core/rules/waits.py",
     "situation.now, written,", "situation.now,", "whole_wait"),
    ("wait after an attach", "core/rules/waits.py",
     "attached or 0.0)", "0.0)", "late_attach"),
    ("Auto Scaling's removal", "events/routing.py",
     "if not (call.action is Action.REMOVE", "if not (False", "own_deregistration"),
    ("last look", "service/check.py",
     "entries, controls = self._latest_wishes(group)", "pass", "just_before"),
)]
# fmt: on


def failing_test(guard):
    with TemporaryDirectory() as folder:
        package = Path(folder, "functions", "retether")
        shutil.copytree(ROOT / "functions" / "retether", package)
        shutil.copy(ROOT / "template.yaml", folder)
        source = (package / guard.file).read_text()
        if source.count(guard.code) != 1:
            raise LookupError(f"{guard.file} does not have this exactly once: {guard.code}")
        (package / guard.file).write_text(source.replace(guard.code, guard.without_it))
        ran = subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", "-k", guard.noticed_by, *TESTS],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": str(package.parent)},
            capture_output=True,
            text=True,
        )
    failed = re.search(r"^FAILED (\S+)", ran.stdout, re.MULTILINE)
    return failed and failed[1]


def main(*wanted):
    guards = WHOLE_RULES + PARTS_OF_RULES
    guards = [guard for guard in guards if not wanted or any(w in guard.name for w in wanted)]
    unnoticed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for guard, test in zip(guards, pool.map(failing_test, guards), strict=True):
            print(f"{guard.name:<26}{test or 'NO TEST FAILED'}", flush=True)
            unnoticed += not test
    print(f"{len(guards) - unnoticed} of {len(guards)} removals were noticed")
    return bool(unnoticed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
