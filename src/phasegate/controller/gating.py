"""Asks for a health check, and acts on its verdict."""

import json
import logging
from typing import Any

from phasegate.controller import closing, endings, metrics, placement
from phasegate.controller.step import Reply, Step
from phasegate.fleet.builders import BuilderRef
from phasegate.health import messages

log = logging.getLogger("phasegate")


def request_check(step: Step, phase: str, builder: BuilderRef) -> Reply:
    check = {
        "runId": step.run.id,
        "phase": phase,
        "builderKey": builder["key"],
        "instanceId": builder["id"],
        "region": builder["region"],
        "instanceType": builder["instanceType"],
        "settings": step.settings,
    }
    return step.await_("check", f"Check {phase}", check=check)


def on_verdict(step: Step, state: dict[str, Any]) -> Reply | None:
    activity, phase = step.activity, state["check"]["phase"]
    verdict = _verdict(state)
    step.journal("check", name=phase, builder=state["check"]["instanceId"], verdict=verdict)
    if verdict.get("warning"):
        step.warn(verdict["warning"])
    if not state["check"]["instanceId"].startswith("ext-"):
        step.metric(metrics.GATE_UNAVAILABLE, int(not verdict["available"] or "unknown" in verdict["checks"].values()))
    if not verdict["shouldStop"]:
        activity.health, activity.checked = verdict, phase
        if not activity.candidate:
            activity.degraded, activity.tried = None, []
            step.stop_timers("degraded")
        return None
    if activity.candidate:
        activity.tried.append(activity.candidate["key"])
        closing.release_candidate(step)
    else:
        activity.degraded = verdict
    return _on_degraded(step, phase)


def _on_degraded(step: Step, phase: str) -> Reply | None:
    activity, policy = step.activity, step.settings["onDegraded"]
    assert activity.degraded
    still_choosing = "pool" in step.run.target and step.run.worked_on is None
    if policy == "move" and (tied := placement.why_tied(step)):
        step.warn(f"The run can't move, so it waits. {tied}")
    elif (policy == "move" or still_choosing) and (candidate := placement.take_candidate(step)):
        return request_check(step, phase, candidate)
    activity.tried = []
    limit, first = step.plan["waitSeconds"], step.plan["recheckSeconds"]
    waited = step.elapsed("degraded")
    if policy != "stop" and waited < limit:
        seconds = min(waited + first, max(first, 300, limit / 50), limit - waited)
        return step.pause(seconds, f"waiting for a healthy builder before {phase}")
    log.warning(messages.stop_warning(activity.degraded, phase))
    closing.end(step, endings.STOPPED, messages.stop_error(activity.degraded, phase), activity.degraded["reason"])
    return None


def _verdict(state: dict[str, Any]) -> dict[str, Any]:
    verdict = state.get("checked", {}).get("verdict")
    if isinstance(verdict, dict) and "shouldStop" in verdict:
        return verdict
    failure = state.get("error", {})
    cause = failure.get("Cause") or ""
    try:
        cause = json.loads(cause)["errorMessage"]
    except (ValueError, LookupError, TypeError):
        cause = str(cause)
    return messages.unavailable(f"the check Lambda failed with {failure.get('Error', 'no verdict')}: {cause}")
