"""The JSON of `status`. These keys are public: add to them, and never change one."""

from typing import Any

from phasegate.controller.record import Entry
from phasegate.views import narration
from phasegate.views.stack import Stack
from phasegate.views.story import FINALLY, SETUP, Attempt, Story
from phasegate.views.text import iso


def brief(story: Story) -> dict[str, Any]:
    run, summary = story.run, story.summary or {}
    return {
        "runId": run.id,
        "pipeline": run.pipeline,
        "status": story.status,
        "instanceId": run.builder["id"] if run.builder else None,
        "executionArn": run.activity.execution,
        "startedAt": iso(run.activity.started_at),
        "phase": run.next_phase(),
        "waitingFor": story.waiting_for(),
        "error": summary.get("error"),
        "stoppedReason": summary.get("stoppedReason"),
    }


def whole(stack: Stack, story: Story) -> dict[str, Any]:
    run, impact = story.run, story.run.impact
    return {
        **brief(story),
        "endedAt": iso(story.ended_at),
        "explanation": narration.why(story.summary or {}),
        "resumeCommand": narration.resume_command(stack, run.id, story.status),
        "params": run.params,
        "outputs": run.all_outputs(),
        "phases": [
            {
                "name": name,
                "status": story.phase_status(name),
                "reason": run.phases.get(name, {}).get("reason"),
                "attempts": [_attempt(attempt) for attempt in story.attempts_at(name)],
            }
            for name in run.order
        ],
        "setup": [_attempt(attempt) for attempt in story.attempts_at(SETUP)],
        "finally": [_attempt(attempt) for attempt in story.attempts_at(FINALLY)],
        "checks": [_check(entry) for entry in story.of_type("check")],
        "moves": [
            {"at": iso(e["at"]), "fromInstanceId": e["source"], "instanceId": e["builder"], "reason": e["reason"]}
            for e in story.of_type("moved")
        ],
        "approvals": _approvals(story),
        "impact": impact and {key: impact.get(key) for key in ("available", "level", "score", "factors", "error")},
        "notes": run.activity.notes,
        "warnings": [*run.activity.warnings, *story.gaps],
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    start, end = attempt.span
    return {
        "attempt": attempt.number,
        "status": attempt.status,
        "instanceId": attempt.builder,
        "startedAt": iso(start),
        "endedAt": iso(end),
        "exitCode": attempt.result.get("exitCode") if attempt.result else None,
        "error": attempt.error,
    }


def _check(entry: Entry) -> dict[str, Any]:
    return {
        "at": iso(entry["at"]),
        "phase": entry["name"],
        "instanceId": entry["builder"],
        "verdict": narration.verdict_of(entry["verdict"]),
        "explanation": entry["verdict"].get("explanation"),
    }


def _approvals(story: Story) -> list[dict[str, Any]]:
    """A request that a cancel cut off has no decision, and never will."""
    found: list[dict[str, Any]] = []
    for entry in story.of_type("approval_requested", "approval"):
        if entry["type"] == "approval":
            found[-1] |= {key: entry.get(key) for key in ("decision", "by", "comment")}
        else:
            request = {"at": iso(entry["at"]), "phase": entry["name"], "reason": entry["reason"]}
            found.append(request | {"decision": "abandoned", "by": None, "comment": None})
    if story.run.activity.approval and not story.summary:
        found[-1]["decision"] = "pending"
    return found
