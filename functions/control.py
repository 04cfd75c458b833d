"""Keeps a run's record, and tells the state machine where to go next."""

from typing import Any

from phasegate.controller.calls import answer_call
from phasegate.controller.replies import Reply
from phasegate.controller.runner import Runner
from phasegate.controller.services import Services

from .observability import BUNDLE, emit, logger

runner = Runner(Services.from_environment(BUNDLE / "plans", emit))


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], _context: Any) -> Reply:
    if "plan" in event:
        logger.append_keys(execution=event["execution"]["Id"])
    else:
        logger.append_keys(execution=event["execution"], runId=event["state"]["runId"])
    reply = answer_call(runner, event)
    logger.info(f"next: {reply['next']}", runId=reply.get("runId"))
    return reply
