"""A fleet with one link of each kind, for tests that must reach every AWS call."""

from retether.sandbox.actors import CONSOLE, TERRAFORM
from tests.support import entry, group_of_instances, group_with_asg, protect

GROUPS = ("web", "api", "pods", "old-web", "old-api")


def protect_one_of_each(fleet):
    group_with_asg(fleet, "web", "web-blue")
    group_with_asg(fleet, "old-web", "old-blue", classic=True)
    instances = group_of_instances(fleet, "api")
    old_instances = group_of_instances(fleet, "old-api", classic=True)
    fleet.target_group("pods", target_type="ip")
    addresses = [fleet.address(), fleet.address()]
    fleet.register("pods", *addresses)
    protect(
        fleet,
        entry("web", asgs=["web-blue"]),
        entry("api", targets=instances),
        entry("pods", targets=addresses),
        classic=[entry("old-web", asgs=["old-blue"]), entry("old-api", targets=old_instances)],
    )


def remove_every_link(fleet):
    """One address is also given up, so it cannot be restored."""
    fleet.detach("web-blue", "web", by=TERRAFORM)
    fleet.detach("old-blue", "old-web", by=TERRAFORM)
    address = min(fleet.registered("pods"))
    for group in ("api", "old-api", "pods"):
        fleet.deregister(group, *fleet.registered(group), by=TERRAFORM)
    fleet.release_address(address)


def repair_wrongly(fleet, *groups):
    """Terraform's removals are repaired while the events of a person's are still on their way."""
    box = fleet.box
    links = {group: (fleet.attached(group), fleet.registered(group)) for group in groups}

    def each_link(of_asg, of_targets, by):
        for group, (asgs, targets) in links.items():
            for asg in asgs:
                of_asg(asg, group, by=by)
            if not asgs:
                of_targets(group, *targets, by=by)

    each_link(fleet.detach, fleet.deregister, TERRAFORM)
    box.events.delay = 60
    each_link(fleet.attach, fleet.register, CONSOLE)
    each_link(fleet.detach, fleet.deregister, CONSOLE)
    box.events.delay = 0
    box.run(50)
    assert all(fleet.registered(group) for group in groups)


def bridge_a_detach(fleet):
    """The members serve while their traffic source drains, until a person pulls their ASG too."""
    asgs = {"web": "web-blue", "old-web": "old-blue"}
    for group, asg in asgs.items():
        fleet.attach(asg, group, by=CONSOLE)
    fleet.box.run(400)
    for by in (TERRAFORM, CONSOLE):
        for group, asg in asgs.items():
            fleet.detach(asg, group, by=by, traffic_source=True)
        fleet.box.run(20)


def serving(fleet):
    return {group for group in GROUPS if fleet.registered(group)}
