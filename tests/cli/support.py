"""What the tests of the commands share."""

from tests.support import OPERATOR


def published(box):
    """The content of each manifest in the bucket, by name."""
    s3, bucket = box.client("s3"), box.outputs["Bucket"]
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket=bucket).get("Contents", ())]
    return {
        key.removeprefix("manifests/"): s3.get_object(Bucket=bucket, Key=key)["Body"].read()
        for key in keys
    }


def operator_calls(box):
    return [call for call in box.calls if call.actor == OPERATOR]


def operator_writes(box):
    return [call.operation for call in operator_calls(box) if call.writes]
