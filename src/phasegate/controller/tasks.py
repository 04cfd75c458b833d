"""Hands tasks to a builder, and takes its results back."""

from contextlib import suppress

from phasegate import protocol
from phasegate.aws.table import Conflict, Row, Table
from phasegate.controller.analysis import current_analysis
from phasegate.controller.record import Flight
from phasegate.controller.step import Reply, Step
from phasegate.controller.trust import read_result
from phasegate.fleet.builders import BuilderRef
from phasegate.pipeline.plan import PARAM_REFERENCE, Phase, digest, fill
from phasegate.protocol import Command, Kind, Opening, Result, Task

TRANSFER_SECONDS = 4 * 3600
"""What a task's time-out allows for restoring and saving a checkpoint, and for artifacts."""
FENCE_MARGIN_SECONDS = 3


def dispatch(step: Step, kind: Kind, phase: Phase | None = None) -> Reply:
    """Runs `setup` or a phase on the builder that the run holds."""
    run, activity = step.run, step.activity
    assert activity.held
    opening = None if activity.session else _opening(step, activity.held)
    activity.session = activity.session or step.new_id()
    task, run.flight = _prepare(step, activity.held, kind, phase)
    task["opening"] = opening
    run.worked_on, activity.dispatched = activity.held["key"], True
    return _with_token(step, task, activity.held, "task", f"Run {phase['name']}" if phase else "Setup")


def close_session(step: Step, outcome: str, *, wait: bool) -> Reply | None:
    """Has the builder run `finally` and wipe PHASEGATE_TMP, and gives it up unless there is a command to wait for.

    With no token the task waits in the builder's partition, so it also serves after a cancel or a silence.
    """
    activity, builder = step.activity, step.activity.held
    assert builder
    has_command = "finally" in step.plan["hooks"] and (activity.session or outcome != "moved")
    if has_command or activity.session:
        task, flight = _prepare(step, builder, "finally", None, journal=bool(has_command))
        task["command"]["env"]["PHASEGATE_OUTCOME"] = outcome
        if has_command:
            step.run.closing.append(flight)
        if has_command and wait:
            return _with_token(step, task, builder, "finally", "Finally")
        flight["silentAt"] = step.now
        step.rows.append(_row(step, builder, protocol.TASK + task["id"]) | {"quick": int(not has_command)})
    release_builder(step)
    return None


def release_builder(step: Step) -> None:
    activity = step.activity
    if activity.held:
        step.release(activity.held)
    activity.held, activity.session, activity.set_up = None, None, False


def is_busy(table: Table, key: str) -> bool:
    """A builder may still be ending the work of an execution that is over."""
    return any(not row.get("quick") for row in table.query(key, protocol.TASK))


def revoke(table: Table, flight: Flight) -> None:
    """Makes sure that a task which has not started never does."""
    with suppress(Conflict):
        sk = protocol.ATTEMPT + flight["task"]
        table.update(flight["builder"]["key"], sk, {"state": protocol.REVOKED}, {"state": protocol.PENDING})


def result_of(table: Table, run_id: str, flight: Flight) -> Result | None:
    """None while the builder may still be working on it."""
    row = table.get(flight["builder"]["key"], protocol.ATTEMPT + flight["task"]) or {}
    if row.get("state") == protocol.REVOKED:
        return {"status": "aborted", "error": "the builder never took the task"}
    if row.get("state") != protocol.DONE:
        return None
    return read_result(row.get("result"), flight["builder"]["id"], run_id, flight["task"])


