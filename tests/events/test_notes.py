"""The messages on the queue that are not API calls."""

import json

import msgspec
import pytest

from retether.core.model.links import Group, GroupKind
from retether.events.messages import parse_message
from retether.events.notes import Check, Heartbeat, HistoryRequest, SweepRequest


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ({"retether": "check", "group": {"name": "web"}}, Check(Group("web"))),
        ({"retether": "survey", "changed_only": True}, SweepRequest(changed_only=True)),
        ({"retether": "history", "hops": 2}, HistoryRequest(hops=2)),
        ({"retether": "heartbeat", "trail_is_logging": False}, Heartbeat(False)),
        ({"retether": "heartbeat", "from_a_later_release": 1}, Heartbeat()),
    ],
)
def test_a_note_that_was_queued_before_an_upgrade_is_understood(body, note):
    assert parse_message(json.dumps(body)) == note


@pytest.mark.parametrize(
    "note",
    [Check(Group("web", GroupKind.CLASSIC), ("blue",), 1.5, 3), SweepRequest(True, Group("a"), 2)],
)
def test_a_note_survives_the_queue(note):
    assert parse_message(msgspec.json.encode(note).decode()) == note


def test_a_change_in_the_bucket_asks_for_a_look_at_the_changed_entries():
    body = json.dumps({"source": "aws.s3", "detail-type": "Object Created"})

    assert parse_message(body) == SweepRequest(changed_only=True)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("hello", "malformed"),
        ("[]", "Expected `object`"),
        ("{}", "neither an API call"),
        ('{"retether": "dance"}', "dance"),
        ('{"retether": "check"}', "group"),
    ],
)
def test_any_other_message_is_an_error(body, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_message(body)
