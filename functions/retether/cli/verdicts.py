"""Prints the verdicts on a plan, for `check-plan` and `terraform apply`."""

from collections.abc import Sequence

from retether.cli.output import print_table, say, styled
from retether.core.text import listing, printable
from retether.terraform.check.report import Row, fixes, summary
from retether.terraform.check.verdicts import Verdict

_STYLES = {Verdict.CHURN: "bold red", Verdict.UNDECIDABLE: "yellow", Verdict.INTENDED: "green"}


def print_verdicts(rows: Sequence[Row]) -> None:
    if rows:
        print_table(
            ("verdict", "effect", "group", "link", "resource"),
            (
                (
                    styled(r.verdict, _STYLES[r.verdict]),
                    r.effect or "",
                    r.group,
                    r.subject,
                    r.address,
                )
                for r in rows
            ),
        )
        say()
    explanations: dict[str, list[str]] = {}
    for row in rows:
        if row.verdict is not Verdict.INTENDED:
            explanations.setdefault(row.detail, []).append(f"{row.subject} in {row.group}")
    for detail, links in explanations.items():
        say(printable(f"{listing(links)}: {detail}"))
    for fix, addresses in fixes(rows).items():
        say(f"\nTo cure {printable(listing(addresses, 3))}:", "bold")
        say(f"\n{fix}")
    say(f"\n{summary(rows)}" if explanations else summary(rows))
