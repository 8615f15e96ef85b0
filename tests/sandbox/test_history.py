"""CloudTrail's LookupEvents."""

import json

import pytest

from retether.sandbox.actors import TERRAFORM
from tests.sandbox.support import api_events, refused


def named(*calls):
    return [{"AttributeKey": "EventName", "AttributeValue": call} for call in calls]


def look_up(box, **given):
    return box.client("cloudtrail").lookup_events(**given)


def records(answer):
    return [json.loads(event["CloudTrailEvent"]) for event in answer["Events"]]


def groups(box, **given):
    found = records(look_up(box, LookupAttributes=named("CreateTargetGroup"), **given))
    return [record["requestParameters"]["name"] for record in found]


def test_a_call_shows_after_the_delay_exactly_as_its_event_did(start):
    box, fleet = start(history_delay_seconds=200)
    fleet.target_group("web", by=TERRAFORM)
    box.run(199)
    assert groups(box) == []
    box.run(1)
    found = records(look_up(box, LookupAttributes=named("CreateTargetGroup")))
    assert found == [each for each in api_events(box) if each["eventName"] == "CreateTargetGroup"]


def test_a_later_call_can_show_before_an_earlier_one(box, fleet):
    box.events.calls.delay_seconds = 900
    fleet.target_group("slow")
    box.events.calls.delay_seconds = 0
    fleet.target_group("fast")
    assert groups(box) == ["fast"]
    box.run(900)
    assert groups(box) == ["fast", "slow"]


@pytest.mark.parametrize("trail", [True, False])
def test_it_needs_neither_a_trail_nor_the_event(start, trail):
    box, fleet = start(trail=trail, history_delay_seconds=0)
    box.events.drop = True
    fleet.target_group("web")
    assert groups(box) == ["web"]


def test_both_ends_of_the_stretch_count_and_other_regions_have_nothing(start):
    box, fleet = start(history_delay_seconds=0)
    began = box.clock.now()
    for name in "abcd":
        fleet.target_group(name)
        box.run(10)
    assert groups(box, StartTime=began + 10, EndTime=began + 20) == ["c", "b"]
    assert box.client("cloudtrail", region="eu-west-1").lookup_events()["Events"] == []


def test_pages_of_fifty_neither_skip_nor_repeat_when_a_call_comes_between(start):
    box, fleet = start(history_delay_seconds=0)
    fleet.target_group("web")
    (instance,) = fleet.instances(1)
    for _ in range(52):
        fleet.register("web", instance)
    made = [each["eventID"] for each in api_events(box) if each["eventName"] == "RegisterTargets"]

    first = look_up(box, LookupAttributes=named("RegisterTargets"))
    fleet.register("web", instance)
    last = look_up(box, LookupAttributes=named("RegisterTargets"), NextToken=first["NextToken"])

    assert (len(first["Events"]), "NextToken" in last) == (50, False)
    assert [each["EventId"] for each in first["Events"] + last["Events"]] == made[::-1]
    with refused("InvalidNextTokenException"):
        look_up(box, LookupAttributes=named("DeregisterTargets"), NextToken=first["NextToken"])


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"StartTime": 2000, "EndTime": 1000}, "InvalidTimeRangeException"),
        ({"MaxResults": 51}, "InvalidMaxResultsException"),
        ({"LookupAttributes": named("A", "B")}, "InvalidLookupAttributesException"),
    ],
)
def test_a_bad_request_is_refused(box, given, code):
    with refused(code):
        look_up(box, **given)


def test_the_whole_account_shares_two_calls_a_second(box):
    box.rate_limits = True
    for _ in range(2):
        look_up(box)
        box.client("cloudtrail", TERRAFORM).lookup_events()
        with refused("ThrottlingException"):
            look_up(box)
        box.run(1)
