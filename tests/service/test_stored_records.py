"""What a release has stored opens, whole, in every later one. The files are never rewritten."""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

from retether.aws.session import Aws
from retether.aws.table import Table
from retether.core.records.stack import Controls, Notices, Pulse, SweepState
from retether.sandbox.actors import BACKSTAGE, TERRAFORM
from retether.service.store import Store
from tests.support import entry, group_of_instances, protect, writes

FORMAT_1 = Path(__file__).with_name("stored") / "format-1.jsonl"
"""Written by the stack in the sandbox."""


def put(box, kind, name, body, version=1):
    item = {
        "kind": {"S": kind},
        "name": {"S": name},
        "format": {"N": str(version)},
        "revision": {"S": "0"},
        "body": {"B": gzip.compress(json.dumps(body).encode())},
    }
    box.client("dynamodb").put_item(TableName=box.outputs["Table"], Item=item)


@pytest.fixture
def rows(box):
    rows = [json.loads(line) for line in FORMAT_1.read_text().splitlines()]
    for row in rows:
        put(box, **row)
    return rows


def test_format_1_loses_nothing(box, rows):
    aws = Aws(box.session(BACKSTAGE), clock=box.clock)
    store = Store(Table(aws, box.outputs["Table"]), box.clock)

    opened = [
        *(stored.value for stored in store.group_records().values()),
        *(store.stack_record(kind).value for kind in (Controls, Notices, Pulse, SweepState)),
        *store.incidents(),
    ]

    saved_again = json.loads(msgspec.json.encode(opened))
    assert {row["kind"] for row in rows} == {"group", "incident", "stack"}
    assert [row["name"] for row in rows if row["body"] not in saved_again] == []


def test_format_1s_holds_still_hold(cli, rows):
    holds = cli("status", "--format", "json").json["holds"]

    assert [(hold["group"], hold["kind"]) for hold in holds] == [
        ("*", "operator"),
        ("api", "operator"),
        ("legacy", "deliberate"),
    ]


def test_a_later_format_is_neither_acted_on_nor_overwritten(box, fleet, cli):
    web = group_of_instances(fleet)
    protect(fleet, entry("web", targets=web))
    put(box, "group", "target_group/web", {}, version=2)

    fleet.deregister("web", *web, by=TERRAFORM)
    box.run(60)

    assert writes(box) == []
    assert "Upgrade retether" in cli("status").err
