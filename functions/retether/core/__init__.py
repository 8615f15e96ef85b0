"""Links, decisions, callers and causes. Pure: no client, clock or logger."""
