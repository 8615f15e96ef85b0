"""Lets a signal end a run, but not the clean-up that follows it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Interruptions:
    """Signals come in pairs: SIGHUP twice from a closed terminal, SIGINT then SIGTERM from CI."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._clean_up_is_due = False
        self._has_warned = False

    @contextmanager
    def handled(self) -> Iterator[None]:
        # Whoever ignores a signal for us, as nohup does, wants the run to carry on.
        heeded = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
        previous = {number: signal.signal(number, self._handle) for number in heeded}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def before_the_clean_up(self) -> Iterator[None]:
        """A signal ends this block as Ctrl-C would. However it ends, the clean-up is then due."""
        try:
            yield
        finally:
            self._clean_up_is_due = True

    def _handle(self, number: int, frame: object) -> None:
        if not self._clean_up_is_due:
            self._clean_up_is_due = True
            raise KeyboardInterrupt
        if number != signal.SIGINT:
            return
        if self._has_warned:
            raise KeyboardInterrupt
        self._has_warned = True
        self._tell("Still cleaning up. Press Ctrl-C again to stop, and leave the rest behind.")
