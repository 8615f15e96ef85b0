"""Checks many groups at once, for a person: the audit, and the repairs that they ask for."""

from collections.abc import Callable, Collection
from itertools import count

from msgspec import Struct

from retether.aws.session import Aws
from retether.core.assess import shows_a_problem
from retether.core.model.desired import Desired
from retether.core.model.findings import Finding
from retether.core.model.links import Group
from retether.core.model.live import Live
from retether.core.model.reasons import Reason
from retether.core.model.reports import Report
from retether.core.records.group import GroupRecord
from retether.core.situation import Purpose
from retether.errors import AwsError, RetetherError, SetupError
from retether.service.bulk_reading import BulkReader
from retether.service.check import Checker, CheckResult, unreadable
from retether.service.manifests import Manifests
from retether.service.store import Store

Progress = Callable[[int, int], None]

MOST_RECORDS_READ_SINGLY = 10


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
    records: list[GroupRecord] | None = None
    """Every group's record, if the audit read them all."""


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
    few = wanted if names and len(wanted) <= MOST_RECORDS_READ_SINGLY else None
    bulk, records = aws.threads.together(
        lambda: BulkReader(aws, wanted, every_kind=not names),
        lambda: _read_records(aws, store, few),
    )
    # A bulk read misses an ASG that is Removing while its members are still registered. The
    # worker has seen that, so its groups with findings are always checked in full.
    troubled = {record.group for record in records or () if record.findings}
    checker = Checker(aws, manifests, store, bulk.reader, purpose, published=published)
    done = count(1)

    def check(group: Group) -> GroupReport:
        try:
            live = bulk.read(group)
        except AwsError as error:
            return GroupReport(group, [unreadable(group.name, error)], None)
        finally:
            progress(next(done), len(wanted))
        if group not in troubled and not shows_a_problem(group, wanted[group], live):
            return GroupReport(group, [], live)
        try:
            result = checker.check(group, wanted[group], hints=list(live.asgs))
        except SetupError:
            raise
        except RetetherError as error:
            detail = f"It has a gap, but its holds or manifests could not be read. {error}"
            return GroupReport(
                group, [Finding.unknown(group.name, Reason.HOLDS_UNREADABLE, detail)], live
            )
        return _group_report(result)

    groups = aws.threads.each(check, sorted(wanted))
    unprotected = None if names else _unprotected(bulk, desired)
    findings = [
        *map(Finding.broken, desired.broken),
        *map(_not_listed, sorted(set(names) - {group.name for group in wanted})),
        *(finding for group in groups for finding in group.findings),
    ]
    outages = sum(group.live.is_outage() for group in groups if group.live)
    report = Report.of(
        findings, len(groups), None if unprotected is None else len(unprotected), outages
    )
    every_record = records if few is None else None
    return Audit(report, groups, unprotected or [], read_manifests=True, records=every_record)


def _read_records(
    aws: Aws, store: Store, only: Collection[Group] | None
) -> list[GroupRecord] | None:
    """None if they cannot be read. A group that then proves to have a gap reports that."""
    try:
        if only is None:
            return [stored.value for stored in store.group_records().values()]
        return [stored.value for stored in aws.threads.each(store.group_record, only)]
    except AwsError:
        return None


def _group_report(result: CheckResult) -> GroupReport:
    live = result.assessment.live if result.assessment else None
    return GroupReport(result.group, result.findings(), live, bool(result.written))


def _unprotected(bulk: BulkReader, desired: Desired) -> list[Group] | None:
    try:
        return sorted(group for group in bulk.in_use() if group not in desired.groups)
    except AwsError:
        return None


def _not_listed(name: str) -> Finding:
    detail = "No manifest lists a group of this name. Check the spelling, or add it to one."
    return Finding.unknown(name, Reason.NOT_LISTED, detail)
