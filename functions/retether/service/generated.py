"""One Terraform state's manifest in the bucket, and the repairs that an apply makes pointless."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from retether.aws import asgs
from retether.aws.bucket import ManifestBucket
from retether.aws.session import Aws
from retether.core.desired import Desired, Entry
from retether.core.incidents import CLOCK_SKEW_SECONDS
from retether.core.links import Group, Link
from retether.core.memory import Repair
from retether.errors import ConflictError
from retether.manifest.parse import parse
from retether.manifest.schema import Manifest
from retether.manifest.write import dump
from retether.service.store import UPDATE_ATTEMPTS, Store
from retether.service.undo import repairs_since, take_back
from retether.terraform.ties import Key, links_of
from retether.terraform.upkeep import HEADING

Edit = Callable[[Manifest | None], Manifest | None]
"""From the manifest as it is now to what it should be, or to None to leave it."""


def rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    """Make an edit, again if someone else writes first. Returns what the edit last gave."""
    for _ in range(UPDATE_ATTEMPTS - 1):
        with suppress(ConflictError):
            return _rewrite(bucket, file, edit)
    return _rewrite(bucket, file, edit)


def _rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    fetched = bucket.get(file)
    current = parse(fetched.data, file) if fetched else None
    edited = edit(current)
    if edited is not None and edited != current:
        data = dump(edited, comments=[HEADING]).encode()
        parse(data, file)  # A file that the stack cannot read, say for its size, protects nothing.
        bucket.put(file, data, replacing=fetched.etag if fetched else None)
    return edited


def take_back_dropped(
    aws: Aws, store: Store, desired: Desired, dropped: Iterable[Key], since: float
) -> dict[Group, list[Repair]]:
    """Undo repairs, made since an apply began, of links that it dropped and no manifest wants."""
    by_group: dict[Group, list[Link]] = {}
    for group, link in dropped:
        by_group.setdefault(group, []).append(link)
    taken = {}
    for group, repairs in repairs_since(store, since - CLOCK_SKEW_SECONDS).items():
        entries, links = desired.groups.get(group, ()), by_group.get(group, [])
        named = {link for entry in entries for _, link in links_of(entry, {})}
        leaving = {link.id for link in links if link.is_attachment and not _selected(entries, link)}
        # When AWS refuses an attach during an outage, the worker registers the ASG's members.
        members = {i for asg in asgs.describe_asgs(aws, leaving).values() for i in asg.instances}
        targets = {link for link in links if not link.is_attachment}
        unwanted = [
            repair
            for repair in repairs
            if (repair.link.id in leaving or repair.link.id in members or _among(repair, targets))
            and not _among(repair, named)
        ]
        if unwanted and (removed := take_back(aws, group, unwanted)):
            taken[group] = removed
    return taken


def _selected(entries: Iterable[Entry], link: Link) -> bool:
    """Tags are not read, so a selector that needs them gets the benefit of the doubt."""
    return any(s.matches_name(link.id) for entry in entries for s in entry.selectors)


def _among(repair: Repair, links: set[Link]) -> bool:
    """A repair leaves out its group's own port, and only its subject spells it."""
    port = repair.subject.removeprefix(f"{repair.link.id}:")
    return repair.link in links or (port.isdigit() and Link(repair.link.id, int(port)) in links)
