"""Where moto differs from AWS: one named function for each difference."""

from retether.sandbox.corrections import (
    asgs,
    attachments,
    classic,
    limits,
    listeners,
    members,
    services,
    target_groups,
)
from retether.sandbox.corrections.registry import ANSWERS, CHECKS, SEQUELS, Answer

# Importing a module registers its corrections.
__all__ = [
    "ANSWERS",
    "CHECKS",
    "SEQUELS",
    "Answer",
    "asgs",
    "attachments",
    "classic",
    "limits",
    "listeners",
    "members",
    "services",
    "target_groups",
]
