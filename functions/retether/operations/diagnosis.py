"""What the doctor found out about one part of an installation."""

from enum import StrEnum

from msgspec import Struct


class DiagnosisState(StrEnum):
    OK = "ok"
    NOTE = "note"
    """Worth knowing, but not a fault."""
    FAILED = "failed"
    UNKNOWN = "unknown"


class Diagnosis(Struct, frozen=True):
    state: DiagnosisState
    detail: str
    fix: str | None = None
    command: str | None = None
