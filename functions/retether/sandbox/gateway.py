"""The one way in: every request, from a socket or from this process, passes through here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from email.utils import formatdate
from functools import partial
from random import Random
from threading import Event, RLock

from moto.core.exceptions import ServiceException
from moto.core.request import Request

from retether.clock import Clock
from retether.sandbox import actors
from retether.sandbox.calls import ApiRequest, Fault, Hook, Json
from retether.sandbox.corrections import ANSWERS, CHECKS, SEQUELS, Answer
from retether.sandbox.corrections.region import Region
from retether.sandbox.options import ACCOUNT, REGION, Options
from retether.sandbox.throttle import Throttle
from retether.sandbox.wire import LINK_SERVICES, Exchange, Reply

Listener = Callable[[ApiRequest, Callable[[], Json]], None]
"""Told of each call that AWS answered, with a way to read the answer."""


class Gateway:
    def __init__(self, options: Options, clock: Clock) -> None:
        self.calls: list[ApiRequest] = []
        self.before_call: list[Hook] = []
        self.after_call: list[Hook] = []
        self.listeners: list[Listener] = [self._learn_assumed_role]
        self.actors = {actor.access_key: actor for actor in actors.KNOWN}
        self.answers: dict[tuple[str, str], Callable[[ApiRequest], Answer | None]] = {}
        """What the stack answers for itself. These run unlocked, since they may run a function."""
        self.rate_limits = False
        self.stale_seconds = 0.0
        self.stale_chance = 1.0
        self.lock = RLock()
        """Guards moto and all of the sandbox's state. Hooks and functions run outside it."""
        self.changed = Event()
        self.closed = False
        self.options = options
        self._clock = clock
        self._random = Random(options.seed)
        self._throttle = Throttle(options.asg_calls_per_second)
        self._regions: dict[tuple[str, str], Region] = {}

    def handle(self, request: Request) -> Reply:
        reply = self._handle(request)
        date = formatdate(self._clock.now(), usegmt=True)
        return reply._replace(headers=reply.headers | {"date": date})

    def _handle(self, request: Request) -> Reply:
        if self.closed:
            raise RuntimeError("This sandbox is closed.")
        exchange = Exchange(request)
        call = ApiRequest(
            self._clock.now(),
            self.actors.get(exchange.access_key, actors.ANYONE),
            exchange.service,
            exchange.operation.name,
            exchange.parameters(),
            exchange.region,
            request.headers.get("User-Agent", ""),
        )
        if call.actor is actors.BACKSTAGE:
            return self._answer(exchange, call)
        self.calls.append(call)
        try:
            self._admit(call)
        except Fault as fault:
            with self.lock:
                return self._conclude(exchange, call, fault)
        reply = self._answer(exchange, call)
        try:
            for hook in list(self.after_call):
                hook(call)
        except Fault as fault:
            call.error = fault.code
            return exchange.encode(fault)
        return reply

    @contextmanager
    def region(self, account: str = ACCOUNT, name: str = REGION) -> Iterator[Region]:
        """A Region's state, locked, with Auto Scaling caught up before and after."""
        with self.lock:
            if (account, name) not in self._regions:
                made = Region(account, name, self.options, self._clock, self._record)
                self._regions[account, name] = made
            region = self._regions[account, name]
            region.catch_up()
            yield region
            region.catch_up()

    def _admit(self, call: ApiRequest) -> None:
        if self.stale_seconds and call.service in LINK_SERVICES and not call.writes:
            call.lag = self.stale_seconds if self._random.random() < self.stale_chance else 0
        for hook in list(self.before_call):
            hook(call)
        call.at = self._clock.now()  # a hook may have taken time
        if self.rate_limits:
            with self.lock:
                self._throttle.admit(call)

    def _answer(self, exchange: Exchange, call: ApiRequest) -> Reply:
        own = self.answers.get((call.service, call.operation))
        answer = _attempt(call, partial(own, call)) if own else None
        with self.region(call.actor.account, call.region) as region:
            if answer is None:
                answer = _attempt(call, partial(_corrected, region, exchange, call))
            assert answer is not None
            reply = self._conclude(exchange, call, answer)
        if call.writes:
            self.changed.set()
        return reply

    def _conclude(self, exchange: Exchange, call: ApiRequest, answer: Answer | Fault) -> Reply:
        reply = exchange.encode(answer)
        call.accepted = reply.status < 300
        if not call.accepted:
            call.error = exchange.decode(reply).get("Error", {}).get("Code") or str(reply.status)
        if call.actor is not actors.BACKSTAGE:
            for listener in self.listeners:
                listener(call, partial(exchange.decode, reply))
        return reply

    def _record(self, call: ApiRequest) -> None:
        """Take note of a call that AWS made to itself."""
        self.calls.append(call)
        for listener in self.listeners:
            listener(call, dict)

    def _learn_assumed_role(self, call: ApiRequest, read_answer: Callable[[], Json]) -> None:
        if call.accepted and call.operation == "AssumeRole":
            answer = read_answer()
            actor = actors.Actor("assumed role", answer["AssumedRoleUser"]["Arn"])
            self.actors[answer["Credentials"]["AccessKeyId"]] = actor


def _corrected(region: Region, exchange: Exchange, call: ApiRequest) -> Answer:
    keys = ((call.service, "*"), (call.service, call.operation))
    for check in (check for key in keys for check in CHECKS.get(key, ())):
        check(region, call)
    correction = ANSWERS.get(keys[1])
    answer = correction(region, call) if correction else exchange.ask_moto(call)
    if not (isinstance(answer, Reply) and answer.status >= 300):
        for sequel in (sequel for key in keys for sequel in SEQUELS.get(key, ())):
            sequel(region, call)
    return answer


def _attempt(call: ApiRequest, answer: Callable[[], Answer | None]) -> Answer | Fault | None:
    try:
        return answer()
    except Fault as fault:
        return fault
    except ServiceException as error:
        return Fault(error.code, 400, error.message)
    except NotImplementedError:
        return Fault("NotImplemented", 501, f"The sandbox does not serve {call.operation}.")
