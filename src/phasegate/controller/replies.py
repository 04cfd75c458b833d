"""What the control Lambda answers: the state machine's next state, which follows from the line's."""

from typing import Any, NotRequired, TypedDict, assert_never

from phasegate import protocol
from phasegate.controller import deadline
from phasegate.controller.endings import OUTCOMES
from phasegate.controller.record import Run, Summary
from phasegate.controller.states import (
    AwaitingApproval,
    AwaitingCredit,
    AwaitingOldAttempt,
    Checking,
    CheckingAnother,
    Ended,
    Finding,
    Leaving,
    Running,
    SettingUp,
)
from phasegate.controller.summary import compact
from phasegate.fleet.model import BuilderRef
from phasegate.pipeline.plan import Plan

APPROVALS, TOKEN, DECISION = "approval#", "token#", "decision#"
"""An approval has a partition of its own, so that IAM says who may decide."""
BELLS = "bell#"


class TokenRow(TypedDict):
    """Where a state posts its task token, and how long it then waits."""

    pk: str
    sk: str
    expiresAt: str
    timeoutSeconds: int


class CheckRequest(TypedDict):
    runId: str
    phase: str
    builderKey: str
    instanceId: str
    region: str | None
    instanceType: str | None
    settings: dict[str, Any]


class Reply(TypedDict):
    next: str
    runId: NotRequired[str]
    step: NotRequired[int]
    task: NotRequired[TokenRow]
    check: NotRequired[CheckRequest]
    seconds: NotRequired[int]
    """For an execution whose definition still has a plain Wait for its pause."""
    summary: NotRequired[Summary]
    cause: NotRequired[str]


def reply_for(run: Run, line: str, plan: Plan) -> Reply:
    state, step = run.execution.lines[line].state, run.execution.lines[line].step
    reply: Reply
    match state:
        case Finding() | AwaitingCredit() | AwaitingOldAttempt():
            seconds = deadline.capped(state.pause.seconds, run, plan, run.updated_at)
            bell = _token_row(BELLS + run.id, line, run.updated_at + seconds + 86400, seconds)
            reply = {"next": "Pause", "task": bell, "seconds": seconds}
        case Checking():
            reply = _check(run, plan, state.phase, state.stay.builder)
        case CheckingAnother():
            reply = _check(run, plan, state.phase, state.candidate)
        case AwaitingApproval():
            left = max(1, round(state.until - run.updated_at))
            row = _token_row(APPROVALS + run.id, TOKEN + state.approval, state.until + 15 * 86400, left)
            reply = {"next": "Approval", "task": row}
        case SettingUp() | Running() | Leaving():
            attempt = run.unreported[state.task]
            row = _token_row(
                attempt.builder.key, protocol.TASK + attempt.task, attempt.expires_at, attempt.limit_seconds
            )
            reply = {"next": f"Run {attempt.name}" if attempt.kind == "phase" else attempt.kind.title(), "task": row}
        case Ended():
            assert run.summary
            reply = last_reply(run.summary)
        case _:
            assert_never(state)
    return {**reply, "runId": run.id, "step": step}


def last_reply(summary: Summary) -> Reply:
    outcome = OUTCOMES[summary["status"]]
    if outcome.error is None:
        return {"next": outcome.state, "summary": summary}
    return {"next": outcome.state, "cause": summary["error"] if summary["status"] == "broken" else compact(summary)}


def _check(run: Run, plan: Plan, phase: str, builder: BuilderRef) -> Reply:
    check: CheckRequest = {
        "runId": run.id,
        "phase": phase,
        "builderKey": builder.key,
        "instanceId": builder.id,
        "region": builder.region,
        "instanceType": builder.instance_type,
        "settings": {**plan["settings"], **run.overrides},
    }
    return {"next": f"Check {phase}", "check": check}


def _token_row(pk: str, sk: str, expires_at: float, seconds: int) -> TokenRow:
    return {"pk": pk, "sk": sk, "expiresAt": str(int(expires_at)), "timeoutSeconds": seconds}
