"""Checks many groups at once, for a person: the audit, and the repairs that they ask for."""

from collections.abc import Callable, Collection
from itertools import count

from msgspec import Struct

from retether.aws.session import Aws
from retether.core.assess import shows_a_problem
from retether.core.desired import Desired
from retether.core.findings import Finding, Reason, Report
from retether.core.links import Group
from retether.core.live import Live
from retether.core.situation import Purpose
from retether.errors import AwsError, RetetherError, SetupError
from retether.service.manifests import Manifests
from retether.service.repair import Repairer, Result, unreadable
from retether.service.screening import Screen
from retether.service.store import Store

Progress = Callable[[int, int], None]


class GroupReport(Struct, frozen=True):
    group: Group
    findings: list[Finding]
    live: Live | None
    """None if it could not be read."""
    wrote: bool = False


class Audit(Struct, frozen=True):
    report: Report
    groups: list[GroupReport] = []
    unprotected: list[Group] = []
    read_manifests: bool = False


def audit(
    aws: Aws,
    manifests: Manifests,
    store: Store,
    names: Collection[str] = (),
    *,
    purpose: Purpose = Purpose.AUDIT,
    published: bool = True,
    progress: Progress = lambda done, total: None,
) -> Audit:
    """Every listed group, or those named. It writes only if the purpose is to repair."""
    try:
        desired = manifests()
    except AwsError as error:
        return Audit(Report.of([unreadable("", f"The manifests could not be read: {error}")]))
    wanted = {g: entries for g, entries in desired.groups.items() if not names or g.name in names}
    screen, troubled = aws.threads.together(
        lambda: Screen(aws, wanted, every_kind=not names), lambda: _known_to_have_gaps(store)
    )
    repairer = Repairer(aws, manifests, store, screen.reader, purpose, published=published)
    done = count(1)

    def check(group: Group) -> GroupReport:
        try:
            live = screen.look(group)
        except AwsError as error:
            return GroupReport(group, [unreadable(group.name, error)], None)
        finally:
            progress(next(done), len(wanted))
        if group not in troubled and not shows_a_problem(group, wanted[group], live):
            return GroupReport(group, [], live)
        try:
            result = repairer.repair(group, wanted[group], hints=list(live.asgs))
        except SetupError:
            raise
        except RetetherError as error:
            detail = f"It has a gap, but its holds or manifests could not be read. {error}"
            return GroupReport(
                group, [Finding.unknown(group.name, Reason.HOLDS_UNREADABLE, detail)], live
            )
        return _group_report(result)

    groups = aws.threads.each(check, sorted(wanted))
    unprotected = None if names else _unprotected(screen, desired)
    findings = [
        *map(Finding.broken, desired.broken),
        *map(_not_listed, sorted(set(names) - {group.name for group in wanted})),
        *(finding for group in groups for finding in group.findings),
    ]
    outages = sum(group.live.is_outage() for group in groups if group.live)
    report = Report.of(
        findings, len(groups), None if unprotected is None else len(unprotected), outages
    )
    return Audit(report, groups, unprotected or [], read_manifests=True)


def _known_to_have_gaps(store: Store) -> set[Group]:
    """The screen cannot see Removing while the members are still registered, but the worker has."""
    try:
        return {group for group, stored in store.memories().items() if stored.value.findings}
    except AwsError:
        return set()


def _group_report(result: Result) -> GroupReport:
    live = result.assessment.live if result.assessment else None
    return GroupReport(result.group, result.findings(), live, bool(result.written))


def _unprotected(screen: Screen, desired: Desired) -> list[Group] | None:
    try:
        return sorted(group for group in screen.in_use() if group not in desired.groups)
    except AwsError:
        return None


def _not_listed(name: str) -> Finding:
    detail = "No manifest lists a group of this name. Check the spelling, or add it to one."
    return Finding.unknown(name, Reason.NOT_LISTED, detail)
