"""The take-back function looks once more just before it removes anything."""

import pytest

from retether.sandbox.actors import CONSOLE, TERRAFORM
from tests.support import SETTLE, entry, group_of_instances, manifest, protect


@pytest.mark.parametrize("change", ["listed again", "added by a person"])
def test_a_link_that_becomes_wanted_while_it_is_taken_back_stays(box, fleet, change):
    kept, doubted = group_of_instances(fleet)
    protect(fleet, entry("web", targets=[kept, doubted]))
    fleet.deregister("web", doubted, by=TERRAFORM)
    box.run(SETTLE + 30)
    interrupted = []

    def interrupt(call):
        is_last_read = (call.function, call.operation) == (
            "TakeBackFunction",
            "DescribeTargetHealth",
        )
        if is_last_read and not interrupted:
            interrupted.append(call)
            if change == "listed again":
                fleet.publish("fleet.yaml", manifest(entry("web", targets=[kept, doubted])))
            else:
                box.events.delay = 0
                fleet.register("web", doubted, by=CONSOLE)
                box.poll()

    box.after_call.append(interrupt)
    fleet.publish("fleet.yaml", manifest(entry("web", targets=[kept])))
    box.run(120)

    assert interrupted
    assert fleet.registered("web") == {kept, doubted}
