"""The sweep: runs on a schedule, and finds what events missed."""

from typing import Any

import msgspec
from aws_lambda_powertools.utilities.typing import LambdaContext

from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.handlers import runtime
from retether.handlers.telemetry import Metric, logger
from retether.service.sweep import sweep


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    stack = runtime.current().installation(ELB_READS_PER_SECOND / 2)
    remaining = context.get_remaining_time_in_millis() / 1000
    summary = sweep(stack, stack.aws.clock.now() + remaining)
    runtime.current().emit(
        {
            Metric.PROTECTED_GROUPS: summary.protected,
            Metric.GROUPS_WITH_GAPS: summary.groups_with_gaps,
            Metric.OPEN_OUTAGES: summary.open_outages,
            Metric.BROKEN_MANIFESTS: summary.broken_manifests,
        }
        | ({} if summary.skipped else {Metric.UNREADABLE_GROUPS: len(summary.unreadable)})
    )
    answer: dict[str, Any] = msgspec.to_builtins(summary) | {"unreadable": summary.unreadable[:20]}
    logger.info("sweep finished", **answer)
    return answer
