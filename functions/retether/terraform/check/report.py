"""Turns verdicts into rows, a summary and a pull request comment."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from retether.core.text import backtick_fence, count, markdown_cell, printable
from retether.terraform.check.verdicts import Effect, PlanReason, Removal, Verdict
from retether.terraform.read.resources import IDENTIFYING

HIDDEN = "(sensitive)"
LONGEST_REPEATED_FIX = 4_000
"""A longer fix is given only once, and later rows refer to it.

The fix for a shifted list has a line for each link, so repeating it for each link would make the
output grow quadratically.
"""
MARKDOWN_BUDGET = 30_000
"""Characters for the table, and as many for the cures. A GitHub comment holds 65,536."""

_ORDER = {verdict: position for position, verdict in enumerate(Verdict)}


class Row(Struct, frozen=True, gc=False):
    address: str
    group: str
    subject: str
    verdict: Verdict
    effect: Effect | None
    fix: str | None
    reason: PlanReason
    detail: str


def rows_of(removals: Iterable[Removal]) -> list[Row]:
    """One row for each removal, churn first. A link that Terraform marks sensitive is hidden."""
    rows = []
    first_with: dict[str, str] = {}
    for removal in sorted(removals, key=lambda removal: _ORDER[removal.verdict]):
        claim, fix = removal.claim, removal.fix
        address = claim.resource.address
        if fix and len(fix) > LONGEST_REPEATED_FIX:
            if fix in first_with:
                fix = f"# The fix for {printable(first_with[fix])} cures this too."
            else:
                first_with[fix] = address
        group, subject = claim.tie.site.group.name, claim.tie.link.subject()
        if claim.resource.sensitive((claim.inline, "name") if claim.inline else IDENTIFYING):
            group = subject = HIDDEN
        rows.append(
            Row(
                address,
                group,
                subject,
                removal.verdict,
                removal.effect,
                fix,
                removal.reason,
                removal.detail,
            )
        )
    return rows


def summary(rows: Sequence[Row]) -> str:
    if not rows:
        return "The plan removes no links."
    tally = ((sum(row.verdict is verdict for row in rows), verdict) for verdict in Verdict)
    parts = ", ".join(f"{number:,} {verdict}" for number, verdict in tally if number)
    return f"The plan removes {count(len(rows), 'link')}: {parts}."


def fixes(rows: Iterable[Row]) -> dict[str, list[str]]:
    """Each cure once, with the addresses that it is for."""
    found: dict[str, dict[str, None]] = {}
    for row in rows:
        if row.fix:
            found.setdefault(row.fix, {})[row.address] = None
    return {fix: list(addresses) for fix, addresses in found.items()}


def markdown(rows: Sequence[Row]) -> str:
    """A pull request comment. Whatever came from the plan is inside a code span or a fence."""
    lines = [f"**retether:** {summary(rows)}"]
    if rows:
        lines += ["", "| Verdict | Effect | Group | Link | Resource | Why |", "|---" * 6 + "|"]
        lines += _within_budget(list(map(_table_row, rows)), "link")
    lines += _within_budget([_fenced(fix, at[0]) for fix, at in fixes(rows).items()], "cure")
    return "\n".join([*lines, ""])


def _within_budget(parts: list[str], noun: str) -> list[str]:
    used = 0
    for shown, part in enumerate(parts):
        used += len(part) + 1
        if used > MARKDOWN_BUDGET:
            rest = count(len(parts) - shown, f"more {noun}")
            return [*parts[:shown], "", f"Run `retether check-plan` to see {rest}."]
    return parts


def _table_row(row: Row) -> str:
    verdict = f"**{row.verdict}**" if row.verdict is Verdict.CHURN else row.verdict
    texts = (row.group, row.subject, row.address, row.detail)
    return f"| {' | '.join([verdict, row.effect or '', *map(markdown_cell, texts)])} |"


def _fenced(fix: str, address: str) -> str:
    fence = backtick_fence(fix, 3)
    body = "\n".join(map(printable, fix.split("\n")))
    return f"\nTo cure {markdown_cell(address)}:\n\n{fence}hcl\n{body}\n{fence}"
