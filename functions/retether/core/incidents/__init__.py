"""The story of a group's gaps, and what in it a person should hear of."""
