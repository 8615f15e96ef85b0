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

from retether.core import holds, left, waits

ROOT = Path(__file__).parents[2]
SCENARIOS, INTENT = "tests/scenarios", "tests/service/test_intent.py"
LEFT, HOLDS = "tests/service/test_left_and_waits.py", "tests/cli/test_holds.py"
KINDS, BAD_INPUT = "tests/service/test_kinds_of_link.py", "tests/service/test_bad_input.py"

# Each is a name, a file, what to find in it, and what to put there.
WHOLE_RULES = [
    (
        rule.__name__,
        f"{rule.__module__.removeprefix('retether.').replace('.', '/')}.py",
        f"def {rule.__name__}(gap: Gap, situation: Situation) -> Decision | None:\n",
        f"def {rule.__name__}(gap, situation):\n    return None\n",
    )
    for rule in (*left.RULES, *holds.RULES, holds.member_held, *waits.RULES)
]
PARTS_OF_RULES = [
    ("group gone", "core/gaps.py", "entry.arn in (None, live.info.identifier)", "True"),
    (
        "instance gone",
        "core/left.py",
        'get(gap.link.id, "terminated")',
        'get(gap.link.id) and "running"',
    ),
    ("instance stopped", "core/left.py", 'state == "running"', 'state in ("running", "stopped")'),
    (
        "address unused",
        "core/left.py",
        "if holder is None:",
        "if holder is None:\n        return None",
    ),
    ("address reassigned", "core/left.py", "known in (None, holder)", "True"),
    ("would recycle", "core/left.py", "asg.uses_elb_health_checks and", "False and"),
    ("CodeDeploy copy", "core/left.py", "(marked or known.made_by_codedeploy)", "False"),
    ("CodeDeploy's event", "core/left.py", "(marked or known.made_by_codedeploy)", "marked"),
    ("not InService", "core/gaps.py", 'asg.instances[link.id] != "InService"', "False"),
    ("successor by instances", "service/reading.py", "instances |= _ids(", "_ids("),
    (
        "successor by listing",
        "service/reading.py",
        "any(gap.link.is_attachment for gap in gaps)\n        or",
        "False\n        or",
    ),
    ("edit after a cutover", "core/remember.py", "is None or cut_over", "is None"),
    ("stop switch", "core/holds.py", "(stop, *situation.memory.holds)", "situation.memory.holds"),
    ("held through its ASG", "core/holds.py", "if gap.asg and gap.link.port is None", "if False"),
    ("console", "core/callers.py", "if from_console else", "if False else"),
    ("AWS CLI", "core/callers.py", "_BY_HAND = {Tool.AWS_CLI, ", "_BY_HAND = {"),
    ("CodeDeploy's removal", "core/callers.py", "{Tool.CODEDEPLOY, Tool.ECS}", "{Tool.ECS}"),
    ("ECS's removal", "core/callers.py", "{Tool.CODEDEPLOY, Tool.ECS}", "{Tool.CODEDEPLOY}"),
    ("leave", "core/callers.py", "self._under(settings.leave)", "False"),
    (
        "later removal",
        "core/removals.py",
        "_deliberate(self.standing(),",
        "_deliberate(self.standing()[-1:],",
    ),
    ("stale read", "core/removals.py", "HOLD_PROOF_SECONDS = 30", "HOLD_PROOF_SECONDS = 1"),
    ("same second", "core/removals.py", "call.at >= added_at", "call.at > added_at"),
    ("late event", "core/removals.py", "if call.at >= earliest", "if True"),
    ("closed gap", "core/removals.py", "call.id not in state.spent", "True"),
    ("answered removal", "core/removals.py", "and not (write and", "and not (False and"),
    ("hold never old", "core/remember.py", "needed = holding | standing", "needed = set()"),
    ("blind removal", "core/remember.py", "if blamed else memory", "if False else memory"),
    ("wait after a write", "core/waits.py", "situation.now, written,", "situation.now,"),
    ("wait after an attach", "core/waits.py", "attached or 0.0)", "0.0)"),
    (
        "Auto Scaling's removal",
        "core/routing.py",
        "if not (call.action is Action.REMOVE",
        "if not (False",
    ),
    (
        "last look at manifests",
        "service/repair.py",
        "entries, controls = self._latest_wishes(group)",
        "pass",
    ),
]


def failing_test(guard):
    _, file, old, new = guard
    with TemporaryDirectory() as folder:
        package = Path(folder, "functions", "retether")
        shutil.copytree(ROOT / "functions" / "retether", package)
        shutil.copy(ROOT / "template.yaml", folder)
        source = (package / file).read_text()
        if source.count(old) != 1:
            raise LookupError(f"{file} does not have this exactly once: {old}")
        (package / file).write_text(source.replace(old, new))
        tests = [LEFT, INTENT, SCENARIOS, HOLDS, KINDS, BAD_INPUT]
        ran = subprocess.run(
            [
                sys.executable,
                "-m",
                "pytest",
                "-xq",
                "-pno:cacheprovider",
                "-k",
                "not (scenarios and (fails or lost))",
                *tests,
            ],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": str(package.parent)},
            capture_output=True,
            text=True,
        )
    failed = re.search(r"^FAILED (\S+)", ran.stdout, re.MULTILINE)
    return failed and failed[1]


def main(*wanted):
    guards = [
        g for g in WHOLE_RULES + PARTS_OF_RULES if not wanted or any(w in g[0] for w in wanted)
    ]
    unnoticed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for (name, *_), test in zip(guards, pool.map(failing_test, guards), strict=True):
            print(f"{name:<26}{test or 'NO TEST FAILED'}", flush=True)
            unnoticed += not test
    print(f"{len(guards) - unnoticed} of {len(guards)} removals were noticed")
    return bool(unnoticed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
