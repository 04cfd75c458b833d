"""What a run does next. The state machine calls in after every state that waits for something."""

from typing import Any

from phasegate.controller import analysis, approvals, closing, endings, gating, placement, progress, tasks
from phasegate.controller.record import RUNNING, Flight, load_run
from phasegate.controller.services import Services
from phasegate.controller.step import Reply, Step
from phasegate.fleet.builders import read_builder
from phasegate.health import registry
from phasegate.protocol import Result

MAX_STEPS = 1000
"""A step adds at most 15 events to a history that Step Functions limits to 25,000."""
SKIPS_PER_STEP = 20
IN_SKIP_PHASES = "in skipPhases"


def proceed(services: Services, state: dict[str, Any], execution: str, redrives: int) -> Reply:
    run = load_run(services.table, state["runId"])
    if run and not redrives and run.activity.execution == execution:
        if run.activity.step == state["step"] + 1:  # a retry of a step whose answer was lost
            return run.activity.reply
        if run.activity.step == state["step"] and run.status == RUNNING:
            step = Step(services, run)
            return conclude(step, _absorb(step, state))
    problem = "a redriven or superseded execution runs nothing. Start a new one with the same runId to resume."
    return endings.reply(endings.refusal(state["runId"], None, [("execution", problem)]))


def conclude(step: Step, reply: Reply | None) -> Reply:
    """Goes on until the state machine is needed, and saves the step."""
    skips = 0
    while reply is None:
        before = len(step.run.phases)
        reply = _advance(step) if skips < SKIPS_PER_STEP else step.await_("pause", "Pause", seconds=0)
        skips += len(step.run.phases) > before
    step.activity.step += 1
    step.activity.reply = {**reply, "runId": step.run.id, "step": step.activity.step}
    step.commit()
    return step.activity.reply


def _absorb(step: Step, state: dict[str, Any]) -> Reply | None:
    """Takes in the outcome of the state that just ended."""
    run, awaited = step.run, step.activity.awaiting
    step.activity.awaiting = None
    if awaited == "check":
        return gating.on_verdict(step, state)
    if awaited == "approval":
        approvals.on_answer(step)
    elif awaited == "task":
        assert run.flight
        _on_task(step, run.flight, state.get("error"))
    elif awaited == "finally":
        flight = run.closing[-1]
        if not progress.collect(step, [flight]):
            flight["silentAt"] = step.now
            step.warn(f"{flight['builder']['id']} has not reported on finally. It runs when the agent is back.")
        tasks.release_builder(step)
    return None


def _advance(step: Step) -> Reply | None:
    """Makes one decision. None means that there is another to make."""
    run, activity = step.run, step.activity
    builder, name = activity.held, run.next_phase()
    if builder and (activity.ending or activity.displaced or activity.candidate):
        status = (activity.ending or activity.displaced or {}).get("status")
        wait = status != endings.LOST.status and not run.flight and placement.is_responsive(step, builder)
        return tasks.close_session(step, activity.ending["status"] if activity.ending else "moved", wait=wait)
    if activity.ending:
        return endings.reply(closing.close(step))

    if activity.step >= MAX_STEPS:
        closing.end(step, endings.STOPPED, "The execution's history is nearly full. Resume the run.", "history_limit")
    elif run.flight and _take_late_result(step, run.flight):
        pass
    elif name is None:
        closing.end(step, endings.SUCCEEDED)
    elif not activity.dispatched and (problem := placement.refusal(step)):
        closing.end(step, endings.REFUSED, problem)
    elif activity.candidate:
        placement.settle_on(step, activity.candidate)
    elif builder is None:
        return placement.acquire(step)
    elif run.flight:
        return _fence(step, run.flight)
    elif run.home and run.home["key"] != builder["key"] and placement.why_tied(step):
        tasks.release_builder(step)  # a result adopted meanwhile tied the run to another builder of the pool
    else:
        return _next_phase(step, name)
    return None


