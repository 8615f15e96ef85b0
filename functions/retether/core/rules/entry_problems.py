"""What needs a person, though no one link is missing."""

from collections.abc import Iterator

from retether.core.commands import command
from retether.core.model.findings import Decision
from retether.core.model.gaps import applicable, matches_any, selects
from retether.core.model.reasons import Reason
from retether.core.situation import Situation


def entry_problems(situation: Situation) -> Iterator[tuple[str, Decision]]:
    """What needs a person, though no one link is missing. Each comes with its subject."""
    live, group = situation.live, situation.group
    current = applicable(situation.entries, live)
    for entry in situation.entries:
        if entry not in current:
            step = "List it by name to follow the new one" if live.info else "Recreate it"
            detail = (
                f"{entry.arn or group} does not exist. {step}, or remove it from {entry.source}."
            )
            yield entry.arn or group, Decision(Reason.GROUP_GONE, detail)
    for entry in current:
        for selector in entry.selectors:
            reported_as_gone = selector.name and selector.name not in live.asgs
            if not reported_as_gone and not matches_any(selector, live):
                detail = f"No ASG matches {selector}. Correct {entry.source}."
                yield str(selector), Decision(Reason.SELECTOR_MATCHES_NOTHING, detail)
    for asg in live.asgs.values():
        deleted = sorted(asg.sources & live.deleted_groups)
        if deleted and not asg.deleting and selects(situation.entries, asg):
            detach = command(
                *("aws", "autoscaling", "detach-load-balancer-target-groups"),
                *(f"--auto-scaling-group-name={asg.name}", "--target-group-arns", *deleted),
            )
            detail = (
                f"Urgent: {asg.name} lists a deleted target group, which stops it launching "
                "instances. Run:"
            )
            yield asg.name, Decision(Reason.DELETED_GROUP_LISTED, detail, command=detach)
