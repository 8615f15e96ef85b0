"""What every stored type shares."""

from msgspec import Struct


class StoredStruct(Struct, frozen=True, omit_defaults=True):
    pass
