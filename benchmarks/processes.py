"""Times a command, and finds its peak memory."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
RETETHER = str(Path(sys.executable).with_name("retether"))
CUSTODIAN = ROOT / ".tools" / "custodian" / "bin"

# A child inherits its parent's peak memory, so a small process stands in between.
_METER = """
import json, os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, used = os.wait4(child.pid, 0)
seconds, code = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
print("\\n" + json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, code]))
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def run(*command, environ=None, codes=(0,)):
    done = subprocess.run(
        [sys.executable, "-S", "-c", _METER, *map(str, command)],
        env=os.environ | (environ or {}),
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    output, _, measured = done.stdout.rstrip("\n").rpartition("\n")
    *figures, code = json.loads(measured)
    if code not in codes:
        raise RuntimeError(f"{command} exited {code}:\n{output[-2000:]}\n{done.stderr[-2000:]}")
    return Run(*figures, output)


def fastest(times, *command, **options):
    """Noise only ever adds time."""
    return min(run(*command, **options) for _ in range(times))
