"""Keeps a run's record, and tells the state machine where to go next."""

from typing import Any

from phasegate.controller.flow import proceed
from phasegate.controller.services import Services
from phasegate.controller.start import start

from .observability import BUNDLE, emit, logger

services = Services.from_environment(BUNDLE / "plans", emit)


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], _context: Any) -> dict[str, Any]:
    if "plan" in event:
        logger.append_keys(execution=event["execution"]["Id"])
        reply = start(services, event["plan"], event["execution"])
    else:
        logger.append_keys(execution=event["execution"], runId=event["state"]["runId"])
        reply = proceed(services, event["state"], event["execution"], event["redrives"])
    logger.info(f"next: {reply['next']}", runId=reply.get("runId"))
    return reply
