"""Keeps retether's calls within its share of AWS's rate limits."""

from threading import Lock

from retether.clock import Clock

BURST_SECONDS = 4


class Pacer:
    """A token bucket that holds four seconds' worth of calls, as AWS's own does."""

    def __init__(self, per_second: float, clock: Clock) -> None:
        self._interval = 1 / per_second
        self._clock = clock
        self._lock = Lock()
        self._full_at = 0.0

    @property
    def exhausted(self) -> bool:
        """Whether the next call would have to wait."""
        return self._full_at + self._interval - BURST_SECONDS > self._clock.now()

    def wait_for_turn(self) -> None:
        with self._lock:
            self._full_at = max(self._full_at, self._clock.now()) + self._interval
            turn = self._full_at - BURST_SECONDS
        self._clock.sleep_until(turn)
