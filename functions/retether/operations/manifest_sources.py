"""Loads the manifests that a person names by path: files, folders and s3:// addresses."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from retether.aws.bucket import ManifestBucket
from retether.core.model.desired import Desired
from retether.errors import RetetherError
from retether.manifest.schema import SUFFIXES
from retether.operations.connection import Connection
from retether.service.manifests import BucketManifests, Manifests, union

ReadLocal = Callable[[str], Iterable[tuple[str, bytes]]]
"""Gives the name and the content of each manifest at a local path."""


def is_in_s3(path: str) -> bool:
    return path.startswith("s3://")


def manifests_at(connection: Connection, paths: Sequence[str], read_local: ReadLocal) -> Manifests:
    """The manifests at these paths, or the published ones if there are no paths."""
    if not paths:
        return connection.published()
    sources = [
        _in_s3(connection, path) if is_in_s3(path) else _local(connection, read_local(path))
        for path in paths
    ]

    def together() -> Desired:
        parts = [source() for source in sources]
        broken = (manifest for part in parts for manifest in part.broken)
        desired = Desired.of((entry for part in parts for entry in part.entries()), broken)
        return replace(desired, has_files=any(part.has_files for part in parts))

    return sources[0] if len(sources) == 1 else together


def _local(connection: Connection, files: Iterable[tuple[str, bytes]]) -> Manifests:
    desired = union(connection.load(data, name) for name, data in files)
    return lambda: desired


def _in_s3(connection: Connection, address: str) -> Manifests:
    aws = connection.aws
    name, _, key = address.removeprefix("s3://").partition("/")
    if key.lower().endswith(SUFFIXES):
        bucket, only = ManifestBucket(aws, name, ""), key
    else:
        bucket, only = ManifestBucket(aws, name, key and key.rstrip("/") + "/"), None
    if not any(only in (None, item.name) for item in bucket.list(only or "")):
        raise RetetherError(f"There is no manifest at {address}. Check the address.")
    return BucketManifests(aws, bucket, connection.account, only=only)
