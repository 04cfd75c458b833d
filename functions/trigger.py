"""Starts a run for an event. An event that can't start one ends in the dead-letter queue."""

import json
import os
from typing import Any

from phasegate.controller.trigger import start_for_event

from .observability import BUNDLE, logger

pipelines = json.loads((BUNDLE / "triggers.json").read_bytes())


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], _context: Any) -> None:
    execution = start_for_event(event, pipelines, os.environ["MACHINE_PREFIX"])
    logger.info("started" if execution else "this event has already started a run", execution=execution)
