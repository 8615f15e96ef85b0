"""What a function keeps between invocations, and the seam where the sandbox hosts it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TextIO

from retether.aws.session import DEFAULT_THREADS
from retether.clock import Clock


class Runtime:
    """One execution environment. In Lambda, everything comes from the process."""

    def __init__(
        self,
        environ: Mapping[str, str] = os.environ,
        session: Any = None,
        clock: Clock | None = None,
        stdout: TextIO | None = None,
        threads: int = DEFAULT_THREADS,
    ) -> None:
        self._environ = environ
        self._session = session
        self._clock = clock
        self._stdout = stdout or sys.stdout
        self._threads = threads

    @contextmanager
    def hosting(self) -> Iterator[None]:
        """Make handlers that are called in this block run in this environment."""
        token = _hosted.set(self)
        try:
            yield
        finally:
            _hosted.reset(token)


_hosted: ContextVar[Runtime] = ContextVar("runtime")
_own = cache(Runtime)


def current() -> Runtime:
    return _hosted.get(None) or _own()
