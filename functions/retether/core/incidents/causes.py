"""The likely cause of an incident, and its lasting cure."""

from collections.abc import Iterable

from retether.core.model.callers import Tool
from retether.core.model.calls import Action, Call
from retether.core.model.findings import Ruling
from retether.core.model.gaps import Gap
from retether.core.model.reasons import Outcome, Reason
from retether.core.records.incident import Cause
from retether.core.situation import Situation
from retether.core.timing import SAME_APPLY_SECONDS

EXPLANATIONS = {
    Cause.INLINE_LIST: (
        "An inline list on the ASG or load balancer is fighting an attachment resource.",
        "Add the list (target_group_arns, load_balancers, traffic_source or instances) to "
        "lifecycle.ignore_changes on the resource that has it.",
    ),
    Cause.CREATE_BEFORE_DESTROY: (
        "create_before_destroy registered a target for a new attachment, then deregistered the "
        "same target for the old one.",
        "Drop create_before_destroy from the attachments, and key them with for_each.",
    ),
    Cause.SHIFTED_LIST: (
        "A counted list of attachments shifted, so Terraform replaced ones that had only moved.",
        "Key the attachments with for_each, and add moved blocks.",
    ),
    Cause.REPLACED_ASG: (
        "The ASG was replaced, and its attachment did not carry over in time.",
        "Create the new ASG with its groups, under create_before_destroy, and list it in the "
        "manifest by name_prefix or tags.",
    ),
    Cause.FIGHT: (
        "Something else manages this link, and removes it after every repair.",
        "Give the link one owner: add it to that tool's configuration, or take it out of the "
        "manifest.",
    ),
    Cause.UNKNOWN: ("Unknown.", ""),
}


def likely_cause(rulings: Iterable[Ruling], situation: Situation) -> Cause:
    return most_specific(
        _cause(ruling.gap, ruling.decision.reason, situation) for ruling in rulings if ruling.gap
    )


def most_specific(causes: Iterable[Cause]) -> Cause:
    found = set(causes)
    ranking = (
        Cause.FIGHT,
        Cause.REPLACED_ASG,
        Cause.CREATE_BEFORE_DESTROY,
        Cause.SHIFTED_LIST,
        Cause.INLINE_LIST,
    )
    return next((cause for cause in ranking if cause in found), Cause.UNKNOWN)


def _cause(gap: Gap, reason: Reason, situation: Situation) -> Cause:
    if reason is Reason.FIGHT:
        return Cause.FIGHT
    history = situation.histories[gap.link]
    if gap.link.is_attachment:
        is_new = not situation.asg(gap.link.id).seen_attached and (
            history.of(Action.CREATE)
            or any(a.seen_attached for a in situation.record.asgs.values())
        )
        if is_new or reason is Reason.ASG_REPLACED:
            return Cause.REPLACED_ASG
    removal = history.explanation()
    if removal is None or removal.caller.tool not in (Tool.TERRAFORM, Tool.PULUMI):
        return Cause.UNKNOWN
    if reason.outcome in (Outcome.LEFT, Outcome.HELD):
        return Cause.UNKNOWN
    if gap.link.is_attachment:
        # These are the signs of an attachment resource or a whole group being destroyed.
        destroying = reason in (Reason.TRAFFIC_SOURCE_REMOVING, Reason.GROUP_UNUSED)
        return Cause.UNKNOWN if destroying else Cause.INLINE_LIST
    return _target_cause(gap, removal, situation)


def _target_cause(gap: Gap, removal: Call, situation: Situation) -> Cause:
    same_apply = [
        call
        for call in situation.record.calls
        if call.caller == removal.caller and abs(call.at - removal.at) <= SAME_APPLY_SECONDS
    ]
    adds = [call for call in same_apply if call.action is Action.ADD]
    if any(gap.link in call.links for call in adds):
        return Cause.CREATE_BEFORE_DESTROY
    if adds or sum(call.action is Action.REMOVE for call in same_apply) > 1:
        return Cause.SHIFTED_LIST
    classic = removal.name == "DeregisterInstancesFromLoadBalancer"
    return Cause.INLINE_LIST if classic else Cause.UNKNOWN
