"""A link together with its group and its place: what a plan or a state is compared by."""

from collections.abc import Mapping

from msgspec import Struct

from retether.core.model.desired import Entry, WantedTarget
from retether.core.model.links import Group, Link
from retether.terraform.read.resources import Resource

UNCLEAR = "unknown"
"""An account or Region that may differ from the others, and that the file does not name."""

Key = tuple[Group, Link]
"""A link as a manifest knows it: by its group's name, and with the port spelt out if known."""
Links = dict[Key, WantedTarget]


class Place(Struct, frozen=True, gc=False, cache_hash=True):
    """An account and a Region. A part is None when nothing suggests that it is not ours."""

    account: str | None = None
    region: str | None = None

    @classmethod
    def of(cls, arn: str) -> "Place":
        parts = arn.split(":", 5)
        return cls(parts[4] or None, parts[3] or None) if len(parts) == 6 else cls()

    def fits(self, other: "Place") -> bool:
        return all(
            mine is None or theirs is None or mine == theirs
            for mine, theirs in ((self.account, other.account), (self.region, other.region))
        )

    def __str__(self) -> str:
        parts = (("account", self.account), ("Region", self.region))
        return ", ".join(f"{label} {value}" for label, value in parts if value)


class Site(Struct, frozen=True, gc=False, cache_hash=True):
    """One particular group. Names repeat across Regions, and when a group is recreated."""

    group: Group
    identifier: str
    """The target group's ARN, or the Classic load balancer's name."""
    place: Place


class Tie(Struct, frozen=True, gc=False, cache_hash=True):
    site: Site
    link: Link

    @property
    def key(self) -> Key:
        return self.site.group, self.link


class Claim(Struct, frozen=True, gc=False):
    """A resource's statement that a link exists."""

    tie: Tie
    resource: Resource
    inline: str | None = None
    """The list that holds the link, when the resource is not an attachment."""

    @property
    def item(self) -> str:
        """How an inline list spells the link."""
        return self.tie.site.identifier if self.tie.link.is_attachment else self.tie.link.id


def links_of(entry: Entry, ports: Mapping[Group, int]) -> Links:
    """The links that an entry names outright."""
    group, port = entry.group, ports.get(entry.group)
    attachments = (Link.attachment(item.name) for item in entry.selectors if item.name)
    return {
        **{(group, link): WantedTarget(link) for link in attachments},
        **{(group, Link(item.link.id, item.link.port or port)): item for item in entry.targets},
    }
