"""The lengths of time that more than one part of the core depends on."""

HISTORY_SECONDS = 90 * 86400


CONFIRM_SECONDS = 5
"""How long a write may take to show in reads before it counts as lost."""


PATIENCE_SECONDS = 900
"""How long a restored link may take to be healthy, and its event to come back."""


QUIET_SECONDS = 300
"""How long a settled incident stays open for the rest of the same apply."""
CLOCK_SKEW_SECONDS = 5

FIGHT_REPAIRS = 5
FIGHT_SECONDS = 600


HOLD_PROOF_SECONDS = 30
"""How long after a removal a read must come to prove that the link is back, and not stale."""


RECENT_SECONDS = 3600
"""How long calls and repairs are kept once they bear on no gap."""
BLIND_SECONDS = 1200
"""How long a removal with no parameters is blamed for new gaps: two sweeps of a full account."""