def _next_phase(step: Step, name: str) -> Reply | None:
    activity, phase = step.activity, step.phase(name)
    assert activity.held
    listed = name in step.run.selection.get("skipPhases", [])
    if not listed and activity.checked != name and (reason := analysis.why_skipped(step, phase)):
        progress.skip(step, name, reason)
        return None
    if not listed and (why := approvals.why_needed(step, phase)):
        return approvals.request(step, phase, why)

    found = read_builder(step.table, activity.held["key"])
    if found and found.drain_reason:
        placement.displace(step, activity.held, endings.STOPPED, found.drain_reason)
    elif not found or not found.is_live(step.now):
        placement.displace(step, activity.held, endings.LOST, "builder_lost", f"fell silent before {name}")
    elif activity.checked != name and registry.any_enabled(step.settings):
        return gating.request_check(step, name, activity.held)
    elif listed:
        progress.skip(step, name, IN_SKIP_PHASES)
    elif "setup" in step.plan["hooks"] and not activity.set_up:
        return tasks.dispatch(step, "setup")
    else:
        analysis.before_dispatch(step, phase)
        return tasks.dispatch(step, "phase", phase)
    return None


def _on_task(step: Step, flight: Flight, error: dict[str, Any] | None) -> None:
    """Only the attempt's row counts. It may hold a result although the callback never came."""
    if error:
        tasks.revoke(step.table, flight)
    result = tasks.result_of(step.table, step.run.id, flight)
    if result is None:
        flight["silentAt"] = step.now
        if flight["kind"] == "phase":
            step.run.phases[flight["name"]] = {"success": False, "status": "lost", "attempts": flight["attempt"]}
        placement.displace(
            step, flight["builder"], endings.LOST, "builder_lost", f"fell silent during {flight['name']}"
        )
    elif progress.record_result(step, flight, result):
        step.activity.failures = 0
    else:
        _on_unfinished(step, flight, result)


def _take_late_result(step: Step, flight: Flight) -> bool:
    """A failure of this execution's own attempt counts, however late. An earlier one's is what a resume retries."""
    result = tasks.result_of(step.table, step.run.id, flight)
    if result is None:
        return False
    if progress.adopt(step, flight, result):
        step.activity.failures = 0
    elif step.activity.dispatched and result["status"] in progress.FAILURES:
        _on_unfinished(step, flight, result)
    return True


def _on_unfinished(step: Step, flight: Flight, result: Result) -> None:
    activity, status, builder = step.activity, result["status"], flight["builder"]
    error = result.get("error", status)
    if status == "succeeded":
        activity.set_up = True
    elif status == "unprepared":
        activity.session, activity.set_up = None, False
    elif status == "interrupted":
        placement.displace(step, builder, endings.STOPPED, result.get("reason", "builder_draining"))
    elif status == "aborted":
        placement.displace(step, builder, endings.LOST, "builder_lost", f"did not finish {flight['name']}: {error}")
    elif status == "restore_failed":
        again = f"Resume it where the work is, or start over with rerunFrom set to {step.run.order[0]}."
        closing.end(
            step, endings.STOPPED, f"The workspace on {builder['id']} is not usable: {error}. {again}", "restore_failed"
        )
    elif flight["kind"] == "phase" and activity.failures < step.phase(flight["name"])["retries"]:
        activity.failures += 1
    else:
        what = f"Phase {flight['name']}" if flight["kind"] == "phase" else "Setup"
        closing.end(step, endings.FAILED, f"{what} failed: {error}")


def _fence(step: Step, flight: Flight) -> Reply | None:
    """Nothing is dispatched while an earlier attempt may still be running somewhere."""
    silent_at = flight["silentAt"] = flight["silentAt"] or step.now
    left = silent_at + flight["fenceSeconds"] - step.now
    old = read_builder(step.table, flight["builder"]["key"])
    answering = old and old.is_live(step.now) and old.seen_at > silent_at + 2 and tasks.is_busy(step.table, old.key)
    if left > 0 or answering:
        seconds = min(max(1, (step.now - silent_at) / 8), 60, left if left > 0 else 60)
        return step.pause(seconds, f"waiting until {flight['name']} has ended on {flight['builder']['id']}")
    if not _take_late_result(step, flight):  # the builder may have stopped being busy by reporting just now
        progress.record_result(step, flight, {"status": "aborted", "error": "the builder never reported a result"})
    return None
