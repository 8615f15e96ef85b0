"""Manifests and large reports in S3."""

from msgspec import Struct

from retether.aws.session import Aws
from retether.errors import AwsError, ConflictError
from retether.manifest.parse import MAX_BYTES
from retether.manifest.schema import SUFFIXES

PREFIX = "manifests/"


class Listed(Struct, frozen=True):
    name: str
    etag: str
    changed_at: float
    size: int


class Fetched(Struct, frozen=True):
    data: bytes
    etag: str
    changed_at: float


class ManifestBucket:
    """The manifests under one prefix, each named by the rest of its key."""

    def __init__(self, aws: Aws, bucket: str, prefix: str = PREFIX) -> None:
        self._aws = aws
        self._bucket = bucket
        self._prefix = prefix

    def list(self, starting_with: str = "") -> list[Listed]:
        prefix = self._prefix + starting_with
        found = self._aws.items(
            "s3", "list_objects_v2", "Contents", Bucket=self._bucket, Prefix=prefix
        )
        return [
            Listed(
                item["Key"].removeprefix(self._prefix),
                item["ETag"],
                item["LastModified"].timestamp(),
                item["Size"],
            )
            for item in found
            if item["Key"].lower().endswith(SUFFIXES)
        ]

    def get(self, name: str, size: int = 0) -> Fetched | None:
        """Given a size past the limit, fetches only enough for the parser to refuse it."""
        part = {"Range": f"bytes=0-{MAX_BYTES}"} if size > MAX_BYTES else {}
        try:
            answer = self._aws.call("s3", "get_object", **self._at(name), **part)
        except AwsError as error:
            if error.code == "NoSuchKey":
                return None
            raise
        return Fetched(answer["Body"], answer["ETag"], answer["LastModified"].timestamp())

    def put(self, name: str, data: bytes, *, replacing: str | None) -> None:
        """Write only if the object still has the ETag `replacing`, or for None, is absent."""
        condition = {"IfMatch": replacing} if replacing else {"IfNoneMatch": "*"}
        self._conditionally("put_object", name, Body=data, **condition)

    def delete(self, name: str, *, etag: str) -> None:
        self._conditionally("delete_object", name, IfMatch=etag)

    def _conditionally(self, operation: str, name: str, **parameters: object) -> None:
        try:
            self._aws.call("s3", operation, **self._at(name), **parameters)
        except AwsError as error:
            if error.code in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                message = f"Someone else changed {name} meanwhile. Run the command again."
                raise ConflictError(message) from error
            raise

    def _at(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}


def put_report(aws: Aws, bucket: str, name: str, data: bytes) -> str:
    key = f"reports/{name}.json"
    aws.call("s3", "put_object", Bucket=bucket, Key=key, Body=data, ContentType="application/json")
    return f"s3://{bucket}/{key}"
