"""An event source mapping: feeds a queue's messages to a function."""

from collections.abc import Callable
from functools import partial
from math import ceil, inf
from typing import Any

from moto.sqs.models import sqs_backends

from retether.clock import Clock
from retether.sandbox.calls import Json
from retether.sandbox.functions import Function, Invocation
from retether.sandbox.gateway import Gateway
from retether.sandbox.options import ACCOUNT, REGION, BatchHops
from retether.sandbox.template import StackResource

MOST_HOPS = 16
"""Lambda stops a function that keeps invoking itself through a queue."""


class Poller:
    def __init__(
        self,
        resource: StackResource,
        function: Function,
        gateway: Gateway,
        clock: Clock,
        invocations: list[Invocation],
    ) -> None:
        given = resource.properties
        self.resource = resource
        self.function = function
        self.enabled: bool = given.get("Enabled", True)
        self._batch_size = int(given.get("BatchSize", 10))
        self._free = int(given.get("ScalingConfig", {}).get("MaximumConcurrency", 1000))
        self._partial = "ReportBatchItemFailures" in given.get("FunctionResponseTypes", ())
        self._gateway = gateway
        self._clock = clock
        self._invocations = invocations
        self._hops: dict[str, int] = {}

    @property
    def queue(self) -> Any:
        name = self.resource.properties["EventSourceArn"].rpartition(":")[2]
        return sqs_backends[ACCOUNT][REGION].queues.get(name)

    @property
    def next_due(self) -> float:
        return min(map(_due, self._reachable()), default=inf)

    def take(self) -> Callable[[], Invocation] | None:
        """Receive a batch, if one is due and may start. The result runs the function on it."""
        queue, now, batch = self.queue, self._clock.now(), []
        for message in [each for each in self._reachable() if _due(each) <= now]:
            most_receives = queue.redrive_policy and queue.redrive_policy["maxReceiveCount"]
            if most_receives and message.approximate_receive_count >= most_receives:
                queue._messages.remove(message)
                queue.pending_messages.discard(message)
                message.visible_at = 0
                queue.dead_letter_queue.add_message(message)
                continue
            message.mark_received(visibility_timeout=queue.visibility_timeout)
            queue.pending_messages.add(message)
            batch.append(_record(message, queue.queue_arn))
            if len(batch) == self._batch_size:
                break
        if not batch:
            return None
        self._free -= 1
        return partial(self._run, batch)

    def _reachable(self) -> list[Any]:
        queue = self.queue
        return queue._messages if queue and self.enabled and self._free else []

    def _run(self, batch: list[Json]) -> Invocation:
        event = {"Records": batch}
        hops = 1 + self._hops_of(batch)
        may_loop = self.function.resource.properties.get("RecursiveLoop") == "Allow"
        try:
            if hops > MOST_HOPS and not may_loop:
                error = RecursionError(f"Lambda stops a chain after {MOST_HOPS} invocations.")
                name = self.function.resource.logical_id
                stopped = Invocation(self._clock.now(), name, event, error=error, finished=True)
                self._invocations.append(stopped)
                return stopped
            invocation = self.function.invoke(event)
            with self._gateway.lock:
                self._hops |= dict.fromkeys(invocation.sent, hops)
                for record in self._handled(batch, invocation):
                    self._delete(record)
            return invocation
        finally:
            with self._gateway.lock:
                self._free += 1
            self._gateway.changed.set()

    def _hops_of(self, batch: list[Json]) -> int:
        counts = [self._hops.get(record["messageId"], 0) for record in batch]
        match self._gateway.options.batch_hops:
            case BatchHops.FEWEST:
                return min(counts)
            case BatchHops.FIRST:
                return counts[0]
        return max(counts)

    def _delete(self, record: Json) -> None:
        self._hops.pop(record["messageId"], None)
        queue = self.queue
        if queue and any(each.id == record["messageId"] for each in queue._messages):
            queue.delete_message(record["receiptHandle"])

    def _handled(self, batch: list[Json], invocation: Invocation) -> list[Json]:
        if invocation.error:
            return []
        if not self._partial or not isinstance(invocation.result, dict):
            return batch
        failures = invocation.result.get("batchItemFailures") or ()
        failed = {each.get("itemIdentifier") for each in failures}
        if failed - {record["messageId"] for record in batch}:
            return []  # Lambda takes an id that it does not know as the failure of all
        return [record for record in batch if record["messageId"] not in failed]


def _due(message: Any) -> float:
    return float(ceil(max(message.visible_at, message.delayed_until)) / 1000)


def _record(message: Any, queue_arn: str) -> Json:
    attributes = {
        name: {"stringValue": each.get("StringValue"), "dataType": each.get("DataType")}
        for name, each in message.message_attributes.items()
    }
    return {
        "messageId": message.id,
        "receiptHandle": message.receipt_handle,
        "body": message.body,
        "attributes": {
            "ApproximateReceiveCount": str(message.approximate_receive_count),
            "SentTimestamp": str(message.sent_timestamp),
            "SenderId": message.sender_id,
            "ApproximateFirstReceiveTimestamp": str(message.approximate_first_receive_timestamp),
        },
        "messageAttributes": attributes,
        "md5OfBody": message.body_md5,
        "eventSource": "aws:sqs",
        "eventSourceARN": queue_arn,
        "awsRegion": REGION,
    }
