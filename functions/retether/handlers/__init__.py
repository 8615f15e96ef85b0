"""The Lambda entry points. Each translates its event, delegates and reports."""
