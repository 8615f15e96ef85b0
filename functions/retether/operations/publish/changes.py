"""Compares a manifest's old and new versions, and finds its overlaps with other manifests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from retether.core.model.desired import Entry, Selector, Settings, most_cautious
from retether.core.model.gaps import Kind
from retether.core.model.links import Group, Link
from retether.core.model.live import Live

Lives = Mapping[Group, Live]
"""The groups that could be read from AWS, for their ports and the ASGs that selectors match."""

_Key = tuple[Group, Selector | Link]


class LinkChange(Struct, frozen=True):
    group: str
    kind: Kind
    subject: str
    also_in: tuple[str, ...] = ()
    """The other manifests that want it. Withdrawing it here leaves it protected."""


class SettingChange(Struct, frozen=True):
    setting: str
    before: str
    after: str
    groups: list[str]


class Overlap(Struct, frozen=True):
    group: str
    subject: str
    also_in: tuple[str, ...]
    prevailing: dict[str, str]
    """Each setting on which the files disagree, with the more cautious value, which applies."""


class Changes(Struct, frozen=True):
    added: list[LinkChange] = []
    withdrawn: list[LinkChange] = []
    settings: list[SettingChange] = []
    overlaps: list[Overlap] = []


def compare(
    old: Iterable[Entry], new: Iterable[Entry], others: Iterable[Entry], lives: Lives
) -> Changes:
    before, after = _by_link(old, lives), _by_link(new, lives)
    elsewhere: dict[_Key, list[Entry]] = defaultdict(list)
    for key, entries in _by_link(others, lives).items():
        for meant in _equivalent_keys(key, lives):
            elsewhere[meant] += entries

    def other_entries(key: _Key) -> list[Entry]:
        return [
            entry for meant in _equivalent_keys(key, lives) for entry in elsewhere.get(meant, ())
        ]

    def change(key: _Key) -> LinkChange:
        kind = Kind.ATTACHMENT if isinstance(key[1], Selector) else Kind.TARGET
        return LinkChange(key[0].name, kind, _subject(key, lives), _sources(other_entries(key)))

    return Changes(
        [change(key) for key in after if key not in before],
        [change(key) for key in before if key not in after],
        _setting_changes(before, after),
        [
            Overlap(key[0].name, _subject(key, lives), _sources(theirs), _prevailing(ours + theirs))
            for key, ours in after.items()
            if (theirs := other_entries(key))
        ],
    )


def _by_link(entries: Iterable[Entry], lives: Lives) -> dict[_Key, list[Entry]]:
    """For each link, the entries that want it, with all their other targets removed."""
    wanted: dict[_Key, list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.group):
        group = entry.group
        for selector in entry.selectors:
            wanted[group, selector].append(replace(entry, targets=()))
        for target in entry.targets:
            link = target.link.on(_port(group, lives))
            wanted[group, link].append(replace(entry, targets=(target,)))
    return dict(wanted)


def _equivalent_keys(key: _Key, lives: Lives) -> Iterator[_Key]:
    """The key itself and, for a selector, a key for each ASG that it matches now.

    Two selectors overlap if they share one of these keys.
    """
    yield key
    group, wanted = key
    if isinstance(wanted, Selector) and group in lives:
        for asg in lives[group].asgs.values():
            if wanted.matches(asg.name, asg.tags):
                yield group, Selector(asg.name)


def _setting_changes(
    before: Mapping[_Key, list[Entry]], after: Mapping[_Key, list[Entry]]
) -> list[SettingChange]:
    groups: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for key in before.keys() & after.keys():
        old, new = _settings_as_text(before[key]), _settings_as_text(after[key])
        for setting in old:
            if old[setting] != new[setting]:
                groups[setting, old[setting], new[setting]].add(key[0].name)
    return [SettingChange(*change, sorted(names)) for change, names in sorted(groups.items())]


def _settings_as_text(entries: Sequence[Entry]) -> dict[str, str]:
    targets = [target for entry in entries for target in entry.targets]
    return _as_text(most_cautious(entry.settings for entry in entries)) | {
        "owner": _joined(entry.owner for entry in entries),
        "arn": _joined(entry.arn for entry in entries),
        "availability_zone": _joined(target.availability_zone for target in targets),
        "quic_server_id": _joined(target.quic_server_id for target in targets),
    }


def _prevailing(entries: Sequence[Entry]) -> dict[str, str]:
    each = [_as_text(entry.settings) for entry in entries]
    winning = _as_text(most_cautious(entry.settings for entry in entries))
    return {name: value for name, value in winning.items() if any(s[name] != value for s in each)}


def _as_text(settings: Settings) -> dict[str, str]:
    return {
        "mode": str(settings.mode),
        "settle_seconds": str(settings.settle_seconds),
        "callers.leave": _joined(settings.leave),
        "callers.restore": _joined(settings.restore),
    }


def _joined(values: Iterable[str | None]) -> str:
    return ", ".join(sorted(set(filter(None, values)))) or "none"


def _sources(entries: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(sorted({entry.source for entry in entries}))


def _subject(key: _Key, lives: Lives) -> str:
    group, wanted = key
    return str(wanted) if isinstance(wanted, Selector) else wanted.subject(_port(group, lives))


def _port(group: Group, lives: Lives) -> int | None:
    return lives[group].port if group in lives else None
