"""The pipeline's `timeoutSeconds`. No command or wait is given more than the time that is left, except `finally`."""

import math

from phasegate.controller.endings import Ending
from phasegate.controller.record import Run
from phasegate.pipeline.plan import Plan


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
