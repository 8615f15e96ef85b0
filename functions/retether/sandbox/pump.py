"""Does what falls due: in jumps on a manual clock, or on threads in real time."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from retether.clock import Clock
from retether.sandbox.events import Events
from retether.sandbox.gateway import Gateway
from retether.sandbox.lambdas import Job, Lambdas
from retether.sandbox.rules import Rules

MOST_INVOCATIONS_AT_ONCE = 5000
_STOP_GRACE_SECONDS = 2


class Pump:
    def __init__(
        self, clock: Clock, gateway: Gateway, events: Events, rules: Rules, lambdas: Lambdas
    ) -> None:
        self._clock = clock
        self._gateway = gateway
        self._events = events
        self._rules = rules
        self._lambdas = lambdas

    def run(self, seconds: float) -> None:
        end = self._clock.now() + seconds
        moment, invocations = self._clock.now(), 0
        while True:
            job, due = self._next()
            if job:
                job()
                invocations = invocations + 1 if self._clock.now() == moment else 0
                moment = self._clock.now()
                if invocations > MOST_INVOCATIONS_AT_ONCE:
                    raise RuntimeError("The functions keep each other busy, and no time passes.")
            elif self._clock.now() >= end:
                return
            else:
                self._clock.sleep_until(min(due, end))

    def next_batch(self) -> Job | None:
        with self._gateway.region():
            self._events.deliver_due()
            return self._lambdas.take_batch()

    @contextmanager
    def in_background(self) -> Iterator[None]:
        stopping = Event()
        running: list[Thread] = []

        def pump() -> None:
            while True:
                self._gateway.changed.clear()
                if stopping.is_set():
                    return
                job, due = self._next()
                if job:
                    running[:] = [
                        *filter(Thread.is_alive, running),
                        Thread(target=job, daemon=True),
                    ]
                    running[-1].start()
                else:
                    self._gateway.changed.wait(min(due - self._clock.now(), 60))

        thread = Thread(target=pump, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()
            self._gateway.changed.set()
            thread.join()
            self._gateway.closed = True  # a function that is still running dies at its next call
            for each in running:
                each.join(_STOP_GRACE_SECONDS)

    def _next(self) -> tuple[Job | None, float]:
        """An invocation that may start now, or else when something next falls due."""
        with self._gateway.region() as region:
            self._events.deliver_due()
            self._rules.fire_due()
            if job := self._lambdas.take():
                return job, 0
            return None, min(
                each.next_due for each in (region, self._events, self._rules, self._lambdas)
            )
