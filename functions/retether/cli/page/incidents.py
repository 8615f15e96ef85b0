"""One incident: its timeline, its likely cause and the cure."""

from retether.cli.page.markup import Html, badge, tag
from retether.core.incidents.causes import EXPLANATIONS
from retether.core.records.incident import Cause, Incident, Moment
from retether.core.text import duration, listing, timestamp


def incident_card(incident: Incident, *, unfolded: bool) -> Html:
    summary = tag(
        "summary",
        "",
        tag("b", "name", incident.group.name),
        badge("waiting", "open") if incident.is_open else None,
        tag("span", "", incident.summary),
        tag("code", "soft aside", incident.id),
        tag("span", "soft figure", time(incident.opened_at)),
    )
    began = min((moment.at for moment in incident.timeline), default=incident.opened_at)
    timeline = tag("ol", "timeline", (_moment(moment, began) for moment in incident.timeline))
    story = tag("div", "story", timeline, _diagnosis(incident))
    return tag("details", "card incident", summary, story, open=unfolded)


def time(moment: float) -> Html:
    stamp = timestamp(moment)
    return tag("time", "", stamp.replace("T", " ").replace("Z", " UTC"), datetime=stamp)


def _moment(moment: Moment, began: float) -> Html:
    stamp, since = timestamp(moment.at), round(moment.at - began)
    return tag(
        "li",
        moment.step,
        tag("time", "soft", stamp[11:-1], datetime=stamp, title=stamp),
        tag(
            "p",
            "",
            tag("b", "", moment.step.replace("_", " ").capitalize()),
            tag("code", "", listing(moment.subjects)) if moment.subjects else None,
            moment.note and tag("span", "soft", moment.note),
            tag("span", "since", f"+{duration(since)}") if since else None,
        ),
    )


def _diagnosis(incident: Incident) -> Html | None:
    facts = {}
    if incident.cause is not Cause.UNKNOWN:
        facts["Likely cause"], facts["Cure"] = EXPLANATIONS[incident.cause]
        if incident.occurrence > 1:
            facts["Likely cause"] += f" This group has met it {incident.occurrence:,} times."
    if incident.owners:
        facts["Owner"] = listing(incident.owners)
    rows = [(tag("dt", "kind", term), tag("dd", "", text)) for term, text in facts.items()]
    return tag("dl", "diagnosis", rows) if rows else None
