"""An incident's timeline."""

from msgspec.structs import replace

from retether.core.records.incident import Incident, Moment

SAME_MOMENT_SECONDS = 5
MOST_MOMENTS = 100
MOST_SUBJECTS = 4000
"""Keeps the record of a group of 1,000 targets under DynamoDB's 400 KB."""


def with_moment(incident: Incident, moment: Moment) -> Incident:
    """Add to the timeline. Like steps that come together become one, and a long middle is cut."""
    timeline = list(incident.timeline)
    for index, other in enumerate(timeline):
        alike = (other.step, other.note) == (moment.step, moment.note)
        if alike and abs(moment.at - other.at) <= SAME_MOMENT_SECONDS:
            subjects = tuple(dict.fromkeys((*other.subjects, *moment.subjects)))
            timeline[index] = replace(other, subjects=subjects)
            break
    else:
        timeline = sorted([*timeline, moment], key=lambda each: each.at)
    while len(timeline) > MOST_MOMENTS or (
        len(timeline) > 2 and sum(len(each.subjects) for each in timeline) > MOST_SUBJECTS
    ):
        del timeline[len(timeline) // 2]
    return replace(incident, timeline=tuple(timeline), active_at=max(incident.active_at, moment.at))
