"""What the table stores. Every field is part of the stored format: see docs/architecture.md."""
