"""Closes the records and frees the leases of executions that ended abruptly, and reports the queues."""

import os
from typing import Any

from phasegate.controller.services import Services
from phasegate.controller.sweep import report_queues, sweep

from .observability import BUNDLE, emit, logger

services = Services.from_environment(BUNDLE / "plans", emit)


@logger.inject_lambda_context(clear_state=True)
def handler(event: dict[str, Any], _context: Any) -> None:
    execution = (event.get("detail") or {}).get("executionArn")
    if execution is None:
        report_queues(services, os.environ.get("POOLS", "").split())
    sweep(services, execution)
