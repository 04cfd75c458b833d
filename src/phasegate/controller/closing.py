"""Ends a run's record: at its execution's last step, or for an execution that had no last step."""

from functools import partial
from typing import Any

from phasegate.controller import endings, notices, progress, queue, tasks
from phasegate.controller.record import RUNNING, Run
from phasegate.controller.services import Services
from phasegate.controller.step import Step
from phasegate.fleet import leases


def end(step: Step, ending: endings.Ending, error: str | None = None, reason: str | None = None) -> None:
    """Decides the ending. The run goes on to close its session on the builder, and then to `close`."""
    phase = step.run.next_phase() if error else None
    step.activity.ending = {"status": ending.status, "failedPhase": phase, "error": error, "stoppedReason": reason}


def close(step: Step) -> dict[str, Any]:
    run, activity = step.run, step.activity
    assert activity.ending
    release_candidate(step)
    queue.leave(step)
    activity.awaiting = activity.approval = None
    run.status = activity.ending["status"]
    run.summary = endings.summarise(run, activity.ending)
    step.journal("ended", **activity.ending)
    step.afterwards.append(
        partial(notices.announce_ending, step.services, run.pipeline, activity.execution, run.summary)
    )
    return run.summary


def release_candidate(step: Step) -> None:
    if candidate := step.activity.candidate:
        step.release(candidate)
    step.activity.candidate = None


def close_if_abandoned(services: Services, run: Run) -> bool:
    """Returns whether the run is now free of an execution."""
    if run.status != RUNNING:
        return True
    step = Step(services, run)
    status = leases.execution_status(run.activity.execution, step.now - run.updated_at)
    if status == "RUNNING":
        return False
    if run.flight:
        tasks.revoke(step.table, run.flight)
    for flight in run.unreported():
        flight["silentAt"] = flight["silentAt"] or step.now
    progress.collect(step, run.unreported())
    if status == "ABORTED":
        end(step, endings.CANCELLED, "The run was cancelled.")
    else:
        end(step, endings.BROKEN, f"The execution ended as {status} before the run did. See its history.")
    if run.activity.held:
        assert run.activity.ending
        tasks.close_session(step, run.activity.ending["status"], wait=False)
    close(step)
    step.commit()
    return True
