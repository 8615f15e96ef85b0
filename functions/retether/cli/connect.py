"""From a command's options to AWS, the stack and the manifests. Each connects on first use."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from retether.aws.bucket import ManifestBucket
from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.aws.queue import Queue
from retether.aws.session import Aws
from retether.aws.stack import Stack, find_stack
from retether.aws.table import Table
from retether.cli.files import STDIN, manifest_files, read_input
from retether.cli.output import note
from retether.core.commands import DEFAULT_STACK, Destination
from retether.core.model.desired import Desired
from retether.errors import AwsError, RetetherError
from retether.events.notes import Check, SweepRequest
from retether.manifest.parse import MAX_BYTES, load
from retether.manifest.schema import SUFFIXES
from retether.operations.local_rows import LocalRows
from retether.service.manifests import BucketManifests, Loaded, Manifests, union
from retether.service.store import Store

PATIENCE_SECONDS = 120
"""How long a command goes on trying a call that Auto Scaling is too busy for."""


class Connection:
    def __init__(
        self,
        profile: str | None = None,
        region: str | None = None,
        stack: str = DEFAULT_STACK,
        api_rate: float = ELB_READS_PER_SECOND,
    ) -> None:
        self.profile = profile
        self.stack_name = stack
        self._region = region
        self._api_rate = api_rate

    @cached_property
    def aws(self) -> Aws:
        return Aws(
            profile=self.profile,
            region=self._region,
            read_rate=self._api_rate,
            patience_seconds=PATIENCE_SECONDS,
        )

    @cached_property
    def deployed(self) -> Stack | None:
        return find_stack(self.aws, self.stack_name)

    @property
    def stack(self) -> Stack:
        if self.deployed is None:
            raise RetetherError(
                f"There is no stack named {self.stack_name} in {self.aws.region}: deploy it with "
                "`retether deploy`, or choose another with --stack, --region or --profile."
            )
        return self.deployed

    @property
    def bucket(self) -> ManifestBucket:
        return ManifestBucket(self.aws, self.stack.output("Bucket"))

    @property
    def queue(self) -> Queue:
        return Queue(self.aws, self.stack.output("QueueUrl"))

    @property
    def store(self) -> Store:
        return Store(Table(self.aws, self.stack.output("Table")), self.aws.clock)

    def store_if_deployed(self) -> Store:
        """Where a stack exists its holds always apply, so not knowing is not the same as none."""
        try:
            return self.store if self.deployed else Store(LocalRows(), self.aws.clock)
        except AwsError as error:
            return Store(LocalRows(error), self.aws.clock)

    @property
    def destination(self) -> Destination:
        stack = None if self.stack_name == DEFAULT_STACK else self.stack_name
        return Destination(self.aws.region, self.profile, stack)

    def account(self) -> str:
        return self.aws.identity.account

    def load(self, data: bytes, source: str) -> Loaded:
        return load(data, source, account=self.account, region=self.aws.region)

    def prompt_worker(self, message: Check | SweepRequest) -> None:
        with suppress(AwsError):  # The next sweep would do the same.
            self.queue.send(message)

    def manifests(self, paths: Sequence[str] | None = None) -> Manifests:
        """Those at the given paths, or else the published ones."""
        if not paths:
            return BucketManifests(
                self.aws, self.bucket, self.account, read_only=self.stack.read_only
            )
        sources = [self._in_s3(p) if p.startswith("s3://") else self._on_disk(p) for p in paths]

        def together() -> Desired:
            parts = [source() for source in sources]
            broken = (manifest for part in parts for manifest in part.broken)
            return Desired.of((entry for part in parts for entry in part.entries()), broken)

        return sources[0] if len(sources) == 1 else together

    def published_if_readable(self) -> Desired:
        """For the commands that must still work on a night when S3 does not."""
        try:
            return self.manifests()()
        except AwsError as error:
            note(f"The manifests could not be read. {error}", "yellow")
            return Desired({})

    def _on_disk(self, path: str) -> Manifests:
        desired = union(map(self._load, manifest_files(path)))
        return lambda: desired

    def _load(self, file: Path) -> Loaded:
        name = "standard input" if str(file) == STDIN else str(file)
        return self.load(read_input(file, MAX_BYTES + 1), name)

    def _in_s3(self, address: str) -> Manifests:
        name, _, key = address.removeprefix("s3://").partition("/")
        if key.lower().endswith(SUFFIXES):
            bucket, only = ManifestBucket(self.aws, name, ""), key
        else:
            bucket, only = ManifestBucket(self.aws, name, key and key.rstrip("/") + "/"), None
        if not any(only in (None, item.name) for item in bucket.list(only or "")):
            raise RetetherError(f"There is no manifest at {address}. Check the address.")
        return BucketManifests(self.aws, bucket, self.account, only=only)
