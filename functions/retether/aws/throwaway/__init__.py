"""The resources that `retether verify` makes, watches and removes."""
