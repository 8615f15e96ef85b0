"""The manifest format: its schema, and reading and writing it."""
