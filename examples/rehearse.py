"""Empties a target group in the sandbox as Terraform would, and waits for the repair.

Usage: python examples/rehearse.py GROUP
"""

import os
import sys
import time

import boto3
from botocore.config import Config

if not os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://127.0.0.1:"):
    sys.exit("This causes an outage, so it runs only in the sandbox. Paste its export lines first.")
if len(sys.argv) != 2:
    sys.exit(__doc__)

elb = boto3.client(
    "elbv2",
    endpoint_url=os.environ["AWS_ENDPOINT_URL"],
    config=Config(user_agent="HashiCorp/1.0 Terraform/1.15.5"),
)
(group,) = elb.describe_target_groups(Names=sys.argv[1:])["TargetGroups"]


def registered():
    found = elb.describe_target_health(TargetGroupArn=group["TargetGroupArn"])
    return [
        each["Target"]
        for each in found["TargetHealthDescriptions"]
        if each["TargetHealth"]["State"] != "draining"
    ]


targets, began = registered(), time.monotonic()
elb.deregister_targets(TargetGroupArn=group["TargetGroupArn"], Targets=targets)
print(f"Deregistered {len(targets)} targets.")
while len(registered()) < len(targets):
    if time.monotonic() - began > 90:
        sys.exit("They did not come back. Does a published manifest enforce this group?")
    time.sleep(0.05)
print(f"They were back after {time.monotonic() - began:.1f} s.")
