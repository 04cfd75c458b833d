"""What the impact analysis means for later phases. Without a current one, nothing is skipped."""

from typing import Any

from phasegate.aws.clients import AWS_ERRORS
from phasegate.controller.record import Run
from phasegate.controller.step import Step
from phasegate.pipeline import globs
from phasegate.pipeline.plan import Phase, digest

NOT_CHANGED = "no changed file matches"


def current_analysis(step: Step) -> dict[str, Any] | None:
    impact = step.run.impact
    return impact if impact and impact["available"] and impact["params"] == digest(step.run.params) else None


def before_dispatch(step: Step, phase: Phase) -> None:
    """A phase at or before the analysis may change what was analysed."""
    phases, run = step.plan["phases"], step.run
    if run.impact and any(later["impact"] for later in phases[phases.index(phase) :]):
        run.impact = None
        forget_skips(run)
        if not phase["impact"]:
            step.note(f"{phase['name']} runs after the impact analysis was made, so that analysis no longer counts.")


def forget_skips(run: Run) -> None:
    run.phases = {name: r for name, r in run.phases.items() if not r.get("reason", "").startswith(NOT_CHANGED)}


def why_skipped(step: Step, phase: Phase) -> str | None:
    analysis = current_analysis(step)
    if not phase["changed"] or not analysis or phase["name"] in step.activity.forced:
        return None
    try:
        changed = step.services.read_json(analysis["prefix"] + "changed.json")
        if any(globs.matches(glob, path) for path in changed for glob in phase["changed"]):
            return None
    except (*AWS_ERRORS, ValueError, TypeError, AttributeError) as error:
        step.warn(f"The list of changed files can't be read, so {phase['name']} runs: {error}")
        return None
    return f"{NOT_CHANGED} {', '.join(phase['changed'])}"[:200]
