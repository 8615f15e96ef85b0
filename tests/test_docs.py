"""The docs keep up with the code."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from retether.cli.app import app
from retether.core.model.reasons import Reason
from retether.operations.verify.proofs import ATTACH_CHECK, CHECKS
from retether.operations.verify.report import FULL_ONLY

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    *ROOT.glob("infra/**/README.md"),
]


def test_every_reason_has_a_row_under_its_outcome():
    sections = re.split(r"^## ", (ROOT / "docs" / "reasons.md").read_text(), flags=re.MULTILINE)
    listed = {
        (section.split()[0].lower(), code)
        for section in sections
        for code in re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)
    }
    assert listed == {(reason.outcome, reason) for reason in Reason}


def test_every_command_is_described():
    text = (ROOT / "docs" / "commands.md").read_text()
    assert [name for name in get_command(app).commands if f"`{name}" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_everything_that_verify_reports_is_described():
    text = (ROOT / "docs" / "verifying.md").read_text()
    assert [key for key in (*CHECKS, ATTACH_CHECK, *FULL_ONLY) if f"`{key}`" not in text] == []
