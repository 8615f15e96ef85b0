"""Keeps a group's record small, by dropping what can no longer change a decision."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from retether.core.evidence.holds import Held
from retether.core.evidence.removals import Histories
from retether.core.model.gaps import Gap
from retether.core.model.links import Link
from retether.core.model.live import Live
from retether.core.records.group import GroupRecord
from retether.core.timing import (
    RECENT_SECONDS,
)


def forget_old(
    histories: Histories, holds: Collection[Held], live: Live, absent: Mapping[Link, Gap]
) -> GroupRecord:
    """Keeps recent calls, and older ones only for a link that they hold or that is still out."""
    record, now = histories.record, live.at
    standing = {(call.id, link) for link in absent for call in histories[link].standing()}
    needed = {*holds, *standing}
    calls = []
    for call in record.calls:
        if now - call.at < RECENT_SECONDS:
            calls.append(call)
        elif kept := tuple(link for link in call.links if (call.id, link) in needed):
            calls.append(replace(call, links=kept))
    mentioned = {link.key for call in calls for link in call.links} | {link.key for link in absent}
    links = {
        key: state
        for key, state in record.links.items()
        if key in mentioned or (state.write and now - state.write.at < RECENT_SECONDS)
    }
    return replace(
        record,
        calls=record.calls if tuple(calls) == record.calls else tuple(calls),
        links=links,
        holds=tuple(hold for hold in record.holds if hold.until > now),
    )
