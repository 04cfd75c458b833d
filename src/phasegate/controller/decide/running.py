"""Starts `setup` or a phase, and acts on how it ended."""

from dataclasses import replace

from phasegate.controller import deadline
from phasegate.controller.decide import analysis, leaving, results, tasks
from phasegate.controller.decide.draft import Draft, Leave, Next, Proceed
from phasegate.controller.endings import Ending
from phasegate.controller.events import Failure
from phasegate.controller.questions import ResultOf
from phasegate.controller.record import Attempt
from phasegate.controller.states import Running, SettingUp, Stay
from phasegate.pipeline.plan import Phase
from phasegate.protocol import Result

URL_SECONDS = 3600
MOST_RESTORES = 4


async def start(draft: Draft, stay: Stay, phase: Phase) -> SettingUp | Running:
    if "setup" in draft.plan["hooks"] and not stay.set_up:
        stay, attempt = await tasks.assign_work(draft, stay, None)
        return SettingUp(stay, attempt.task)
    analysis.before_dispatch(draft, phase)
    run, name = draft.run, phase["name"]
    if name in run.redo:
        later = run.order[run.order.index(name) + 1 :]
        draft.change_run(
            phases={n: replace(r, outdated=True) if n in later and r.ran else r for n, r in run.phases.items()}
        )
    stay, attempt = await tasks.assign_work(draft, stay, phase)
    return Running(stay, attempt.task)


async def on_task_end(draft: Draft, state: SettingUp | Running, failure: Failure | None) -> Next:
    """Only the attempt's row counts. It may hold a result although the callback never came."""
    stay, attempt = state.stay, draft.run.unreported[state.task]
    result = await ResultOf(draft.run.id, attempt, revoke=failure is not None)
    if result is None:
        results.give_up_on(draft, attempt)
    elif results.record(draft, attempt, result):
        return Proceed(stay)
    if failure and failure.is_fault and (result is None or result["status"] == "aborted"):
        return Leave(stay, leaving.broken(draft, f"that runs {attempt.name}", failure))
    if result is None:
        if attempt.kind == "phase":
            results.mark_lost(draft, attempt)
        return Leave(stay, leaving.lost(draft, stay.builder, f"fell silent during {attempt.name}"))
    return _on_unfinished(draft, stay, attempt, result)


def after_failure(draft: Draft, attempt: Attempt, result: Result) -> Ending | None:
    """None if the phase has a retry left, which this uses up."""
    if result["status"] == "timed_out" and (ending := deadline.passed(draft.run, draft.plan, draft.now)):
        return ending
    failures = draft.run.execution.lines[draft.line].failures
    if attempt.kind == "phase" and failures < draft.phase(attempt.name)["retries"]:
        draft.change_line(failures=failures + 1)
        return None
    what = f"Phase {attempt.name}" if attempt.kind == "phase" else "Setup"
    return draft.ending("failed", f"{what} failed: {result.get('error', result['status'])}")


def _on_unfinished(draft: Draft, stay: Stay, attempt: Attempt, result: Result) -> Next:
    error = result.get("error", result["status"])
    match result["status"]:
        case "succeeded":
            return Proceed(replace(stay, set_up=True))
        case "unprepared":
            return Proceed(replace(stay, session=None, set_up=False))
        case "interrupted":
            return Leave(stay, leaving.drained(draft, stay.builder, result.get("reason", "builder_draining")))
        case "aborted":
            return Leave(stay, leaving.lost(draft, stay.builder, f"did not finish {attempt.name}: {error}"))
        case "restore_failed":
            if _deserves_fresh_urls(draft, attempt):
                return Proceed(replace(stay, session=None, set_up=False))
            again = f"Resume it where the work is, or start over with rerunFrom set to {draft.run.order[0]}."
            why = f"The workspace on {stay.builder.id} is not usable: {error}. {again}"
            if result.get("reason") == "artifacts":
                why = f"{attempt.name} can't start, as {error}. Resume with that phase in rerun."
            return Leave(stay, draft.ending("stopped", why, "restore_failed"))
    ending = after_failure(draft, attempt, result)
    return Leave(stay, ending) if ending else Proceed(stay)


def _deserves_fresh_urls(draft: Draft, attempt: Attempt) -> bool:
    """A URL ends after an hour, and sooner with the credentials that signed it, so a first failure always does."""
    restores = draft.run.execution.lines[draft.line].restores + 1
    draft.change_line(restores=restores)
    return attempt.restores and (restores == 1 or (draft.now - attempt.at > URL_SECONDS and restores < MOST_RESTORES))
