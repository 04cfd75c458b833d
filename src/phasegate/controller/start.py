"""An execution's first step: it checks the input, and begins or resumes the run."""

import re
from typing import Any

from phasegate.controller import analysis, closing, endings, flow, metrics, notices, placement, progress, tasks
from phasegate.controller.record import RAN, RUNNING, Activity, Run, load_run
from phasegate.controller.services import Services
from phasegate.controller.step import Reply, Step
from phasegate.pipeline.plan import OVERRIDES, PARAM_REFERENCE, Plan, all_secrets, digest, param_problem, phase_names
from phasegate.pipeline.request import RUN_ID_PATTERN, Request, read_request
from phasegate.pipeline.values import show

Problems = list[tuple[str, str]]
ALL_PARAMS_LIMIT = 48 * 1024


def start(services: Services, plan_digest: str, execution: dict[str, Any]) -> Reply:
    """`execution` is Step Functions' context object. A Conflict means that another start won: retry, and be refused."""
    plan, arn, now = services.plan(plan_digest), execution["Id"], services.clock()
    request = read_request(execution.get("Input"), plan)
    given, problems = request.given, request.problems
    run_id = given.get("runId") or default_run_id(execution["Name"])
    run = None if request.faulty("runId", "input") else load_run(services.table, run_id)

    def refuse() -> Reply:
        summary = endings.refusal(run_id, given.get("instanceId"), problems)
        notices.announce_ending(services, plan["name"], arn, summary)
        return endings.reply(summary)

    if execution.get("RedriveCount"):
        problems.append(("execution", "a redriven execution runs nothing. Start a new one with the same runId."))
    elif run and run.activity.execution == arn and run.activity.step == 1:  # a retry of a step whose answer was lost
        return run.activity.reply
    if run and run.pipeline != plan["name"]:
        problems.append(("runId", f"{run_id} belongs to the pipeline {run.pipeline}. Choose another id."))
        return refuse()
    if run and not closing.close_if_abandoned(services, run):
        problems.append(("runId", f"{run_id} is still running as {run.activity.execution}. Wait, or cancel it."))
    if (
        not run
        and not request.faulty("runId", "input", "instanceId", "pool")
        and not given.keys() & {"instanceId", "pool"}
    ):
        unknown = f"There is no run {run_id} to resume. " if "runId" in given else ""
        problems.append(("instanceId", f"is required. {unknown}Give a builder's id, or a 'pool' in its place."))
    params = _params(request, plan, run)
    if problems:
        return refuse()

    previous = run and run.summary if run and run.status == endings.SUCCEEDED.status else None
    run = run or Run(run_id, plan["name"], now, Activity(arn, now))
    run.activity, run.plan, run.status, run.summary = Activity(arn, now), plan_digest, RUNNING, None
    step = _take_over(services, run, given, params)
    if problem := _lost_choice(run):
        problems.append(problem)
    elif run.next_phase() and not run.flight and (reason := placement.refusal(step)):
        problems.append(("pool" if "pool" in run.target else "instanceId", reason))
    if problems:
        return refuse()
    if previous and run.next_phase() is None:
        return endings.reply(previous | {"notes": [f"Run {run_id} had already finished, so nothing ran."]})
    services.keep_plan(plan_digest)
    return flow.conclude(step, None)


def default_run_id(execution_name: str) -> str:
    """An execution's name may have characters that a run's id may not."""
    if re.fullmatch(RUN_ID_PATTERN, execution_name):
        return execution_name
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", execution_name).strip("-_")[:60]
    return f"{plain or 'run'}-{digest(execution_name)[:8]}"


