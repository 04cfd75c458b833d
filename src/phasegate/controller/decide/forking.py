"""A group: the run's line opens a line for each branch, and takes up their endings when all have ended."""

from dataclasses import replace

from phasegate.controller.decide import analysis, conditions, leaving, results
from phasegate.controller.decide.draft import Draft, Leave, Look, Next, Proceed
from phasegate.controller.record import MAIN, Line
from phasegate.controller.states import AwaitingTurn, Ended, Forked, Pause, Search, Stay
from phasegate.health.messages import one_line

TURN = AwaitingTurn(Pause("turn", seconds=86400))
"""Whoever gives a branch its builder rings its bell, so it needn't look."""
GRAVITY = ("failed", "broken", "refused", "lost", "stopped", "cancelled")


async def fork(draft: Draft, stay: Stay, group: str) -> Next:
    """Skips come first, in a round of their own: the group's approval is asked only if a branch is left to run."""
    run, chosen = draft.run, {*draft.run.chosen()}
    due = [name for name in draft.plan["groups"][group]["branches"] if name in chosen and not run.is_finished(name)]
    for name in due:
        if name in run.selection.skip_phases:
            results.skip(draft, name, "listed")
        elif reason := conditions.unmet(draft, draft.phase(name)):
            results.skip(draft, name, "params", reason)
        elif await analysis.is_untouched(draft, draft.phase(name)):
            results.skip(draft, name, "unchanged")
    if any(map(draft.run.is_finished, due)):
        return Proceed(stay)
    # Their steps begin above any earlier line's, so that a late call of an earlier fork can't pass for theirs.
    steps = draft.run.execution.steps + len(draft.plan["groups"][group]["branches"]) // 2 + 1
    draft.change_execution(steps=steps, lines={**draft.run.execution.lines, **dict.fromkeys(due, Line(TURN, steps))})
    return Forked(group, replace(stay, checked=None), Search(draft.now))


def join(draft: Draft, forked: Forked) -> Next:
    """If the group lost all of its builders and may go on, the run finds another, and forks again."""
    states = [line.state for line in draft.run.execution.lines.values()]
    endings = {state.ending: None for state in states if isinstance(state, Ended) and state.ending.status in GRAVITY}
    draft.change_execution(lines={MAIN: draft.own_line})
    if forked.stay:
        leaving.adopt(draft, forked.stay.builder)
    if endings:
        first = min(endings, key=lambda ending: (GRAVITY.index(ending.status), ending != forked.halt))
        errors = dict.fromkeys(ending.error or "" for ending in (first, *endings) if ending.status == first.status)
        return Leave(forked.stay, replace(first, error=one_line("; ".join(errors), 2000)))
    if forked.search.displacement and not forked.stay:
        return Look(Search(draft.now, forked.search.displacement))
    return Proceed(forked.stay)
