"""The ways in which an execution ends."""

from dataclasses import dataclass
from typing import Literal

from phasegate.codec import Tagged
from phasegate.controller import metrics

Status = Literal["succeeded", "failed", "refused", "stopped", "lost", "cancelled", "broken"]
"""In the record, and as PHASEGATE_OUTCOME."""


@dataclass(frozen=True)
class Ending(Tagged):
    status: Status
    error: str | None = None
    """For people. Programs go by `status` and `reason`."""
    reason: str | None = None
    phase: str | None = None


def superseded(by: str | None) -> Ending:
    return Ending("cancelled", f"The run was superseded by {by or 'a newer one'}.", "superseded")


@dataclass(frozen=True)
class Outcome:
    """What a status means outside the controller."""

    state: str
    error: str | None
    exit_code: int
    event: str
    metric: str | None


OUTCOMES: dict[str, Outcome] = {
    "succeeded": Outcome("Succeed", None, 0, "Run Succeeded", metrics.RUNS_SUCCEEDED),
    "failed": Outcome("PhaseFailed", "PhaseGate.PhaseFailed", 1, "Run Failed", metrics.RUNS_FAILED),
    "refused": Outcome("InvalidInput", "PhaseGate.InvalidInput", 2, "Run Refused", metrics.RUNS_REFUSED),
    "stopped": Outcome("GracefulStop", "PhaseGate.Stopped", 75, "Run Stopped", metrics.RUNS_STOPPED),
    "lost": Outcome("BuilderLost", "PhaseGate.BuilderLost", 75, "Run Stopped", None),
    "cancelled": Outcome("GracefulStop", "PhaseGate.Stopped", 130, "Run Cancelled", metrics.RUNS_CANCELLED),
    "broken": Outcome("Broken", "PhaseGate.ControllerFailed", 70, "Run Failed", metrics.RUNS_FAILED),
}
