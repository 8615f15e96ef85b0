"""What an alert says."""

import json
from collections.abc import Iterable, Iterator
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from retether.core.causes import EXPLANATIONS
from retether.core.desired import BrokenManifest
from retether.core.findings import Finding, Outcome, Reason
from retether.core.memory import Cause, Incident, Memory, Moment, Step, Topic
from retether.core.text import command, count, listing, printable, timestamp
from retether.core.timeline import with_moment

MOST_LINES = 10


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"


class Place(Struct, frozen=True):
    """Where the stack is, so that a pasted command reaches the same one."""

    stack: str
    account: str
    region: str

    def command(self, *words: str) -> str:
        stack = () if self.stack == "retether" else ("--stack", self.stack)
        return command("retether", *words, "--region", self.region, *stack)


class Alert(Struct, frozen=True):
    title: str
    lines: tuple[str, ...]
    next_steps: tuple[tuple[str, str], ...]
    """Each is when to take it, and the command."""
    severity: Severity
    thread: str
    owners: tuple[str, ...] = ()
    group: str = ""
    topics: frozenset[Topic] = frozenset()

    def subject(self) -> str:
        """SNS takes under 100 characters, and only printable ASCII."""
        return printable(f"[retether] {self.title}").encode("ascii", "replace").decode()[:99]

    def as_email(self) -> str:
        steps = (f"{when}:\n    {step}" for when, step in self.next_steps)
        return "\n".join([*map(printable, (self.title, "", *self.lines, "")), *steps])

    def as_chat(self) -> str:
        """Amazon Q Developer's custom notification, within its limits."""
        body = "\n".join(map(_inert, self.lines))[:7900]
        steps = (f"{when}: `{_inert(step)}`" for when, step in self.next_steps)
        content = {
            "textType": "client-markdown",
            "title": _inert(self.title)[:250],
            "description": f"```\n{body}\n```",
            "nextSteps": [step for step in steps if len(step) <= 350],
            "keywords": [_inert(word)[:75] for word in (self.severity, *self.owners)],
        }
        context = {"severity": self.severity, "owner": _inert(", ".join(self.owners)) or "none"}
        metadata = {"threadId": self.thread, "additionalContext": context}
        return json.dumps(
            {"version": "1.0", "source": "custom", "content": content, "metadata": metadata}
        )


def _inert(text: str) -> str:
    """Chat reads backticks, <links> and @mentions even in a code block, so they are defused."""
    lookalikes = {"`": "'", "<": "\u2039", ">": "\u203a", "@": "@\u200b"}
    return printable(text).translate(str.maketrans(lookalikes))


def incident_alert(memory: Memory, incident: Incident, place: Place) -> Alert:
    topics = {concern.topic for concern in incident.untold}
    state = f"{'OUTAGE, ' if memory.outage else ''}{count(memory.healthy, 'healthy target')}"
    if any(repair.restored and not repair.healthy for repair in incident.repairs):
        state += ", until what was restored passes its health check"
    lines = [
        f"Group: {incident.group.name} in account {place.account}, {place.region}",
        f"State: {state}",
        *([f"Owner: {', '.join(incident.owners)}"] if incident.owners else ()),
        f"Incident: {incident.id}",
        "",
        *_capped(_what_happened(incident)),
        *_capped(_not_restored(memory.findings)),
        *_capped(concern.note for concern in incident.untold if concern.note),
        *_cause(incident),
    ]
    return Alert(
        f"{incident.group.name}: {_headline(topics, memory, incident)}",
        tuple(lines),
        tuple(_next_steps(memory, incident, place)),
        _severity(topics, memory, incident),
        incident.id,
        incident.owners,
        incident.group.name,
        frozenset(topics),
    )


def record_sent(memory: Memory, sent: Incident, title: str, now: float) -> Memory:
    incident, keys = memory.incident, {concern.key: concern.topic for concern in sent.untold}
    if incident is None or incident.id != sent.id:
        return memory
    told = tuple(sorted({*incident.told, *keys.values()}))
    untold = tuple(concern for concern in incident.untold if concern.topic not in told)
    incident = replace(incident, told=told, untold=untold, sending_until=0.0)
    return replace(
        memory,
        incident=with_moment(incident, Moment(now, Step.ALERTED, note=title)),
        reported=tuple(sorted({*memory.reported, *keys})),
    )


def broken_manifest_alert(manifest: BrokenManifest, place: Place) -> Alert:
    lines = (
        f"{manifest.source} protects nothing in account {place.account}, {place.region}, until "
        "it is mended. The other manifests carry on.",
        "",
        *_capped(manifest.problems),
    )
    steps = (("To fetch it", place.command("manifests", manifest.source)),)
    return Alert(f"{manifest.source} is broken", lines, steps, Severity.WARNING, "manifests")


