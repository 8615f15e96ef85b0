"""The module in infra/terraform/stack, applied to an account that has no stack."""

import json
import shutil

import pytest

from retether.clock import SystemClock
from retether.sandbox.actors import TERRAFORM
from retether.sandbox.fleet import Fleet
from retether.sandbox.sandbox import Options, Sandbox
from tests.stack.support import ROOT
from tests.support import entry, group_of_instances, manifest
from tests.terraform.real.workspace import Workspace, eventually

pytestmark = pytest.mark.terraform

CONFIGURATION = """
module "retether" {
  source     = "./stack"
  package    = "${path.module}/release"
  parameters = { AlertEmail = "on-call@example.com", LogRetentionDays = 7 }
}

output "bucket" { value = module.retether.bucket }
"""


def test_it_installs_a_stack_that_repairs_and_then_upgrades_and_removes_it(tmp_path):
    options = Options(stack=False, healthy_after_seconds=0, sweep_seconds=0)
    with Sandbox(options, SystemClock()) as box:
        fleet, folder = Fleet(box), Workspace(tmp_path, box, box.serve())
        shutil.copytree(ROOT / "infra/terraform/stack", tmp_path / "stack")
        folder.write({"main.tf": CONFIGURATION})
        release = folder.retether("package", "release").stdout.strip().removeprefix("Release=")

        folder.tool("apply", "-auto-approve")

        folder.tool("plan", "-detailed-exitcode")
        assert json.loads(folder.tool("output", "-json", "bucket")) == box.outputs["Bucket"]
        assert box.stack.parameters["LogRetentionDays"] == "7"
        web = group_of_instances(fleet)
        wanted = manifest(entry("web", targets=web))
        assert folder.retether("publish", "-", "--name=web", "--yes", stdin=wanted).returncode == 0
        fleet.deregister("web", *web, by=TERRAFORM)
        eventually(lambda: fleet.registered("web"), set(web), seconds=30)
        assert "Terraform manages" in folder.retether("deploy", "--yes").stderr

        later, code = "0123456789abcdef", box.stack.parameters["CodeBucket"]
        for path in list((tmp_path / "release").iterdir()):
            content = path.read_bytes().replace(release.encode(), later.encode())
            path.with_stem(later).write_bytes(content)
            path.unlink()
        since = len(box.calls)
        folder.tool("apply", "-auto-approve")
        steps = ("CompleteMultipartUpload", "UpdateStack", "DeleteObject")
        made = [c.operation for c in box.calls[since:] if c.operation in steps]
        assert list(dict.fromkeys(made)) == list(steps)
        assert box.resources["Worker"].properties["Code"] == {
            "S3Bucket": code,
            "S3Key": f"{later}.zip",
        }

        kept = box.outputs["Bucket"]
        folder.tool("destroy", "-auto-approve")
        buckets = {each["Name"] for each in box.client("s3").list_buckets()["Buckets"]}
        assert (kept in buckets, code in buckets, box.functions) == (True, False, {})
        assert box.crashes == []