def _prepare(
    step: Step, builder: BuilderRef, kind: Kind, phase: Phase | None, *, journal: bool = True
) -> tuple[Task, Flight]:
    run, plan, task_id = step.run, step.plan, step.new_id()
    name = phase["name"] if phase else f"({kind})"
    attempt = run.attempts[name] = run.attempts.get(name, 0) + 1
    session = step.activity.session or task_id
    closing = _command(step, "finally", None, run.attempts.get("(finally)", 0) + (kind != "finally"), session)
    impact = phase and phase["impact"]
    task: Task = {
        "id": task_id,
        "kind": kind,
        "name": name,
        "runId": run.id,
        "session": session,
        "command": closing if kind == "finally" else _command(step, kind, phase, attempt, task_id),
        "closing": closing,
        "opening": None,
        "impact": {**impact, **{key: fill(impact[key], run.params) for key in ("base", "head")}} if impact else None,
        "impactId": (current_analysis(step) or {}).get("task"),
        "checkpoint": run.checkpoint,
        "checkpointPaths": plan["checkpoint"] or [],
        "artifacts": [*plan["artifacts"], *phase["artifacts"]] if phase else [],
        "outputs": run.all_outputs(),
        "heartbeatSeconds": plan["heartbeatSeconds"],
        "graceSeconds": plan["cancelGraceSeconds"],
        "retentionDays": plan["retentionDays"],
        "bucket": step.services.bucket,
        "logGroup": step.services.log_group,
        "isolated": bool(plan.get("isolated")),
    }
    step.rows.append(_row(step, builder, protocol.ATTEMPT + task_id) | {"state": protocol.PENDING, "body": task})
    if journal:
        stream = task["command"]["logStream"]
        step.journal(
            "dispatched", task=task_id, kind=kind, name=name, attempt=attempt, builder=builder["id"], logStream=stream
        )
    return task, {
        "task": task_id,
        "kind": kind,
        "name": name,
        "attempt": attempt,
        "builder": builder,
        "params": digest(run.params),
        "adopt": True,
        "fenceSeconds": plan["heartbeatSeconds"] + plan["cancelGraceSeconds"] + FENCE_MARGIN_SECONDS,
        "silentAt": None,
    }


def _command(step: Step, kind: Kind, phase: Phase | None, attempt: int, unique: str) -> Command:
    run, plan = step.run, step.plan
    name = phase["name"] if phase else kind
    source = phase or plan["hooks"].get(kind)
    secrets = plan["secrets"] | (phase["secrets"] if phase else {})
    # Only an optional secret's param can be empty, and then there is no such secret.
    secrets = {v: s for v, s in secrets.items() if all(run.params[name] for name in PARAM_REFERENCE.findall(s["name"]))}
    env = {
        **plan["env"],
        **(phase["env"] if phase else {}),
        "PHASEGATE_RUN_ID": run.id,
        "PHASEGATE_PHASE": name,
        "PHASEGATE_ATTEMPT": str(attempt),
        "PHASEGATE_SKIP_PHASES": ",".join(run.selection.get("skipPhases", [])),
    }
    command: Command = {
        "run": source["run"] if source else None,
        "timeoutSeconds": source["timeoutSeconds"] if source else 1,
        "params": {name: run.params[name] for name in plan["params"]},
        "env": env,
        "secrets": {variable: {**s, "name": fill(s["name"], run.params)} for variable, s in secrets.items()},
        "logStream": f"{run.id}/{name}/{unique}",
    }
    if source and (shell := source.get("shell")):
        command["shell"] = str(shell)
    if source and (image := source.get("image")):
        command["image"] = fill(str(image), run.params)
    if source and (role := source.get("role")):
        command["role"] = str(role)
    return command


def _opening(step: Step, builder: BuilderRef) -> Opening:
    run, presign = step.run, step.services.presign
    prefix = (current_analysis(step) or {}).get("prefix")
    return {
        "checkpointUrl": presign(run.checkpoint["key"]) if run.checkpoint else None,
        "impactUrls": {name: presign(prefix + name) for name in protocol.IMPACT_FILES} if prefix else {},
        "required": run.home is not None and step.plan["checkpoint"] != [],
        "moved": run.worked_on not in (None, builder["key"]),
    }


def _row(step: Step, builder: BuilderRef, sk: str) -> Row:
    """The row outlives the longest phase, and then the time for which the run can be resumed."""
    return {"pk": builder["key"], "sk": sk, "expiresAt": int(step.now) + (step.plan["retentionDays"] + 31) * 86400}


def _with_token(step: Step, task: Task, builder: BuilderRef, awaiting: str, state: str) -> Reply:
    row = _row(step, builder, protocol.TASK + task["id"])
    allowance = (
        task["heartbeatSeconds"] + task["graceSeconds"] + (60 if task["kind"] == "finally" else TRANSFER_SECONDS)
    )
    timeout = task["command"]["timeoutSeconds"] + allowance
    return step.await_(awaiting, state, task=row | {"expiresAt": str(row["expiresAt"]), "timeoutSeconds": timeout})
