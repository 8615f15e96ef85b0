"""The decision for each gap: the first rule that fits gives the outcome."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from retether.core.commands import command
from retether.core.model.desired import Mode
from retether.core.model.findings import Decision, Finding, Ruling
from retether.core.model.gaps import Gap, Kind
from retether.core.model.reasons import Outcome, Reason
from retether.core.records.group import Refusal
from retether.core.rules.entry_problems import entry_problems
from retether.core.rules.held import HOLD_RULES, member_held
from retether.core.rules.leave_alone import LEAVE_ALONE_RULES
from retether.core.rules.waits import longest_wait
from retether.core.situation import Purpose, Situation
from retether.core.timing import CONFIRM_SECONDS

LONGEST_RETRY_SECONDS = 60
PASSING_REFUSALS = 3


def decide(gaps: Iterable[Gap], situation: Situation) -> list[Ruling]:
    """A verdict whose reason is RESTORABLE is one to act on now."""
    rulings = {
        gap.link: Ruling(
            Finding.of(situation.group, gap.kind, situation.subject(gap.link), decision),
            decision,
            gap,
        )
        for whole in gaps
        for gap, decision in _decisions(whole, situation)
    }
    problems = [
        Ruling(Finding.of(situation.group, Kind.ENTRY, subject, decision), decision)
        for subject, decision in dict(entry_problems(situation)).items()
    ]
    return [*rulings.values(), *problems]


def _decisions(gap: Gap, situation: Situation) -> Iterator[tuple[Gap, Decision]]:
    if refusal := _left_or_held(gap, situation):
        yield gap, refusal
        return
    decision = _timing(gap, situation, longest_wait(gap, situation))
    blocked = member_held(gap, situation)
    yield gap, replace(blocked, due=decision.due) if blocked else decision

    # In an outage, members go in directly when their ASG cannot.
    lost = decision.reason is Reason.CONFIRMING and gap.link in situation.just_written
    stuck = decision.reason is (Reason.RESTORABLE if blocked else Reason.AWS_REFUSED)
    if situation.outage and (lost or stuck):
        since = situation.histories[gap.link].state.missing_since or situation.now
        for member in gap.members:
            # Each member skips the waits once, so one that is pulled afterwards is safe.
            write = situation.histories[member.link].state.write
            wait = longest_wait(member, situation) if write and write.at >= since else None
            yield member, _left_or_held(member, situation) or _timing(member, situation, wait)


def _left_or_held(gap: Gap, situation: Situation) -> Decision | None:
    decisions = (rule(gap, situation) for rule in (*LEAVE_ALONE_RULES, *HOLD_RULES))
    return next(filter(None, decisions), None)


def _timing(gap: Gap, situation: Situation, wait: Decision | None) -> Decision:
    verb = "attach" if gap.link.is_attachment else "register"
    if gap.settings.mode is Mode.OBSERVE:
        return Decision(
            Reason.OBSERVE_MODE,
            f"retether would {verb} it, but only observes. Set `mode: enforce` to let it.",
            due=wait.due if wait else None,
        )
    now = command("retether", "reconcile", situation.group, "--apply")
    restorable = Decision(
        Reason.RESTORABLE, f"retether can {verb} it. To do so now, run:", command=now
    )
    if situation.purpose is Purpose.AUDIT:
        return restorable
    if situation.purpose is Purpose.REPAIR_NOW and gap.link not in situation.just_written:
        return restorable

    state = situation.histories[gap.link].state
    if state.write and not (state.write.confirmed or state.write.failed):
        confirm_by = state.write.at + CONFIRM_SECONDS
        if situation.now < confirm_by:
            detail = "It was written, and reads do not show it yet. Look again in a moment."
            return Decision(Reason.CONFIRMING, detail, confirm_by)
        if wait or situation.purpose is Purpose.REPAIR_NOW:
            detail = "The write has not shown, as can happen in a drain. The worker tries again."
            return Decision(Reason.WRITE_LOST, detail, wait.due if wait else None)
    if state.refusal and (gap.link in situation.just_written or not wait):
        refused = _refused(state.refusal)
        if gap.link in situation.just_written or situation.now < (refused.due or 0.0):
            return refused
    return wait or restorable


def _refused(refusal: Refusal) -> Decision:
    pause = min((1 if refusal.passing else 5) * 2 ** min(refusal.count, 6), LONGEST_RETRY_SECONDS)
    return Decision(
        Reason.AWS_REFUSED,
        f"{refusal.error.rstrip('.')}. The worker keeps trying; mend the cause if it stays.",
        due=refusal.at + pause,
        quiet=refusal.passing and refusal.count < PASSING_REFUSALS,
    )


def restorable(rulings: Iterable[Ruling]) -> list[Gap]:
    return [
        ruling.gap
        for ruling in rulings
        if ruling.gap and ruling.decision.reason is Reason.RESTORABLE
    ]


def is_pending(ruling: Ruling) -> bool:
    """Whether retether itself still has something to do or to find out about it."""
    decision = ruling.decision
    if decision.reason is Reason.OBSERVE_MODE:
        return decision.due is not None
    return decision.reason.outcome not in (Outcome.LEFT, Outcome.HELD)
