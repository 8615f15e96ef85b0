"""Runs a handler in a process of its own: one event a line in, one answer a line out.

With --skip-waits, the pacer moves a simulated clock, so that ten minutes of waiting take none.
"""

import json
import os
import sys
import time
from importlib import import_module
from types import SimpleNamespace


class SkippingClock:
    """It starts a whole sweep behind. A read dated in the future would hide later removals."""

    def __init__(self):
        self._skipped = -900.0

    def now(self):
        return time.time() + self._skipped

    def sleep_until(self, moment):
        self._skipped = max(self._skipped, moment - time.time())


def main(name, *flags):
    answers, sys.stdout = sys.stdout, open(os.devnull, "w")  # noqa: PTH123, SIM115
    from retether.clock import SystemClock
    from retether.handlers.runtime import Runtime

    handler = import_module(f"retether.handlers.{name}").handler
    clock = SkippingClock() if "--skip-waits" in flags else SystemClock()
    context = SimpleNamespace(
        function_name=name,
        memory_limit_in_mb=256,
        invoked_function_arn="arn",
        aws_request_id="benchmark",
        get_remaining_time_in_millis=lambda: 900_000,
    )
    with Runtime(clock=clock).hosting():
        for line in ["{}"] if "--once" in flags else sys.stdin:
            began = clock.now()
            answer = handler(json.loads(line), context)
            print(json.dumps(answer | {"seconds": clock.now() - began}), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
