"""What a person runs. Each takes values and callbacks, and prints nothing."""
