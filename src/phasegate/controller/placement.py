"""Finds the run a builder that is live, free and able to carry on its work."""

import random
from contextlib import suppress

from phasegate.aws.table import Conflict
from phasegate.controller import closing, endings, metrics, queue, tasks
from phasegate.controller.record import load_run
from phasegate.controller.step import Reply, Step
from phasegate.fleet import leases
from phasegate.fleet.builders import Builder, BuilderRef, find_builder, list_builders, read_builder

MAX_LOOKS = 200
"""However long the limit, a wait takes about this many looks, which keeps the execution's history short."""
CANDIDATES_PER_ROUND = 5
PROBES_PER_LOOK = 3
"""Of leases, by the first in line. DescribeExecution has a low quota, and the sweep frees dead leases too."""


def why_tied(step: Step) -> str | None:
    """Why only the run's home builder can go on with it, if that is so."""
    run, plan = step.run, step.plan
    if run.home is None or plan["checkpoint"] == []:
        return None
    if run.checkpoint:
        expired = step.now - run.checkpoint["createdAt"] > (plan["retentionDays"] + 1) * 86400
        cause = f"its checkpoint is past its retention of {plan['retentionDays']} days" if expired else None
    elif plan["checkpoint"] is None:
        cause = "the pipeline has no 'checkpoint' (list the paths to carry over, or say 'checkpoint: none')"
    else:
        cause = "its last finished phase has no checkpoint"
    return cause and f"The run's work is on {run.home['id']} only, because {cause}."


def refusal(step: Step) -> str | None:
    """Why the run can't go on where its input says."""
    run, tied = step.run, why_tied(step)
    if not tied or not run.home:
        return None
    elsewhere = run.target.get("instanceId", run.home["id"]) != run.home["id"]
    if elsewhere or run.target.get("pool", run.home["pool"]) != run.home["pool"]:
        return f"{tied} Resume it there, or start over with rerunFrom set to {run.order[0]}."
    return None


def acquire(step: Step) -> Reply | None:
    """Takes a builder, decides an ending, or returns the pause before the next look."""
    activity = step.activity
    pool, wanted = _wanted(step)
    line = f"pool#{pool}" if pool else f"builder#{wanted}"
    if pool:
        known = _members(step, pool)
    else:
        known = [b] if (b := find_builder(step.table, wanted, step.run.target.get("region"))) else []
    ready = [builder for builder in known if builder.is_ready(step.now)]
    ahead = queue.ahead(step, line)
    if taken := _take_one(step, ready, ahead):
        settle_on(step, taken)
        return None

    draining = next((b for b in known if not pool and b.state == "draining" and b.is_live(step.now)), None)
    if draining:
        displace(step, draining.ref(), endings.STOPPED, draining.drain_reason or "builder_draining")
        return None

    what = f"a builder of the pool {pool}" if pool else f"the builder {wanted}"
    if ready:
        step.stop_timers("absent")
    timer, limit = ("queued", step.plan["queueSeconds"]) if ready else ("absent", step.plan["pickupSeconds"])
    if activity.displaced:
        timer, limit = "displaced", step.plan["waitSeconds"]
    waited = step.elapsed(timer)
    if waited >= limit:
        if cause := activity.displaced:
            error = f"{cause['error']} No other builder took the run within {limit} s."
            closing.end(step, endings.ENDINGS[cause["status"]], error, cause["reason"])
        elif ready:
            closing.end(step, endings.STOPPED, f"The run waited {limit} s for {what} to be free.", "queue_timeout")
        else:
            step.metric(metrics.BUILDERS_LOST)
            error = f"No agent answered for {what} within {limit} s. `phasegate builders` lists those that did."
            closing.end(step, endings.LOST, error, "builder_lost")
        return None
    # A run that nears the front looks often again, so that a builder doesn't idle while the next in line sleeps.
    calm = min(waited, step.elapsed("front")) if ahead <= 1 else waited
    seconds = min(limit - waited, max(1, min(calm / 8, max(15, limit / MAX_LOOKS))))
    queue.stay(step, line, pool, seconds)
    return step.pause(seconds, f"waiting for {what} to {'be free' if ready else 'appear'}")


def take_candidate(step: Step) -> BuilderRef | None:
    """Leases another free builder of the pool, to be checked before the run moves to it."""
    activity = step.activity
    assert activity.held
    if len(activity.tried) >= CANDIDATES_PER_ROUND:
        return None
    passed = {activity.held["key"], *activity.tried}
    members = [b for b in _members(step, activity.held["pool"]) if b.is_ready(step.now) and b.key not in passed]
    activity.candidate = _take_one(step, members, 0)
    return activity.candidate


