"""Everything that a decision about one group may depend on."""

from collections.abc import Sequence
from enum import Enum, auto

from retether.core.evidence.removals import Histories
from retether.core.model.desired import Entry
from retether.core.model.gaps import selects
from retether.core.model.links import Link
from retether.core.model.live import Live
from retether.core.records.group import AsgState
from retether.core.records.stack import Controls


class Purpose(Enum):
    AUDIT = auto()
    REPAIR = auto()
    REPAIR_NOW = auto()
    """A person asked for it, so the waits are skipped."""


class Situation:
    def __init__(
        self,
        entries: Sequence[Entry],
        live: Live,
        histories: Histories,
        controls: Controls,
        purpose: Purpose,
        just_written: frozenset[Link] = frozenset(),
    ) -> None:
        self.entries = entries
        self.live = live
        self.record = record = histories.record
        self.controls = controls
        self.purpose = purpose
        self.just_written = just_written
        self.group = record.group.name
        self.now = live.at
        self.outage = live.is_outage()
        self.histories = histories
        self.unlisted = [name for name in live.attached if not selects(entries, live.asgs[name])]
        """Attached ASGs that no manifest wants here."""
        self.successors = [name for name in self.unlisted if not self.asg(name).known_to_author]

    def asg(self, name: str) -> AsgState:
        return self.record.asgs.get(name, AsgState())

    def subject(self, link: Link) -> str:
        return link.subject(self.live.port)
