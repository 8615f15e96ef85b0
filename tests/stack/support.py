"""What the tests of the stack share."""

from pathlib import Path

ROOT = Path(__file__).parents[2]


def of_type(stack, kind):
    """The properties of each such resource of a sandbox or a resolved template, by logical id."""
    return {name: each.properties for name, each in stack.resources.items() if each.type == kind}
