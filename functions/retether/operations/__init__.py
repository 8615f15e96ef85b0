"""The workflows behind the commands. Each takes values and callbacks, and prints nothing."""
