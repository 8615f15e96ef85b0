"""Takes back the repairs of one group that have proved wrong. The worker invokes it."""

import msgspec
from aws_lambda_powertools.utilities.typing import LambdaContext

from retether.aws.pacing import ELB_READS_PER_SECOND
from retether.core.model.links import Group
from retether.handlers import runtime
from retether.handlers.telemetry import logger
from retether.service.taking_back import take_back_mistakes


@logger.inject_lambda_context(clear_state=True)
def handler(event: object, context: LambdaContext) -> list[dict[str, str]]:
    group = msgspec.convert(event, Group)
    stack = runtime.current().installation(ELB_READS_PER_SECOND / 2)
    taken = [{"link": m.link.subject(), "why": m.why} for m in take_back_mistakes(stack, group)]
    logger.info("took back", group=group.name, links=taken[:20], total=len(taken))
    return taken
