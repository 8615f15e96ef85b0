"""Keeps a generated manifest in step with its state."""
