"""What arrives on the worker's queue, and which groups it is about. Pure."""
