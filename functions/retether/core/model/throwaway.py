"""The names of what `retether verify` makes, which must not be taken for a user's resources."""

import re

THROWAWAY_PREFIX = "retether-verify-"
THROWAWAY_NAME = re.compile(rf"{THROWAWAY_PREFIX}[0-9a-f]{{6}}\b")
"""Every name starts with the prefix and the id of its run."""