def settle_on(step: Step, builder: BuilderRef) -> None:
    run, activity = step.run, step.activity
    if run.builder and run.builder["key"] != builder["key"]:
        reason = (activity.displaced or activity.degraded or {}).get("reason", "resumed_elsewhere")
        step.journal("moved", source=run.builder["id"], builder=builder["id"], reason=reason)
        step.event("Run Moved", fromInstanceId=run.builder["id"], instanceId=builder["id"], reason=reason)
        step.metric(metrics.RUNS_MOVED)
    if run.target.get("instanceId", builder["id"]) != builder["id"]:
        run.target = {"instanceId": builder["id"]}
    step.journal("placed", builder=builder["id"], region=builder["region"], instanceType=builder["instanceType"])
    run.builder = activity.held = builder
    activity.candidate = activity.displaced = activity.degraded = None
    activity.tried = []
    step.stop_timers("queued", "absent", "displaced", "front", "degraded")
    queue.leave(step)
    if error := leases.set_protection(builder, True):
        step.warn(f"{builder['id']} is not protected from scale-in: {error}")


def displace(step: Step, builder: BuilderRef, ending: endings.Ending, reason: str, detail: str | None = None) -> None:
    """The builder is going away or gone. The run looks for another if it may, and otherwise ends."""
    error = f"The builder {builder['id']} {detail or 'is draining: ' + reason.replace('_', ' ')}."
    if ending is endings.LOST:
        step.metric(metrics.BUILDERS_LOST)
    step.activity.checked = step.activity.degraded = None
    moving = step.settings["onDegraded"] == "move"
    if moving and (tied := why_tied(step)):
        step.warn(f"The run can't move. {tied}")
    elif moving:
        step.note(error)
        cause = {"status": ending.status, "reason": reason, "error": error}
        step.activity.displaced = {"builder": builder, "at": step.now, **cause}
        return
    closing.end(step, ending, error, reason)


def is_responsive(step: Step, builder: BuilderRef) -> bool:
    found = read_builder(step.table, builder["key"])
    return found is not None and found.is_live(step.now)


def _wanted(step: Step) -> tuple[str | None, str]:
    """A pool, or else one builder's id."""
    run = step.run
    if run.home and why_tied(step):
        return None, run.home["id"]
    if step.activity.displaced:
        return step.activity.displaced["builder"]["pool"], ""
    return run.target.get("pool"), run.target.get("instanceId", "")


def _members(step: Step, pool: str) -> list[Builder]:
    """The builder that has the workspace comes first. One that just fell silent must have been heard from since."""
    region, left = step.run.target.get("region"), step.activity.displaced
    members = [b for b in list_builders(step.table, pool) if not region or b.region in (region, None)]
    members = [b for b in members if not left or b.key != left["builder"]["key"] or b.seen_at > left["at"] + 2]
    random.shuffle(members)
    return sorted(members, key=lambda builder: builder.key != step.run.worked_on)


def _take_one(step: Step, builders: list[Builder], ahead: int) -> BuilderRef | None:
    """Leaves a free builder for each run that is ahead in the line."""
    holders = {lease.builder["key"]: lease for lease in leases.all_leases(step.table)} if builders else {}
    for builder in builders:  # this step may be a retry, or the run may just have left the builder
        if builder.key in holders and holders[builder.key].execution == step.activity.execution:
            return builder.ref()
    probes = 0 if ahead else PROBES_PER_LOOK
    for builder in builders if len(builders) > ahead else ():
        held = holders.get(builder.key)
        if held and probes:
            held, probes = _unless_dead(step, held), probes - 1
        if held or tasks.is_busy(step.table, builder.key):
            continue
        if ahead:
            ahead -= 1
        elif leases.take(step.table, leases.Lease(builder.ref(), step.run.id, step.activity.execution, step.now)):
            return builder.ref()
    return None


def _unless_dead(step: Step, lease: leases.Lease) -> leases.Lease | None:
    """A dead execution's run is closed before its lease is freed, so that its `finally` comes before our work."""
    if leases.execution_status(lease.execution, step.now - lease.since) == "RUNNING":
        return lease
    run = load_run(step.table, lease.run_id)
    if run and run.activity.execution == lease.execution:
        with suppress(Conflict):
            closing.close_if_abandoned(step.services, run)
    leases.release(step.table, lease.builder, lease.execution)
    return None
