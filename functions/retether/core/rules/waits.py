"""How long a restorable gap is left alone. The longest wait that fits applies."""

from collections.abc import Callable

from retether.core.commands import command
from retether.core.model.callers import Intent
from retether.core.model.calls import Action
from retether.core.model.findings import Decision
from retether.core.model.gaps import Gap
from retether.core.model.reasons import Reason
from retether.core.situation import Situation
from retether.core.text import timestamp

EVENT_IN_FLIGHT = 4
"""In settle times, as is the next."""
DEPLOY_OR_DESTROY = 40
INLINE_UPDATE_SECONDS = 300
REMOVING_POLL_SECONDS = 30
FIRST_BACK_OFF_SECONDS = 60
LONGEST_BACK_OFF_SECONDS = 900


def settling(gap: Gap, situation: Situation) -> Decision | None:
    if situation.outage:
        return None
    until = _start(gap, situation) + gap.settings.settle_seconds
    return _wait(Reason.SETTLING, "The group still serves, and the change may not be over", until)


def no_removal_on_record(gap: Gap, situation: Situation) -> Decision | None:
    if situation.histories[gap.link].explanation():
        return None
    return _wait(
        Reason.NO_REMOVAL_ON_RECORD,
        "No removal is on record, so a person's event may be on its way",
        _start(gap, situation) + EVENT_IN_FLIGHT * max(gap.settings.settle_seconds, 1),
    )


def possible_deploy(gap: Gap, situation: Situation) -> Decision | None:
    removals = situation.histories[gap.link].unanswered()
    unclear = [call for call in removals if call.caller.intent(gap.settings) is Intent.UNCLEAR]
    if situation.outage or not unclear:
        return None
    return _wait(
        Reason.POSSIBLE_DEPLOY,
        f"It was removed by {unclear[-1].caller}, which may be a rolling deploy",
        unclear[-1].at + DEPLOY_OR_DESTROY * gap.settings.settle_seconds,
    )


def group_unused(gap: Gap, situation: Situation) -> Decision | None:
    # A deleted group that is left on an ASG stops its launches.
    if not gap.link.is_attachment or situation.live.in_use:
        return None
    return _wait(
        Reason.GROUP_UNUSED,
        "No load balancer uses the group, so it may be about to be deleted",
        _start(gap, situation) + DEPLOY_OR_DESTROY * gap.settings.settle_seconds,
    )


def traffic_source_removing(gap: Gap, situation: Situation) -> Decision | None:
    history = situation.histories[gap.link]
    detaches = [
        removal
        for removal in history.unanswered()
        if removal.name == "DetachTrafficSources"
        and not any(
            update.caller == removal.caller and 0 <= removal.at - update.at <= INLINE_UPDATE_SECONDS
            for update in history.of(Action.UPDATE)
        )
    ]
    if not detaches:
        return None
    why = "Terraform waits for a traffic source to go, and fails if it returns early"
    if history.state.drained_at is not None:
        until = history.state.drained_at + gap.settings.settle_seconds
        return _wait(Reason.TRAFFIC_SOURCE_REMOVING, why, until)
    # A short drain is noticed soon, and a long one does not use up the chain of rechecks.
    pause = min(REMOVING_POLL_SECONDS, max(3.0, 2 * (situation.now - detaches[-1].at)))
    now = command("retether", "reconcile", situation.group, "--apply")
    detail = f"{why}. It is restored after the drain; to hurry, run:"
    return Decision(Reason.TRAFFIC_SOURCE_REMOVING, detail, situation.now + pause, command=now)


def fight(gap: Gap, situation: Situation) -> Decision | None:
    history = situation.histories[gap.link]
    if not history.state.fight_round:
        return None
    doublings = min(history.state.fight_round - 1, 10)
    pause = min(FIRST_BACK_OFF_SECONDS * 2**doublings, LONGEST_BACK_OFF_SECONDS)
    removals = history.of(Action.REMOVE)
    until = _start(gap, situation) + pause
    hold = command("retether", "hold", situation.group, "--for", "2h", "--reason", "fight")
    return Decision(
        Reason.FIGHT,
        f"It is removed after every repair, by {removals[-1].caller if removals else 'something'}. "
        f"The next repair is at {timestamp(until)}. Make the two agree, and meanwhile run:",
        until,
        command=hold,
    )


WAIT_RULES: tuple[Callable[[Gap, Situation], Decision | None], ...] = (
    fight,
    traffic_source_removing,
    possible_deploy,
    group_unused,
    no_removal_on_record,
    settling,
)


def longest_wait(gap: Gap, situation: Situation) -> Decision | None:
    waits = (rule(gap, situation) for rule in WAIT_RULES)
    running = [wait for wait in waits if wait and wait.due and wait.due > situation.now]
    return max(running, key=lambda wait: wait.due or 0.0, default=None)


def _start(gap: Gap, situation: Situation) -> float:
    history = situation.histories[gap.link]
    if removal := history.explanation():
        return removal.at
    # The link may have come back unseen with a write or an attach, and been pulled since.
    state = history.state
    attached = situation.asg(gap.asg.name).attached_since if gap.asg else None
    written = state.write.at if state.write else 0.0
    return max(state.missing_since or situation.now, written, attached or 0.0)


def _wait(reason: Reason, why: str, until: float) -> Decision:
    detail = f"{why}. It is restored at {timestamp(until)} unless you hold it."
    return Decision(reason, detail, until)
