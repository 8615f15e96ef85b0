"""How an apply keeps the person who runs it informed."""

from collections.abc import Callable

from msgspec import Struct


class Narrator(Struct, frozen=True):
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    alarm: Callable[[str], None]
    """For a failure that the person must act on."""
