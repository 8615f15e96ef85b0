"""Places and releases holds."""

from collections.abc import Iterable

from retether.core.model.desired import Entry
from retether.core.model.links import Link
from retether.core.model.live import Live


def spelt(name: str | None) -> str | None:
    """A link's name as a person typed it, in the spelling that findings use."""
    return name and Link.target(name.strip()).id


def names_in(entries: Iterable[Entry], live: Live) -> set[str]:
    """Every name by which a hold could cover one of the group's links."""
    links = [
        *live.targets,
        *(target.link for entry in entries for target in entry.targets),
        *map(Link, live.asg_of),
    ]
    named = {selector.name for entry in entries for selector in entry.selectors if selector.name}
    return {*live.asgs, *named, *(n for link in links for n in (link.id, link.subject(live.port)))}
