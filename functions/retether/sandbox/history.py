"""CloudTrail's history of calls. It runs behind, and has every call whether or not a trail does."""

import json
from collections import deque
from datetime import UTC, datetime
from math import inf

from retether.sandbox.calls import ApiRequest, Json, refusal
from retether.sandbox.options import ACCOUNT, REGION

LARGEST_PAGE = 50
MOST_RECORDS = 200_000


class CallHistory:
    def __init__(self, delay_seconds: float) -> None:
        self.delay_seconds = delay_seconds
        """How long each call from now on takes to show."""
        self._records: deque[tuple[int, float, float, Json]] = deque(maxlen=MOST_RECORDS)

    def add(self, at: float, record: Json) -> None:
        number = self._records[-1][0] + 1 if self._records else 0
        self._records.append((number, int(at), at + self.delay_seconds, record))

    def look_up(self, call: ApiRequest) -> Json:
        given = call.parameters
        since, until = given.get("StartTime", 0), given.get("EndTime", inf)
        attributes, size = given.get("LookupAttributes", []), given.get("MaxResults", LARGEST_PAGE)
        if since > until:
            raise refusal("The start time is after the end time.", "InvalidTimeRangeException")
        if not 1 <= size <= LARGEST_PAGE:
            raise refusal("MaxResults must be between 1 and 50.", "InvalidMaxResultsException")
        if len(attributes) > 1 or any(each["AttributeKey"] != "EventName" for each in attributes):
            raise refusal(
                "The sandbox looks up by one EventName.", "InvalidLookupAttributesException"
            )
        query = json.dumps([since, until, attributes])
        earlier_query, before = json.loads(given.get("NextToken") or json.dumps([query, None]))
        if earlier_query != query:
            raise refusal("The token is for other parameters.", "InvalidNextTokenException")
        is_here = (call.actor.account, call.region) == (ACCOUNT, REGION)
        found = [
            (number, at, record)
            for number, at, shows_at, record in reversed(list(self._records) if is_here else [])
            if since <= at <= until
            and shows_at <= call.at
            and (before is None or number < before)
            and all(each["AttributeValue"] == record["eventName"] for each in attributes)
        ]
        events = [
            {
                "EventId": record["eventID"],
                "EventName": record["eventName"],
                "EventTime": datetime.fromtimestamp(at, UTC),
                "CloudTrailEvent": json.dumps(record),
            }
            for _, at, record in found[:size]
        ]
        token = json.dumps([query, found[size - 1][0]]) if len(found) > size else None
        return {"Events": events, "NextToken": token}
