"""Parses and validates a manifest."""

import re
from collections.abc import Callable

from msgspec.inspect import type_info

from retether.core.model.desired import BrokenManifest, Entry
from retether.manifest.convert import converter
from retether.manifest.nodes import MAX_BYTES, Node, read_tree
from retether.manifest.problems import ManifestError, Problems
from retether.manifest.schema import VERSION, Manifest

__all__ = ["MAX_BYTES", "ManifestError", "load", "parse"]

_convert = converter(type_info(Manifest))


def parse(data: bytes, source: str) -> Manifest:
    """The manifest in some YAML or JSON. A ManifestError lists all that is wrong with it."""
    problems = Problems(source)
    return _manifest(read_tree(data, problems), problems)


def load(
    data: bytes,
    source: str,
    *,
    changed_at: float = 0.0,
    revision: str = "",
    account: Callable[[], str],
    region: str,
) -> list[Entry] | BrokenManifest:
    """A file's entries, or its problems if it is invalid or meant for another account or Region.

    `account` may cost a call to AWS, so it is called only if the file names an account.
    """
    problems = Problems(source)
    try:
        root = read_tree(data, problems)
        manifest = _manifest(root, problems)
        place: dict[str, Callable[[], str]] = {"region": lambda: region, "account": account}
        for key, actual in place.items():
            if (named := getattr(manifest, key)) and named != (here := actual()):
                problems.stop(
                    root.find(key),
                    f"this manifest is for {key} {named}, not {here}. "
                    f"Use it there, or correct its {key}.",
                )
    except ManifestError as error:
        return BrokenManifest(source, error.problems, revision)
    return manifest.entries(source, changed_at)


def _manifest(root: Node, problems: Problems) -> Manifest:
    _refuse_other_formats(root, problems)
    manifest: Manifest = _convert(root, "the manifest", problems)
    if problems.count:
        raise problems.error()
    return manifest


def _refuse_other_formats(root: Node, problems: Problems) -> None:
    """Stop with one message if this is another kind of file, and not with one for each key."""
    if not isinstance(root.value, dict):
        problems.stop(root, "this is not a manifest. Start it with version: 1 and mode: observe.")
    if "terraform_version" in root.value:
        problems.stop(root, "this is a Terraform state or plan. Convert it with retether import.")
    version = root.find("version")
    text = version.value
    if isinstance(text, str) and re.fullmatch("[0-9]{1,9}", text) and int(text) > VERSION:
        problems.stop(
            version,
            f"this is version {text}, and this release reads version {VERSION}. "
            "To use the file, upgrade retether.",
        )
