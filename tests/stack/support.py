"""What the tests of the stack share."""

from pathlib import Path

from retether.sandbox.calls import Fault

ROOT = Path(__file__).parents[2]


def of_type(stack, kind):
    """The properties of each such resource of a sandbox or a resolved template, by logical id."""
    return {name: each.properties for name, each in stack.resources.items() if each.type == kind}


def deny(box, function, operation):
    """Make AWS refuse one kind of call. Gives the function that ends this."""

    def refuse(call):
        if (call.function, call.operation) == (function, operation):
            raise Fault("AccessDenied", 403)

    box.before_call.append(refuse)
    return lambda: box.before_call.remove(refuse)
