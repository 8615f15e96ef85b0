"""Time, as a dependency, so that the sandbox can move it."""

import time
from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    def sleep_until(self, moment: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def sleep_until(self, moment: float) -> None:
        time.sleep(max(0.0, moment - time.time()))
