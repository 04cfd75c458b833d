"""What the impact analysis means for later phases. Without a current one, nothing is skipped."""

from phasegate import codec
from phasegate.controller.decide.draft import Draft
from phasegate.controller.questions import ChangedFiles, Unreadable
from phasegate.controller.record import Analysis, Attempt, Run
from phasegate.pipeline import globs
from phasegate.pipeline.plan import Phase
from phasegate.protocol import Result


def current(run: Run) -> Analysis | None:
    impact = run.impact
    return impact if impact and not impact.error and impact.params == run.params_digest else None


def record(draft: Draft, attempt: Attempt, result: Result) -> None:
    if result["status"] == "succeeded" and (found := result.get("impact")):
        draft.change_run(impact=codec.load(Analysis, {**found, "task": attempt.task, "params": attempt.params}))
        return
    error = result.get("error", "the builder reported no analysis")
    draft.warn(f"the impact analysis failed, so no phase is skipped for it and approval is required: {error}")
    draft.change_run(impact=Analysis(attempt.task, attempt.params, error))


def before_dispatch(draft: Draft, phase: Phase) -> None:
    """A phase at or before the analysis may change what was analysed."""
    phases = draft.plan["phases"]
    if draft.run.impact and any(later["impact"] for later in phases[phases.index(phase) :]):
        forget(draft)
        if not phase["impact"]:
            draft.note(f"{phase['name']} runs after the impact analysis was made, so that analysis no longer counts.")


def forget(draft: Draft) -> None:
    draft.change_run(impact=None)
    forget_skips(draft)


def forget_skips(draft: Draft) -> None:
    draft.change_run(phases={name: r for name, r in draft.run.phases.items() if r.skipped_for != "unchanged"})


async def is_untouched(draft: Draft, phase: Phase) -> bool:
    """Whether the phase's `when.changed` is known to match no changed file."""
    analysis, lists = current(draft.run), [one for one in (phase["changed"], phase.get("groupChanged")) if one]
    if not lists or not analysis or phase["name"] in draft.run.execution.forced:
        return False
    changed = await ChangedFiles(analysis.prefix)
    if isinstance(changed, Unreadable):
        draft.warn(f"The list of changed files can't be read, so {phase['name']} runs: {changed.error}")
        return False
    return not all(any(globs.selects_change(patterns, path) for path in changed) for patterns in lists)
