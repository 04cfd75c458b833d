"""Keeps what an attempt transferred: to tell of a throttle, to add up its cost, and to teach later runs."""

from collections.abc import Iterable
from dataclasses import replace

from phasegate.controller import journal, metrics
from phasegate.controller.decide import workspace
from phasegate.controller.decide.draft import Draft
from phasegate.controller.effects import Learn
from phasegate.controller.record import Attempt, Progress
from phasegate.health.estimate import Need
from phasegate.protocol import YIELDED, Result, Usage


def announce(draft: Draft, attempt: Attempt, directions: Iterable[str]) -> bool:
    """Once for each attempt and direction. Returns whether there was news."""
    news = [direction for direction in directions if direction not in attempt.throttled and attempt.kind == "phase"]
    for direction in news:
        draft.entries.append(journal.Slowed(draft.now, attempt.name, attempt.builder.id, direction))
        draft.publish("Phase Throttled", phase=attempt.name, instanceId=attempt.builder.id, direction=direction)
    if news and attempt.task in draft.run.unreported:
        told = replace(attempt, throttled=(*attempt.throttled, *news))
        draft.change_run(unreported={**draft.run.unreported, attempt.task: told})
    return bool(news)


def as_need(attempt: Attempt, usage: Usage | None, seconds: float) -> Need:
    """What it took, less the time that the throttle added."""
    if usage is None:
        return Need(seconds=seconds)
    return Need(usage["sentGB"], usage["receivedGB"], max(0, seconds - _lost(attempt, usage)))


def record(draft: Draft, attempt: Attempt, result: Result) -> None:
    name, usage, status = attempt.name, result.get("usage"), result["status"]
    if usage:
        announce(draft, attempt, usage.get("directions", ()))
    if usage and (lost := round(_lost(attempt, usage), 1)):
        costs = draft.run.execution.throttle_cost
        draft.change_execution(throttle_cost={**costs, name: costs.get(name, 0) + lost})
        draft.count(metrics.SECONDS_LOST, lost)
    need = as_need(attempt, usage, result.get("endedAt", 0) - result.get("startedAt", 0))
    if earlier := workspace.progress(draft, name):
        need = need.plus(earlier.done)
    if status == YIELDED and attempt.adopt:
        saved = result.get("checkpoint") or (earlier.checkpoint if earlier else None)
        draft.change_run(progress=Progress(name, attempt.params, saved, need))
    elif earlier and status in ("succeeded", "failed", "timed_out"):  # its files may be why it failed
        draft.change_run(progress=None)
    if status == "succeeded" and usage:
        draft.writes.append(Learn(name, need))
        if attempt.kind != "phase":
            draft.change_execution(needs={**draft.run.execution.needs, name: need})


def _lost(attempt: Attempt, usage: Usage) -> float:
    return (usage["throttledSeconds"] or 0) * attempt.slowdown
