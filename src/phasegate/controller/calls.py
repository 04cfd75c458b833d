"""Turns the state machine's JSON into a typed call of the runner."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from phasegate.controller.events import Failure, StateEnded
from phasegate.controller.record import MAIN
from phasegate.controller.replies import Reply
from phasegate.controller.runner import Runner, default_run_id
from phasegate.pipeline.request import as_run_id


def answer_call(runner: Runner, call: Mapping[str, Any]) -> Reply:
    if "plan" in call:
        started = call["execution"]  # Step Functions' context object
        redriven = bool(started.get("RedriveCount"))
        return runner.start(call["plan"], started["Id"], started["Name"], started.get("Input"), redriven=redriven)
    state = call["state"]
    verdict = state.get("checked", {}).get("verdict")
    event = StateEnded(
        state.get("line", MAIN),
        verdict if isinstance(verdict, dict) and "shouldStop" in verdict else None,  # type: ignore[arg-type]
        _failure(state["error"]) if "error" in state else None,
    )
    return runner.proceed(state["runId"], call["execution"], state["step"], event, redriven=bool(call["redrives"]))


def run_of(status_event: Mapping[str, Any]) -> str:
    """The run of the execution that an "Execution Status Change" is about."""
    with suppress(ValueError, LookupError, TypeError):
        return as_run_id(json.loads(status_event["input"])["runId"])
    return default_run_id(status_event["executionArn"].rpartition(":")[2])


def _failure(caught: Mapping[str, Any]) -> Failure:
    cause = caught.get("Cause") or ""
    with suppress(ValueError, LookupError, TypeError):  # a Lambda's cause is JSON
        cause = json.loads(cause)["errorMessage"]
    return Failure(str(caught.get("Error")), str(cause))
