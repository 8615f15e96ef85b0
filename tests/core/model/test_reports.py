import pytest

from retether.core.model.desired import BrokenManifest
from retether.core.model.findings import Decision, Finding
from retether.core.model.gaps import Kind
from retether.core.model.reasons import Reason
from retether.core.model.reports import Report


@pytest.mark.parametrize(
    ("reasons", "status"),
    [
        ([], "in_sync"),
        (["restored"], "in_sync"),
        (["restored", "settling"], "drift"),
        (["operator_hold"], "drift"),
        (["instance_gone"], "drift"),
        (["observe_mode"], "drift"),
        (["aws_refused"], "drift"),
        (["restorable", "holds_unreadable"], "incomplete"),
    ],
)
def test_a_report_is_in_sync_only_when_nothing_is_open(reasons, status):
    findings = [Finding.of("web", Kind.TARGET, "i-a", Decision(Reason(r), "")) for r in reasons]

    assert Report.of(findings).status == status


def test_a_failed_read_is_never_in_sync():
    assert Report.of([Finding.unknown("web", Reason.READ_FAILED, "Denied.")]).status == "incomplete"


def test_a_broken_manifest_is_a_finding_with_all_its_problems():
    finding = Finding.broken(BrokenManifest("web.yaml", ("One.", "Two.")))

    assert finding == Finding("", "entry", "web.yaml", "unknown", "manifest_broken", "One. Two.")
