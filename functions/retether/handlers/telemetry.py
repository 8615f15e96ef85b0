"""The logger, and every metric that the functions emit."""

from enum import StrEnum

from aws_lambda_powertools import Logger

NAMESPACE = "retether"

logger = Logger(service="retether")


class Metric(StrEnum):
    # From the worker
    REPAIRS = "Repairs"
    FAILED_REPAIRS = "FailedRepairs"
    HEARTBEATS = "Heartbeats"
    MISSING_EVENTS = "MissingEvents"
    # From each sweep, so ProtectedGroups is also the sign that the sweep runs
    PROTECTED_GROUPS = "ProtectedGroups"
    GROUPS_WITH_GAPS = "GroupsWithGaps"
    OPEN_OUTAGES = "OpenOutages"
    BROKEN_MANIFESTS = "BrokenManifests"
    UNREADABLE_GROUPS = "UnreadableGroups"
