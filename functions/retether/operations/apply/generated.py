"""Rewrites one Terraform state's manifest in the bucket."""

from collections.abc import Callable

from retether.aws.bucket import ManifestBucket
from retether.manifest.parse import parse
from retether.manifest.schema import Manifest
from retether.manifest.write import dump
from retether.service.conflicts import despite_conflicts
from retether.terraform.sync.upkeep import HEADING

Edit = Callable[[Manifest | None], Manifest | None]
"""From the manifest as it is now to what it should be, or to None to leave it."""


def rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    """Make an edit, again if someone else writes first. Returns what the edit last gave."""
    return despite_conflicts(lambda: _rewrite(bucket, file, edit))


def _rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    fetched = bucket.get(file)
    current = parse(fetched.data, file) if fetched else None
    edited = edit(current)
    if edited is not None and edited != current:
        data = dump(edited, comments=[HEADING]).encode()
        parse(data, file)  # A file that the stack cannot read, say for its size, protects nothing.
        bucket.put(file, data, replacing=fetched.etag if fetched else None)
    return edited