def no_trail_alert(place: Place) -> Alert:
    line = (
        f"No CloudTrail trail logs write calls in account {place.account}, {place.region}. Repairs "
        "wait for the sweep, and a person's removal looks like any other. Start a trail, or "
        "deploy with CreateTrail=true."
    )
    steps = (("To check", place.command("doctor")),)
    return Alert("no trail, so no events", (line,), steps, Severity.WARNING, "trail")


def _headline(topics: set[Topic], memory: Memory, incident: Incident) -> str:
    restored = count(sum(repair.restored for repair in incident.repairs), "link")
    only_observed = all(f.reason is Reason.OBSERVE_MODE for f in incident.findings)
    gaps = count(len(incident.findings or memory.findings), "link")
    unrestored = f"would restore {gaps}" if only_observed else f"{gaps} not restored"
    headlines = {
        Topic.UNDO: "a repair may have been wrong",
        Topic.FIGHT: "backing off from a fight",
        Topic.RESTORED_IN_OUTAGE: f"restored {restored} in an outage",
        Topic.RESTORED: f"restored {restored}",
        Topic.DELETED_GROUP: "an ASG lists a deleted target group",
        Topic.FAILED: "a repair failed",
        Topic.UNCONFIRMED: "a repair has not shown",
        Topic.OUTAGE: f"outage, {unrestored if incident.findings else 'not restored'}",
        Topic.UNHEALTHY: "restored, but not healthy",
        Topic.NOT_RESTORED: unrestored,
        Topic.NO_EVENTS: "events are not arriving",
    }
    return next(headline for topic, headline in headlines.items() if topic in topics)


def _severity(topics: set[Topic], memory: Memory, incident: Incident) -> Severity:
    mending = topics <= {
        Topic.RESTORED,
        Topic.RESTORED_IN_OUTAGE,
        Topic.NOT_RESTORED,
        Topic.NO_EVENTS,
    }
    if (memory.outage and not mending) or topics & {Topic.DELETED_GROUP, Topic.UNDO}:
        return Severity.CRITICAL
    return Severity.INFO if topics == {Topic.NOT_RESTORED} else Severity.WARNING


def _what_happened(incident: Incident) -> Iterator[str]:
    removed: dict[str, tuple[float, list[str]]] = {}
    for moment in incident.timeline:
        if moment.step is Step.REMOVED:
            removed.setdefault(moment.note, (moment.at, []))[1].extend(moment.subjects)
    for by, (at, subjects) in removed.items():
        yield f"Removed: {listing(list(dict.fromkeys(subjects)))} at {timestamp(at)} {by}"
    if not removed:
        yield "Removed: no removal is on record"
    if restored := [repair.subject for repair in incident.repairs if repair.restored]:
        yield f"Restored: {listing(restored)}"
    if unseen := [repair.subject for repair in incident.repairs if not repair.restored]:
        yield f"Written, but not seen since: {listing(unseen)}"


def _not_restored(findings: Iterable[Finding]) -> Iterator[str]:
    alike: dict[Reason, list[Finding]] = {}
    for finding in findings:
        alike.setdefault(finding.reason, []).append(finding)
    for reason, same in alike.items():
        subjects = listing([finding.subject for finding in same])
        yield f"{reason.outcome.capitalize()}: {subjects} ({reason}). {same[0].detail}"


def _cause(incident: Incident) -> Iterator[str]:
    if not incident.repairs and all(f.outcome is Outcome.HELD for f in incident.findings):
        return
    explanation, cure = EXPLANATIONS[incident.cause]
    yield from ("", f"Likely cause: {explanation}")
    if incident.cause is not Cause.UNKNOWN and incident.occurrence > 1:
        yield (
            f"This recurs: it has happened {incident.occurrence} times in 90 days. "
            "A repair hides it, and only the cure stops it."
        )
    if cure:
        yield f"Cure: {cure}"


def _next_steps(memory: Memory, incident: Incident, place: Place) -> Iterator[tuple[str, str]]:
    doubted = [concern.undo for concern in incident.untold if concern.undo]
    for repaired in dict.fromkeys([*doubted, *([incident.id] if incident.repairs else ())]):
        yield "If the removal was intended", place.command("undo", repaired)
    held = [f.subject for f in memory.findings if f.reason is Reason.DELIBERATE_REMOVAL]
    if held:
        scope = ("--link", held[0]) if len(held) == 1 else ()
        yield "To have it restored", place.command("release", incident.group.name, *scope)
    yield "For the whole story", place.command("history", incident.group.name)


def _capped(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    more = len(every) - MOST_LINES
    return [*every[:MOST_LINES], f"... and {more:,} more"] if more > 0 else every
