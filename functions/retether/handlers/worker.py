"""The worker: EventBridge's events and retether's own checks, through SQS."""

from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from retether.aws.session import ELB_READS_PER_SECOND
from retether.core.findings import Outcome
from retether.core.memory import Topic
from retether.core.messages import parse_message
from retether.errors import AwsError
from retether.handlers import runtime
from retether.handlers.telemetry import Metric, logger
from retether.service.worker import Batch, Worker

CONCURRENT_WORKERS = 2


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    stack = runtime.current().installation(ELB_READS_PER_SECOND / CONCURRENT_WORKERS)
    messages, malformed = {}, {}
    for record in event["Records"]:
        try:
            if message := parse_message(record["body"]):
                messages[record["messageId"]] = message
        except (ValueError, RecursionError) as error:
            malformed[record["messageId"]] = error
    batch = Worker(stack).handle(messages) if messages else Batch()
    _report(batch)

    def settle(record: SQSRecord) -> None:
        error = malformed.get(record.message_id) or batch.failures.get(record.message_id)
        if error:
            logger.error("message failed", message_id=record.message_id, exc_info=error)
            # A malformed message cannot get better, so it goes straight round to the dead letters.
            attempt = int(record.attributes.approximate_receive_count)
            with suppress(AwsError):
                stack.queue.redeliver(
                    record.receipt_handle, 0 if record.message_id in malformed else 2**attempt
                )
            raise error

    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    return process_partial_response(event, settle, processor, context)


def _report(batch: Batch) -> None:
    values: Counter[Metric] = Counter()
    for result in batch.results:
        if findings := result.findings():
            logger.info(
                "group checked", findings=msgspec.to_builtins(findings[:20]), total=len(findings)
            )
        if result.written:
            outcomes = Counter(finding.outcome for finding in findings)
            values[Metric.REPAIRS] += outcomes[Outcome.RESTORED]
            values[Metric.FAILED_REPAIRS] += outcomes[Outcome.FAILED]
    for heartbeat in batch.heartbeats:
        values[Metric.HEARTBEATS] += 1
        values[Metric.MISSING_EVENTS] += heartbeat.trail_is_logging is False
    for alert in batch.alerts:
        logger.info("alert sent", title=alert.title, incident=alert.thread)
        if Topic.NO_EVENTS in alert.topics:
            values[Metric.MISSING_EVENTS] += 1
    runtime.current().emit(values)