def _params(request: Request, plan: Plan, run: Run | None) -> dict[str, str]:
    """The run's params, with the problems of those that the input leaves out or changes."""
    if request.faulty("input", "params"):
        return {}
    given, stored = request.given.get("params", {}), run.params if run else {}
    params: dict[str, str] = {name: param["default"] for name, param in plan["params"].items()} | stored | given
    in_secrets = {
        name
        for s in all_secrets(plan)
        for name in PARAM_REFERENCE.findall(s["name"])
        if params[name] or not s["optional"]
    }
    for name, param in plan["params"].items():
        field, value = f"params.{name}", params[name]
        if request.faulty(field):
            continue
        problem = param_problem(param, value)
        if name in in_secrets and not problem and not re.fullmatch(r"(?!\.+$)[A-Za-z0-9_.-]{1,128}", value):
            problem = f"is part of a secret's name, so it takes letters, digits, '_', '.' and '-', not {show(value)}."
        if not problem and stored.get(name, value) != value and not request.given.get("updateParams"):
            problem = f"was {show(stored[name])} and is now {show(value)}. Set updateParams to true to change it."
        if problem:
            request.problems.append((field, problem))
    if len(ascii(params)) > ALL_PARAMS_LIMIT:
        request.problems.append(("params", f"together are over {ALL_PARAMS_LIMIT} bytes. Pass paths or URLs instead."))
    return params


def _take_over(services: Services, run: Run, given: dict[str, Any], params: dict[str, str]) -> Step:
    resumed, old_order = run.revision > 0, run.order
    run.overrides |= {key: given[key] for key in OVERRIDES if key in given}
    if given.keys() & {"instanceId", "pool"}:
        run.target = {}
    run.target |= {key: given[key] for key in ("instanceId", "pool", "region") if key in given}
    step = Step(services, run)
    run.order = phase_names(step.plan)
    step.journal("started", execution=run.activity.execution, resumed=resumed, input=given)
    step.event("Run Started", resumed=resumed)
    step.metric(metrics.RUNS_STARTED)
    if resumed and old_order != run.order:
        step.note(_what_changed(old_order, run.order))
    if run.flight:
        tasks.revoke(services.table, run.flight)
    progress.collect(step, run.unreported())
    run.activity.final = None
    if run.params != params:
        analysis.forget_skips(run)
    run.params = params
    _choose_phases(step, given)
    return step


def _choose_phases(step: Step, given: dict[str, Any]) -> None:
    run = step.run
    if given.keys() & {"phase", "startPhase"}:
        run.selection = {"skipPhases": run.selection.get("skipPhases", [])}
    run.selection |= {key: given[key] for key in ("phase", "startPhase", "skipPhases") if key in given}
    step.activity.forced = given.get("rerun", [])
    named = [*given.get("rerun", []), *([given["rerunFrom"]] if "rerunFrom" in given else [])]
    later = run.order[run.order.index(given["rerunFrom"]) :] if "rerunFrom" in given else []
    skipped = run.selection["skipPhases"] = [n for n in run.selection.get("skipPhases", []) if n not in named]
    again = {*named, *(name for name in later if name in run.phases)}
    run.redo = [name for name in run.order if name in again or name in run.redo]
    if run.flight and run.flight["name"] in {*named, *later}:
        run.flight["adopt"] = False

    def stands(name: str, entry: dict[str, Any]) -> bool:
        unskipped = entry.get("reason") == flow.IN_SKIP_PHASES and name not in skipped
        return entry["success"] and name not in again and not unskipped

    run.phases = {name: entry for name, entry in run.phases.items() if stands(name, entry)}
    run.outputs = {name: outputs for name, outputs in run.outputs.items() if name in run.phases}
    if not any(phase["impact"] and run.has_run(phase["name"]) for phase in step.plan["phases"]):
        run.impact = None
        analysis.forget_skips(run)
    if not any(entry["status"] in RAN for entry in run.phases.values()):
        run.home = run.checkpoint = None


def _lost_choice(run: Run) -> tuple[str, str] | None:
    for key in ("phase", "startPhase"):
        if run.selection.get(key, "all") not in ("all", *run.order):
            return key, f"the run chose {run.selection[key]!r}, which the pipeline no longer has. Choose again."
    return None


def _what_changed(old: list[str], new: list[str]) -> str:
    added, removed = [name for name in new if name not in old], [name for name in old if name not in new]
    reordered = [name for name in old if name in new] != [name for name in new if name in old]
    changes = [f"{verb} {', '.join(names)}" for verb, names in (("added", added), ("removed", removed)) if names]
    return (
        f"The pipeline's phases have changed: {'; '.join(changes + ['reordered'] * reordered)}. The run goes by name."
    )
