"""Which published file a name means."""

import re

from retether.aws.bucket import Listed, ManifestBucket
from retether.core.text import command, listing
from retether.errors import RetetherError
from retether.manifest.schema import SUFFIXES

_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*", re.ASCII)
LONGEST_NAME = 200


def published_as(bucket: ManifestBucket, name: str) -> Listed | None:
    """The file of exactly this name, or else the one that only adds a suffix to it."""
    # Listing by prefix keeps within a policy that lets a pipeline see only its own file.
    found = [item for item in bucket.list(name) if name in (item.name, _stem(item.name))]
    found = [item for item in found if item.name == name] or found
    if len(found) > 1:
        names = listing([item.name for item in found])
        raise RetetherError(f"{name} could mean any of {names}. Give the whole name.")
    return found[0] if found else None


def file_for(bucket: ManifestBucket, name: str) -> str:
    """The file to write: the published one that the name means, or else a new YAML one.

    It never makes a twin that differs only in its suffix, since the old one would go on applying.
    """
    if not _NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise RetetherError(
            f'"{name}" cannot name a manifest. Use up to {LONGEST_NAME} letters, digits and '
            ". _ - /, with no dot or slash at the start of a part, as in: --name prod/web"
        )
    if item := published_as(bucket, name):
        return item.name
    stem = _stem(name)
    if stem == name:
        return f"{name}.yaml"
    if twin := published_as(bucket, stem):
        raise RetetherError(
            f"{twin.name} is published, and would go on applying beside {name}. Replace it with "
            f"--name {stem}, or first run: {command('retether', 'unpublish', twin.name)}"
        )
    return name


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name
