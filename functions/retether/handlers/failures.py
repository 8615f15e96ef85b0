"""Hands a batch's failed messages back to the queue."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from retether.aws.queue import Queue
from retether.errors import AwsError
from retether.handlers.telemetry import logger

LONGEST_PAUSE_FOR_AN_EVENT = 10
"""In seconds. The event may report a pull, so it is retried before a wait can end in a repair."""
LONGEST_PAUSE = 60


def hand_back(
    event: dict[str, Any],
    context: LambdaContext,
    queue: Queue,
    malformed: Mapping[str, Exception],
    failed: Mapping[str, Exception],
) -> Mapping[str, Any]:
    """Failed messages return after a pause. Malformed ones return at once, to dead-letter soon."""

    def settle(record: SQSRecord) -> None:
        if error := malformed.get(record.message_id) or failed.get(record.message_id):
            logger.error("message failed", message_id=record.message_id, exc_info=error)
            pause = 0 if record.message_id in malformed else _pause(record)
            with suppress(AwsError):  # The visibility timeout brings it back anyway.
                queue.redeliver(record.receipt_handle, pause)
            raise error

    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    return process_partial_response(event, settle, processor, context)


def _pause(record: SQSRecord) -> int:
    is_event = "detail" in record.json_body
    doubling: int = 2 ** int(record.attributes.approximate_receive_count)
    return min(doubling, LONGEST_PAUSE_FOR_AN_EVENT if is_event else LONGEST_PAUSE)
