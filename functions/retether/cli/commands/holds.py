"""`hold` and `release`."""

import re
from contextlib import suppress
from typing import Annotated

import typer
from msgspec.structs import replace

from retether.cli.connect import Connection
from retether.cli.options import Profile, Region, StackName
from retether.cli.output import note, say
from retether.core.commands import DEFAULT_STACK
from retether.core.evidence.holds import held_names, place, release_holds
from retether.core.model.desired import Desired
from retether.core.model.links import Group, GroupKind
from retether.core.records.group import GroupRecord
from retether.core.records.stack import Controls, Hold
from retether.core.text import listing, suggestion, timestamp
from retether.errors import AwsError, RetetherError
from retether.events.notes import Check, SweepRequest
from retether.operations.holds import names_in, spelt
from retether.service.reading import Reader

LONGEST_HOLD_SECONDS = 365 * 86400
LONGEST_REASON = 500
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

commands = typer.Typer()

GroupName = Annotated[
    str | None, typer.Argument(metavar="GROUP", help="A group's name.", show_default=False)
]
LinkName = Annotated[
    str | None, typer.Option("--link", metavar="ID", help="Only this ASG, id or id:port.")
]
Everything = Annotated[bool, typer.Option("--all", help="The stop switch, in place of a group.")]


@commands.command(epilog='Example: retether hold web --link i-0abc --for 2h --reason "disk swap"')
def hold(
    length: Annotated[str, typer.Option("--for", metavar="TIME", help="Such as 30m, 2h or 7d.")],
    reason: Annotated[str, typer.Option(help="Why, for whoever is on call next.")],
    group: GroupName = None,
    link: LinkName = None,
    everything: Everything = False,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """Tell retether to leave a group, one link or everything alone for a time."""
    _check_scope(group, link, everything)
    seconds = _seconds(length)
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise RetetherError(f"Give a --reason of 1 to {LONGEST_REASON} characters.")
    connection = Connection(profile, region, stack)
    store, now = connection.store, connection.aws.clock.now()
    placed = Hold(connection.aws.identity.arn, reason, now, now + seconds, spelt(link))
    if group is None:
        store.update(Controls(), lambda controls: replace(controls, stop=placed))
    else:
        desired = connection.published_if_readable()
        groups = _groups_named(group, connection, desired)
        if placed.link and desired.groups:
            _check_link(placed.link, groups, connection, desired)
        for each in groups:
            store.update(GroupRecord(each), lambda record: place(record, placed))
        if desired.groups and not any(each in desired.groups for each in groups):
            note(f"No manifest lists {group}, so retether would not have touched it.", "yellow")
    what = f"{link} in {group}" if link else group or "everything"
    say(f"Holding {what} until {timestamp(placed.until)}.")


@commands.command(epilog="Example: retether release web --link i-0abc")
def release(
    group: GroupName = None,
    link: LinkName = None,
    everything: Everything = False,
    profile: Profile = None,
    region: Region = None,
    stack: StackName = DEFAULT_STACK,
) -> None:
    """End holds, so that missing links are restored. --all ends only the stop switch."""
    _check_scope(group, link, everything)
    connection = Connection(profile, region, stack)
    store, name = connection.store, spelt(link)
    now = connection.aws.clock.now()
    stopped = store.stack_record(Controls).value.stop_at(now)
    if group is None:
        store.update(Controls(), lambda controls: replace(controls, stop=None))
        connection.prompt_worker(SweepRequest())
        say("The stop switch is off." if stopped else "The stop switch was not on.")
        return
    what, by = f"{link} in {group}" if link else group, connection.aws.identity.arn
    for each in _groups_named(group, connection, connection.published_if_readable()):
        before = store.group_record(each)
        after = store.update(before, lambda record: release_holds(record, name, by, now)).value
        connection.prompt_worker(Check(each))
        was_held, still_held = held_names(before.value, now), held_names(after, now)
        say(f"Nothing held {what}." if was_held == still_held else f"Released {what}.")
        if still_held:
            say(f"Still held: {listing(still_held)}.", "yellow")
    if stopped:
        say("The stop switch is still on: retether release --all", "yellow")


def _check_scope(group: str | None, link: str | None, everything: bool) -> None:
    if (group is None) != everything or (link is not None and not (link and group)):
        raise RetetherError("Name a group, with --link ID for one of its links, or give --all.")


def _seconds(text: str) -> int:
    spelt = text.lower().replace(" ", "")
    if re.fullmatch(r"([0-9]{1,9}[smhdw])+", spelt):
        seconds = sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(\w)", spelt))
        if 0 < seconds <= LONGEST_HOLD_SECONDS:
            return seconds
    raise RetetherError(f"--for {text} is not a time of up to a year. Write 30m, 2h, 1h30m or 7d.")


def _groups_named(name: str, connection: Connection, desired: Desired) -> list[Group]:
    """A misspelt name must fail, or it would give a false sense of safety."""
    candidates = [Group(name, kind) for kind in GroupKind]
    known = [
        g for g in candidates if g in desired.groups or connection.store.group_record(g).revision
    ]
    # A group may be held before its manifest is published.
    reader = Reader(connection.aws)
    with suppress(AwsError):
        known = known or [group for group in candidates if reader.read_targets(group).info]
    if not known:
        raise RetetherError(
            f"There is no group named {name}. {suggestion(name, {g.name for g in desired.groups})}"
        )
    return known


def _check_link(name: str, groups: list[Group], connection: Connection, desired: Desired) -> None:
    reader, known = Reader(connection.aws), set()
    for group in groups:
        entries, record = desired.groups.get(group, ()), connection.store.group_record(group).value
        try:
            live = reader.complete(reader.read_targets(group), entries, record)
        except AwsError:
            return  # A hold matters most when AWS is unwell, so it is taken unchecked.
        known |= names_in(entries, live)
    if name not in known:
        raise RetetherError(f"{groups[0].name} has no link {name}. {suggestion(name, known)}")
