"""Tells accidental removals in a plan from intended ones."""
