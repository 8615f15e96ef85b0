import os
import signal
import socket
import subprocess
import sys
from queue import Queue

import boto3
import pytest

from retether.clock import SystemClock
from retether.errors import RetetherError
from retether.sandbox.actors import ANYONE, TERRAFORM
from retether.sandbox.isolation import isolated
from tests.sandbox.support import api_events, refused

PATIENCE = 60


def client(service, endpoint, key="any", **more):
    session = boto3.Session(key, "secret", region_name="us-east-1")
    return session.client(service, endpoint_url=endpoint, **more)


def test_the_access_key_says_who_is_calling(box):
    endpoint = box.serve()
    role = {"RoleArn": "arn:aws:iam::123456789012:role/deploy", "RoleSessionName": "nightly"}
    assumed = client("sts", endpoint).assume_role(**role)["Credentials"]["AccessKeyId"]
    for number, key in enumerate(["any", TERRAFORM.access_key, assumed]):
        client("elbv2", endpoint, key).create_target_group(Name=f"g{number}", TargetType="lambda")
    assert [each["userIdentity"]["arn"] for each in api_events(box)] == [
        ANYONE.arn,
        TERRAFORM.arn,
        "arn:aws:sts::123456789012:assumed-role/deploy/nightly",
    ]
    assert all(each["userAgent"].startswith("Boto3/") for each in api_events(box))


def test_s3_works_over_http_with_conditional_writes(box):
    s3, place = client("s3", box.serve()), {"Bucket": box.outputs["Bucket"], "Key": "manifests/é a"}
    s3.put_object(**place, Body=b"text", IfNoneMatch="*")
    with refused("PreconditionFailed"):
        s3.put_object(**place, Body=b"other", IfNoneMatch="*")
    assert s3.head_object(**place)["ContentLength"] == 4
    assert s3.get_object(**place)["Body"].read() == b"text"


def test_what_is_not_served_is_said_plainly(box):
    endpoint = box.serve()
    with refused("NotImplemented"):
        client("rds", endpoint).describe_db_instances()
    with refused("NotImplemented"):
        client("autoscaling", endpoint).describe_account_limits()


def test_a_port_in_use_gets_the_fix(box):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RetetherError) as caught:
        box.serve(taken.getsockname()[1])
    assert str(caught.value).endswith("(address already in use): choose another with --port.")


def test_in_real_time_nothing_needs_pumping(start):
    box, fleet = start(clock=SystemClock(), event_delay_seconds=0.01)
    batches = Queue()
    box.functions["Worker"].handler = lambda event, context: batches.put(event)
    fleet.target_group("web")
    assert "CreateTargetGroup" in batches.get(timeout=PATIENCE)["Records"][0]["body"]


def test_a_missing_extra_gets_the_fix(monkeypatch):
    monkeypatch.setattr("retether.sandbox.isolation.find_spec", lambda name: None)
    with pytest.raises(RetetherError, match=r"retether\[demo\]"), isolated():
        pass


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_the_command_serves_whatever_the_users_settings_and_stops_cleanly(tmp_path, stop):
    broken = tmp_path / "config"
    broken.write_text("[never closed")
    settings = {"AWS_PROFILE": "missing", "AWS_CONFIG_FILE": str(broken), "AWS_REGION": "eu-west-1"}
    with subprocess.Popen(
        [sys.executable, "-m", "retether", "sandbox", "--port", "0"],
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline().startswith("ready"), process.stderr.read()
            name, endpoint = process.stdout.readline().strip().split("=")
            assert name == "export AWS_ENDPOINT_URL"
            assert endpoint.startswith("http://127.0.0.1:")
            assert client("cloudformation", endpoint).describe_stacks(StackName="retether")[
                "Stacks"
            ]
            assert client("elbv2", endpoint).describe_target_groups()["TargetGroups"] == []
            process.send_signal(stop)
            assert process.wait(PATIENCE) == 0
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
