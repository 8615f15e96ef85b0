"""Writes the change to a configuration that stops a kind of churn."""
