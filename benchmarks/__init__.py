"""Measures retether beside its peers. Run it with `make bench`."""
