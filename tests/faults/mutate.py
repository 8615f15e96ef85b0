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

from tests.faults.guards import GUARDS

ROOT = Path(__file__).parents[2]
PURE_TESTS = ("tests/core", "tests/events")
SANDBOX_TESTS = ("tests/scenarios", "tests/service", "tests/cli/test_clock.py")


def failing_test(guard):
    with TemporaryDirectory() as folder:
        package = Path(folder, "functions", "retether")
        shutil.copytree(ROOT / "functions" / "retether", package)
        shutil.copy(ROOT / "template.yaml", folder)
        source = (package / guard.file).read_text()
        if source.count(guard.code) != 1:
            raise LookupError(f"{guard.file} does not have this exactly once: {guard.code}")
        (package / guard.file).write_text(source.replace(guard.code, guard.without_it))
        if guard.noticed_by:
            return first_failure(package, "-k", guard.noticed_by, *SANDBOX_TESTS)
        nearest = ROOT / "tests" / Path(guard.file).with_stem(f"test_{Path(guard.file).stem}")
        found = nearest.exists() and first_failure(package, nearest)
        return found or first_failure(package, *PURE_TESTS)


def first_failure(package, *selection):
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", *selection],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )
    failed = re.search(r"^FAILED (\S+)", ran.stdout, re.MULTILINE)
    return failed and failed[1]


def main(*wanted):
    if failed := first_failure(ROOT / "functions" / "retether", *PURE_TESTS):
        return f"{failed} fails with every guard in place."
    guards = [guard for guard in GUARDS if not wanted or any(w in guard.name for w in wanted)]
    unnoticed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for guard, test in zip(guards, pool.map(failing_test, guards), strict=True):
            print(f"{guard.name:<28}{test or 'NO TEST FAILED'}", flush=True)
            unnoticed += not test
    print(f"{len(guards) - unnoticed} of {len(guards)} removals were noticed")
    return bool(unnoticed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
