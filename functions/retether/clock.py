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


class CorrectedClock:
    """A laptop's clock, set by AWS's. AWS accepts calls from one that is minutes out."""

    TOLERANCE_SECONDS = 2

    def __init__(self, own: Clock) -> None:
        self._own = own
        self._offset = 0.0

    def now(self) -> float:
        return self._own.now() + self._offset

    def sleep_until(self, moment: float) -> None:
        self._own.sleep_until(moment - self._offset)

    def set(self, moment: float) -> None:
        """The moment has whole seconds, so a clock that is nearly right is left as it is."""
        if abs(self.now() - moment) > self.TOLERANCE_SECONDS:
            self._offset = moment - self._own.now()
