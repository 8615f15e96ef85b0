from functools import reduce

import pytest

from retether.core.records.incident import Incident, Moment, Step
from retether.core.records.timeline import with_moment
from tests.core.support import WEB


def incident_with(moments):
    return reduce(with_moment, moments, Incident("id", WEB, 0, 0))


@pytest.mark.parametrize(
    ("second", "subjects"),
    [
        (Moment(5, Step.REMOVED, ("a", "b"), "by ana"), [("a", "b")]),
        (Moment(6, Step.REMOVED, ("b",), "by ana"), [("a",), ("b",)]),
        (Moment(1, Step.REMOVED, ("b",), "by ben"), [("a",), ("b",)]),
        (Moment(1, Step.RELEASED, ("b",), "by ana"), [("a",), ("b",)]),
    ],
)
def test_like_steps_within_five_seconds_become_one(second, subjects):
    incident = incident_with([Moment(0, Step.REMOVED, ("a",), "by ana"), second])

    assert [moment.subjects for moment in incident.timeline] == subjects


@pytest.mark.parametrize(("links", "kept"), [(1, 100), (1000, 4), (5000, 2)])
def test_a_long_timeline_loses_its_middle_and_keeps_both_ends(links, kept):
    subjects = tuple(map(str, range(links)))

    timeline = incident_with(Moment(at * 10, Step.REMOVED, subjects) for at in range(150)).timeline

    assert (len(timeline), timeline[0].at, timeline[-1].at) == (kept, 0, 1490)


def test_a_late_event_does_not_move_the_last_activity_back():
    assert incident_with([Moment(60, Step.RESTORED), Moment(10, Step.REMOVED)]).active_at == 60
