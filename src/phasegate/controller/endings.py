"""The ways in which a run ends, and its summary."""

import json
from dataclasses import dataclass
from typing import Any

from phasegate.controller import metrics
from phasegate.controller.record import Run

CAUSE_LIMIT = 32_768


@dataclass(frozen=True)
class Ending:
    status: str
    """In the record, and as PHASEGATE_OUTCOME."""
    state: str | None
    error: str | None
    exit_code: int
    event: str
    metric: str | None


SUCCEEDED = Ending("succeeded", "Succeed", None, 0, "Run Succeeded", metrics.RUNS_SUCCEEDED)
FAILED = Ending("failed", "PhaseFailed", "PhaseGate.PhaseFailed", 1, "Run Failed", metrics.RUNS_FAILED)
REFUSED = Ending("refused", "InvalidInput", "PhaseGate.InvalidInput", 2, "Run Refused", metrics.RUNS_REFUSED)
STOPPED = Ending("stopped", "GracefulStop", "PhaseGate.Stopped", 75, "Run Stopped", metrics.RUNS_STOPPED)
LOST = Ending("lost", "BuilderLost", "PhaseGate.BuilderLost", 75, "Run Stopped", None)
CANCELLED = Ending("cancelled", None, None, 130, "Run Cancelled", metrics.RUNS_CANCELLED)
BROKEN = Ending("broken", None, "PhaseGate.ControllerFailed", 70, "Run Failed", metrics.RUNS_FAILED)
ENDINGS = {ending.status: ending for ending in (SUCCEEDED, FAILED, REFUSED, STOPPED, LOST, CANCELLED, BROKEN)}


def summarise(run: Run, fields: dict[str, Any]) -> dict[str, Any]:
    """`fields` has the ending's `status`, and what goes with it."""
    activity = run.activity
    optional = {
        "health": activity.degraded or activity.health,
        "outputs": run.all_outputs(),
        "impact": run.impact and {k: v for k, v in run.impact.items() if k in ("available", "level", "score", "error")},
        "finally": activity.final,
        "notes": activity.notes,
        "warnings": activity.warnings,
    }
    summary = {
        "success": fields["status"] == SUCCEEDED.status,
        "runId": run.id,
        "instanceId": run.builder["id"] if run.builder else run.target.get("instanceId"),
        "results": {name: dict(run.phases[name]) for name in run.order if name in run.phases},
        **{key: value for key, value in fields.items() if value is not None},
        **{key: value for key, value in optional.items() if value},
    }
    return _fit(summary)


def refusal(run_id: str | None, instance_id: str | None, problems: list[tuple[str, str]]) -> dict[str, Any]:
    texts = [f"{name}: {problem}" for name, problem in problems]
    while len(json.dumps(texts)) > CAUSE_LIMIT // 3:
        texts.pop()
    if len(texts) < len(problems):
        texts.append(f"and {len(problems) - len(texts)} more problems")
    return {
        "success": False,
        "status": REFUSED.status,
        "runId": run_id,
        "instanceId": instance_id,
        "results": {},
        "error": " ".join(texts),
        "problems": texts,
    }


def reply(summary: dict[str, Any]) -> dict[str, Any]:
    """What sends the state machine to its last state."""
    ending = ENDINGS[summary["status"]]
    return {"next": ending.state} | ({"cause": _compact(summary)} if ending.error else {"summary": summary})


def _fit(summary: dict[str, Any]) -> dict[str, Any]:
    """With 100 long names and full outputs, details give way. The journal has them all."""
    if len(_compact(summary)) > CAUSE_LIMIT:
        summary["results"] = {
            n: {"success": r["success"], "status": r["status"]} for n, r in summary["results"].items()
        }
    for key in ("notes", "warnings", "outputs"):
        if len(_compact(summary)) > CAUSE_LIMIT:
            summary.pop(key, None)
    return summary


def _compact(summary: dict[str, Any]) -> str:
    return json.dumps(summary, separators=(",", ":"))
