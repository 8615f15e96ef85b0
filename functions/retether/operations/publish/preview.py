"""What publishing or withdrawing a manifest would change, and set off. It writes nothing."""

from collections.abc import Sequence

from msgspec import Struct

from retether.aws.session import Aws
from retether.core.model.desired import Desired, Entry
from retether.core.model.findings import Finding
from retether.errors import AwsError
from retether.operations.publish.changes import Changes, compare
from retether.service.audit import Progress, audit
from retether.service.manifests import Manifests
from retether.service.store import Store


class Preview(Struct, frozen=True):
    changes: Changes
    findings: list[Finding]
    """The gaps that the file's groups would have, and what retether would do about each."""
    warnings: list[str]


def preview(
    aws: Aws,
    published: Manifests,
    store: Store,
    name: str,
    old: Sequence[Entry],
    new: Sequence[Entry],
    *,
    read_only: bool,
    progress: Progress,
) -> Preview:
    """What cannot be read is reported, not raised: a pipeline may see nothing but its own file."""
    warnings = ["The stack is ReadOnly, so it only observes."] if read_only else []
    try:
        current = published()
    except AwsError as error:
        current = Desired({})
        warnings.append(f"The other manifests were not considered: {error}")
    warnings += [
        f"{other.source} is broken or cannot be read, so it was not considered."
        for other in current.broken
        if other.source != name
    ]
    # Groups that leave the file count too: its caution may have held back another file's repairs.
    touched = {entry.group for entry in (*old, *new)}
    others = [e for e in current.entries() if e.source != name and e.group in touched]
    future = Desired.of([*others, *new])
    if read_only:
        future = future.observing()
    if not future.groups:
        return Preview(compare(old, new, others, {}), [], warnings)
    names = {group.name for group in future.groups}
    # Judged as published, which decides the ASGs that count as successors. An audit saves nothing.
    found = audit(aws, lambda: future, store, names, published=True, progress=progress)
    lives = {report.group: report.live for report in found.groups if report.live}
    return Preview(compare(old, new, others, lives), found.report.worded().findings, warnings)
