"""Limits of time. No command or wait is given more than is left of the pipeline's, except `finally`."""

import math

from phasegate.controller.endings import Ending
from phasegate.controller.record import Run
from phasegate.pipeline.plan import Plan

MAX_LOOKS = 200
"""However long its limit, a wait takes about this many looks, which keeps the execution's history short."""


def next_look(waited: float, limit: float) -> int:
    return max(1, round(min(limit - waited, waited / 2, max(15, limit / MAX_LOOKS))))


def capped(seconds: int, run: Run, plan: Plan, now: float) -> int:
    return max(1, math.ceil(min(seconds, _left(run, plan, now))))


def passed(run: Run, plan: Plan, now: float) -> Ending | None:
    """None while there is time left, and once no phase needs any."""
    if _left(run, plan, now) > 0 or (phase := run.next_phase()) is None:
        return None
    error = f"The run timed out: {phase} had not finished within the pipeline's {plan['timeoutSeconds']} s."
    return Ending("failed", error, phase=phase)


def _left(run: Run, plan: Plan, now: float) -> float:
    return run.execution.started_at + plan.get("timeoutSeconds", math.inf) - now
