"""What a run does next. `decide` reads and writes nothing: it asks questions, and returns a decision.

First the event is taken in by the state that waited for it. Then the line pursues one intent after another (`Proceed`,
`Look`, `Leave`) until it is in a state that has to wait again.
"""

from typing import assert_never

from phasegate.controller import journal, words
from phasegate.controller.decide import approving, checking, closing, finding, leaving, proceeding, running, starting
from phasegate.controller.decide.draft import Context, Decision, Dismissal, Draft, Leave, Look, Next, Proceed
from phasegate.controller.events import Abandoned, Event, Start, StateEnded, Swept, Unprotected
from phasegate.controller.questions import Bell
from phasegate.controller.record import MAIN, Run
from phasegate.controller.states import (
    AwaitingApproval,
    AwaitingCredit,
    AwaitingOldAttempt,
    Checking,
    CheckingAnother,
    Ended,
    Finding,
    Leaving,
    Paused,
    Running,
    SettingUp,
    State,
)

__all__ = ["Context", "Decision", "Dismissal", "decide"]


async def decide(run: Run | None, event: Event, context: Context) -> Decision | Dismissal:
    """`run` is None only for the start of a new one."""
    if isinstance(event, Start):
        draft = await starting.begin(run, event, context)
        return draft if isinstance(draft, Dismissal) else await _settle(draft, Proceed(None), steps=1)
    assert run
    draft = Draft(run, event.line if isinstance(event, StateEnded) else MAIN, context)
    match event:
        case StateEnded():
            return await _settle(draft, await _take_in(draft, run.execution.lines[event.line].state, event), steps=1)
        case Abandoned():
            return await _settle(draft, await closing.abandon(draft, event), steps=0)
        case Swept():
            await closing.collect_late(draft)
        case Unprotected():
            draft.warn(f"{event.builder.id} is not protected from scale-in: {event.error}")
        case _:
            assert_never(event)
    return draft.decision()


async def _take_in(draft: Draft, state: State, event: StateEnded) -> Next:
    hint = await Bell(draft.run.id, draft.line) if isinstance(state, Paused) else None
    if isinstance(state, Paused) and event.failure and event.failure.is_fault:
        return closing.break_off(draft, state, event.failure)
    match state:
        case Finding():
            return Look(state.search, hint)
        case Checking():
            return await checking.on_verdict(draft, state, event)
        case CheckingAnother():
            return await checking.on_other_verdict(draft, state, event)
        case AwaitingCredit():
            return await proceeding.proceed(draft, state.stay, degraded_since=state.degraded.since)
        case AwaitingApproval():
            return await approving.on_answer(draft, state, event.failure)
        case AwaitingOldAttempt():
            return Proceed(state.stay)
        case SettingUp() | Running():
            return await running.on_task_end(draft, state, event.failure)
        case Leaving():
            return await leaving.on_finally_end(draft, state, event.failure)
        case Ended():
            return state
        case _:
            assert_never(state)


async def _settle(draft: Draft, following: Next, steps: int) -> Decision:
    while isinstance(following, Proceed | Look | Leave):
        match following:
            case Proceed():
                following = await proceeding.proceed(draft, following.stay)
            case Look():
                following = await finding.look(draft, following.search, following.hint)
            case Leave():
                following = await leaving.leave(draft, following.stay, following.then)
    line = draft.run.execution.lines[draft.line]
    if isinstance(following, Paused) and not (isinstance(line.state, Paused) and line.state.pause == following.pause):
        draft.entries.append(journal.Waiting(draft.now, words.pausing(following.pause)))
    draft.change_line(state=following, step=line.step + steps)
    if isinstance(following, Ended):
        closing.close(draft, following.ending)
    return draft.decision()
