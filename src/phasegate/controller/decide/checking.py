"""Acts on the gate's verdict: go on, try another builder, wait, or stop."""

import math
from dataclasses import replace

from phasegate.controller import journal, metrics
from phasegate.controller.decide import leaving, tasks, workspace
from phasegate.controller.decide.draft import Draft, Leave, Next, Proceed
from phasegate.controller.decide.survey import survey
from phasegate.controller.events import StateEnded
from phasegate.controller.states import AwaitingCredit, Checking, CheckingAnother, Degraded, Move, Pause, Stay
from phasegate.fleet.model import Builder, BuilderRef, Wish
from phasegate.health import messages
from phasegate.health.interface import CheckResult

CANDIDATES_PER_ROUND = 5


async def on_verdict(draft: Draft, state: Checking, event: StateEnded) -> Next:
    verdict = _take_verdict(draft, state.phase, state.stay.builder, event)
    draft.change_execution(health=verdict)
    if not verdict["shouldStop"]:
        return Proceed(replace(state.stay, checked=state.phase))
    return await _on_degraded(draft, state.stay, state.phase, Degraded(verdict, state.degraded_since or draft.now))


async def on_other_verdict(draft: Draft, state: CheckingAnother, event: StateEnded) -> Next:
    verdict, degraded = _take_verdict(draft, state.phase, state.candidate, event), state.degraded
    if not verdict["shouldStop"]:
        draft.change_execution(health=verdict)
        return Leave(state.stay, Move(Stay(state.candidate, checked=state.phase), degraded.verdict["reason"]))
    leaving.release(draft, state.candidate)
    return await _on_degraded(
        draft, state.stay, state.phase, replace(degraded, tried=(*degraded.tried, state.candidate.key))
    )


async def others(draft: Draft, stay: Stay, wanted: int, tried: tuple[str, ...] = ()) -> list[Builder]:
    """Free builders of the same pool, to which the line could move."""
    wish = Wish(stay.builder.pool, None, draft.run.target.region, tasks.features(draft.plan))
    return (await survey(draft, wish, wanted, shunned=dict.fromkeys((stay.builder.key, *tried), math.inf))).free


async def _on_degraded(draft: Draft, stay: Stay, phase: str, degraded: Degraded) -> Next:
    policy, verdict = draft.settings["onDegraded"], degraded.verdict
    may_move = policy == "move" or (draft.run.target.pool and draft.run.worked_on is None)
    if policy == "move" and (tied := workspace.why_tied(draft)):
        draft.warn(f"The run can't move, so it waits. {tied}")
    elif (
        may_move
        and len(degraded.tried) < CANDIDATES_PER_ROUND
        and (free := await others(draft, stay, 1, degraded.tried))
    ):
        leaving.take(draft, free[0].ref())
        return CheckingAnother(stay, phase, free[0].ref(), degraded)
    limit, first, waited = draft.plan["waitSeconds"], draft.plan["recheckSeconds"], draft.now - degraded.since
    if policy != "stop" and waited < limit:
        seconds = max(1, round(min(waited + first, max(first, 300, limit / 50), limit - waited)))
        return AwaitingCredit(stay, Degraded(verdict, degraded.since), Pause("healthy_builder", phase, "", seconds))
    return Leave(stay, draft.ending("stopped", messages.stop_error(verdict, phase), verdict["reason"]))


def _take_verdict(draft: Draft, phase: str, builder: BuilderRef, event: StateEnded) -> CheckResult:
    failure = f"{event.failure.error}: {event.failure.cause}" if event.failure else "no verdict"
    verdict = event.verdict or messages.unavailable(f"the check Lambda failed with {failure}")
    draft.entries.append(journal.Checked(draft.now, phase, builder.id, verdict))
    if warning := verdict.get("warning"):
        draft.warn(warning, echo=not verdict["available"])
    if builder.region:
        draft.count(metrics.GATE_UNAVAILABLE, int(not verdict["available"] or "unknown" in verdict["checks"].values()))
    return verdict
