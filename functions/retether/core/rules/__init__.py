"""The decision for each gap: leave it alone, hold it, wait, or restore it."""
