"""Writes into the record what became of a task or a phase."""

from typing import Any

from phasegate.controller import metrics, tasks
from phasegate.controller.record import Flight
from phasegate.controller.step import Step
from phasegate.protocol import Result

FAILURES = ("failed", "timed_out")


def record_result(step: Step, flight: Flight, result: Result) -> bool:
    """Journals the result, and returns whether it finished its phase."""
    run, name = step.run, flight["name"]
    step.journal("result", task=flight["task"], name=name, result=result)
    for warning in result.get("warnings", []):
        step.warn(f"{name}: {warning}")
    if flight["kind"] == "finally":
        run.closing.remove(flight)
        _record_finally(step, flight, result)
        return False
    run.flight = None
    if flight["kind"] != "phase" or not flight["adopt"] or result["status"] in ("unprepared", "restore_failed"):
        return False

    known = name in run.order
    analysis = known and step.phase(name)["impact"] is not None
    inconclusive = analysis and result["status"] in FAILURES and step.activity.failures >= step.phase(name)["retries"]
    finished = result["status"] == "succeeded" or inconclusive
    entry: dict[str, Any] = {"success": finished, "status": "inconclusive" if inconclusive else result["status"]}
    entry |= {"attempts": flight["attempt"], "instanceId": flight["builder"]["id"]}
    if "exitCode" in result:
        entry["exitCode"] = result["exitCode"]
    if "startedAt" in result and "endedAt" in result:
        entry["seconds"] = round(result["endedAt"] - result["startedAt"], 1)
        step.metric(metrics.PHASE_SECONDS, entry["seconds"])
    if finished:
        if analysis:  # it leaves the workspace as it was, so the last checkpoint stands
            _record_analysis(step, flight, result)
        else:
            run.home, run.checkpoint = flight["builder"], result.get("checkpoint")
            run.set_outputs(name, result.get("outputs", {}))
        if run.checkpoint:
            entry["checkpoint"] = run.checkpoint["id"]
    set_phase(step, name, entry)
    return finished


def set_phase(step: Step, name: str, entry: dict[str, Any]) -> None:
    step.run.phases[name] = entry
    if entry["success"]:
        step.run.redo = [other for other in step.run.redo if other != name]
    step.event("Phase Finished", phase=name, result=entry)


def skip(step: Step, name: str, reason: str) -> None:
    step.journal("skipped", name=name, reason=reason)
    set_phase(step, name, {"success": True, "status": "skipped", "reason": reason})


def collect(step: Step, flights: list[Flight]) -> bool:
    """Records the results that builders wrote with nobody waiting for them. Returns whether there were any."""
    found = [(flight, result) for flight in flights if (result := tasks.result_of(step.table, step.run.id, flight))]
    for flight, result in found:
        adopt(step, flight, result)
    return bool(found)


def adopt(step: Step, flight: Flight, result: Result) -> bool:
    finished = record_result(step, flight, result)
    if finished:
        step.note(f"{flight['name']} had finished on {flight['builder']['id']}: its result was adopted.")
    return finished


def _record_finally(step: Step, flight: Flight, result: Result) -> None:
    report: dict[str, Any] = {"success": result["status"] == "succeeded", "status": result["status"]}
    if not report["success"]:
        report["error"] = result.get("error", result["status"])
        step.warn(f"finally failed on {flight['builder']['id']}: {report['error']}")
    step.activity.final = report


def _record_analysis(step: Step, flight: Flight, result: Result) -> None:
    found = result.get("impact") if result["status"] == "succeeded" else None
    if not found:
        found = {"error": result.get("error", "the builder reported no analysis")}
        step.warn(
            f"the impact analysis failed, so no phase is skipped for it and approval is required: {found['error']}"
        )
    step.run.impact = {"available": "error" not in found, "task": flight["task"], "params": flight["params"], **found}
