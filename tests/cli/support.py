"""What the tests of the commands share."""

from retether.sandbox.actors import TERRAFORM
from tests.support import OPERATOR, SETTLE, entry, group_of_instances, protect


def with_a_repair(fleet):
    """Two hosts in web.yaml. Terraform has removed the second, and the stack has restored it."""
    kept, restored = group_of_instances(fleet)
    protect(fleet, entry("web", targets=[kept, restored]), name="web.yaml")
    fleet.deregister("web", restored, by=TERRAFORM)
    fleet.box.run(SETTLE + 30)
    assert fleet.registered("web") == {kept, restored}
    return kept, restored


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
