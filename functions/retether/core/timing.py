"""The lengths of time that more than one part of the core depends on."""

CONFIRM_SECONDS = 5
"""How long a write may take to show in reads before it counts as lost."""
CLOCK_SKEW_SECONDS = 5
"""How far apart two of AWS's clocks may be."""
LONGEST_STALE_SECONDS = 30
"""How far out of date a read may be. Only a later read proves that a removed link is back."""
SAME_APPLY_SECONDS = 300
"""One caller's calls that are this close together belong to the same apply."""
QUIET_SECONDS = 300
"""How long a settled incident is kept on, for the rest of the same apply."""
MEMBER_LAG_SECONDS = 600
"""How long after an attach Auto Scaling may still be registering the members."""
FIGHT_REPAIRS = 5
FIGHT_SECONDS = 600
"""A link that is repaired FIGHT_REPAIRS times within this time is being fought over."""
PATIENCE_SECONDS = 900
"""How long a restored link may take to be healthy, and the event of its repair to come back."""
CLOUDTRAIL_DELAY_SECONDS = 900
"""How long a call may take to show in CloudTrail's history."""
SWAP_SECONDS = 3600
"""How far apart the two halves of a swap may be, and how long a repair can prove to be stale."""
KEEP_SECONDS = 90 * 86400
"""How long incidents are kept, and how far back CloudTrail's history goes."""
