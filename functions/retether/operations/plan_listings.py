"""Gathers the manifests that a Terraform plan is checked against."""

from collections.abc import Callable, Iterable, Sequence

from retether.core.model.desired import BrokenManifest, Entry
from retether.errors import RetetherError
from retether.manifest.parse import parse
from retether.operations.connection import Connection
from retether.operations.manifest_sources import ReadLocal, is_in_s3, manifests_at
from retether.operations.publish.names import file_meant, path_meant
from retether.terraform.check.listings import Listings
from retether.terraform.read.plan import Plan
from retether.terraform.read.ties import Place


def gather_listings(
    plan: Plan,
    connection: Connection,
    paths: Sequence[str],
    name: str | None,
    read_local: ReadLocal,
    warn: Callable[[str], None],
) -> Listings:
    """`name` is the state's own manifest. With a name and no paths, the published ones are used."""
    remote = [path for path in paths if is_in_s3(path)]
    entries: list[Entry] = []
    places: dict[str, Place] = {}
    for path in paths:
        for source, data in () if path in remote else read_local(path):
            manifest = parse(data, source)
            entries += manifest.entries(source)
            places[source] = Place(manifest.account, manifest.region)
    home = Place()
    own_files = {path_meant(name, places)} if name else set()
    if remote or (name and not paths):
        desired = manifests_at(connection, remote, read_local)()
        if name:
            files = {each.source for each in desired.entries()} | {b.source for b in desired.broken}
            # A published manifest must be named in full: `web` does not mean `team/web.yaml`.
            # Among the paths that a person gave, the end of a path is enough.
            own_files.add((path_meant if remote else file_meant)(name, files))
        for broken in desired.broken:
            # A broken manifest that another team published must not stop this pipeline.
            if remote or broken.source in own_files:
                raise RetetherError("\n".join(broken.problems))
        warn_of_broken(desired.broken, warn)
        entries += desired.entries()
        home = Place(connection.account(), connection.aws.region)
    own = [entry for entry in entries if entry.source in own_files]
    if name and not own:
        warn(f"No manifest named {name} lists anything yet.")
    others = [entry for entry in entries if entry.source not in own_files]
    return Listings(others, own if name else None, home, plan.estate.ports(home), places)


def warn_of_broken(broken: Iterable[BrokenManifest], warn: Callable[[str], None]) -> None:
    for manifest in broken:
        warn(f"{manifest.source} is broken, so what it wants is not counted.")
