"""Rewrites one Terraform state's manifest in the bucket."""

from collections.abc import Callable

from retether.aws.bucket import ManifestBucket
from retether.manifest.parse import parse
from retether.manifest.schema import Manifest
from retether.manifest.write import dump
from retether.service.conflicts import despite_conflicts
from retether.terraform.sync.upkeep import HEADING

Edit = Callable[[Manifest | None], Manifest | None]
"""Takes the current manifest, if any. Returns the new one, or None to leave the file alone."""


def rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    """Apply an edit, and repeat it if someone else writes first. Returns the edit's last result."""
    return despite_conflicts(lambda: _rewrite(bucket, file, edit))


def _rewrite(bucket: ManifestBucket, file: str, edit: Edit) -> Manifest | None:
    fetched = bucket.get(file)
    current = parse(fetched.data, file) if fetched else None
    edited = edit(current)
    if edited is not None and edited != current:
        data = dump(edited, comments=[HEADING]).encode()
        parse(data, file)  # Raises if the stack could not load it, for example if it is too big.
        bucket.put(file, data, replacing=fetched.etag if fetched else None)
    return edited
