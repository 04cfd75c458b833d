"""What a run does next. `decide` reads and writes nothing: it asks questions, and returns a decision.

First the event is taken in by the state that waited for it. Then the line pursues one intent after another (`Proceed`,
`Look`, `Leave`) until it is in a state that has to wait again.
"""

from typing import assert_never

from phasegate.controller import journal, words
from phasegate.controller.decide import (
    approving,
    checking,
    closing,
    fastest,
    finding,
    forking,
    leaving,
    locking,
    proceeding,
    running,
    sharing,
    starting,
    yielding,
)
from phasegate.controller.decide.draft import Context, Decision, Dismissal, Draft, Leave, Look, Next, Proceed
from phasegate.controller.endings import Ending
from phasegate.controller.events import Abandoned, Event, Start, StateEnded, Swept, Throttled, Unprotected
from phasegate.controller.questions import Bell
from phasegate.controller.record import MAIN, Run
from phasegate.controller.states import (
    AwaitingApproval,
    AwaitingCredit,
    AwaitingLock,
    AwaitingNewBuilder,
    AwaitingOldAttempt,
    AwaitingTurn,
    Checking,
    CheckingAnother,
    Ended,
    Finding,
    Forked,
    Leaving,
    Paused,
    Running,
    SettingUp,
    State,
    Yielding,
)

__all__ = ["Context", "Decision", "Dismissal", "decide"]


async def decide(run: Run | None, event: Event, context: Context) -> Decision | Dismissal:
    """`run` is None only for the start of a new one."""
    if isinstance(event, Start):
        begun = await starting.begin(run, event, context)
        return begun if isinstance(begun, Dismissal) else await _step(begun, await locking.enter(begun, begun.now))
    assert run
    draft = Draft(run, MAIN, context)
    match event:
        case StateEnded():
            draft.line, state = event.line, run.execution.lines[event.line].state
            hint = await Bell(run.id, draft.line) if isinstance(state, Paused) else None
            return await _step(draft, await _take_in(draft, state, event, hint), hint)
        case Throttled():
            await yielding.on_throttle(draft, event)
        case Abandoned():
            draft.line = closing.line_to_abandon(run)
            await _settle(draft, await closing.abandon(draft, event))
        case Swept():
            await closing.collect_late(draft)
        case Unprotected():
            draft.warn(f"{event.builder.id} is not protected from scale-in: {event.error}")
        case _:
            assert_never(event)
    return draft.decision()


async def _take_in(draft: Draft, state: State, event: StateEnded, hint: str | None) -> Next:
    if isinstance(state, Paused) and event.failure and event.failure.is_fault:
        return closing.break_off(draft, state, event.failure)
    match state:
        case AwaitingLock():
            ending = proceeding.must_end(draft)
            return Leave(None, ending) if ending else await locking.enter(draft, state.since)
        case Finding():
            return Look(state.search, hint)
        case Checking():
            return await checking.on_verdict(draft, state, event)
        case CheckingAnother():
            return await checking.on_other_verdict(draft, state, event)
        case AwaitingCredit():
            return await proceeding.proceed(draft, state.stay, degraded_since=state.degraded.since)
        case AwaitingNewBuilder():
            ending = proceeding.must_end(draft)
            return (
                Leave(state.stay, ending)
                if ending
                else await fastest.weigh(draft, state.stay, state.phase, state.degraded)
            )
        case AwaitingApproval():
            return await approving.on_answer(draft, state, event.failure)
        case AwaitingOldAttempt() | AwaitingTurn():
            return Proceed(state.stay)
        case SettingUp() | Running() | Yielding():
            return await running.on_task_end(draft, state, event.failure)
        case Forked():
            return forking.join(draft, state)
        case Leaving():
            return await leaving.on_finally_end(draft, state, event.failure)
        case Ended():
            return state
        case _:
            assert_never(state)


async def _step(draft: Draft, following: Next, hint: str | None = None) -> Decision:
    """A decision that answers a call of the state machine."""
    await _settle(draft, following, hint)
    draft.change_line(step=draft.own_line.step + 1)
    draft.change_execution(steps=draft.run.execution.steps + 1)
    return draft.decision()


async def _settle(draft: Draft, following: Next, hint: str | None = None) -> None:
    was, is_branch = draft.own_line.state, draft.line != MAIN
    while isinstance(following, Proceed | Look | Leave):
        match following:
            case Proceed():
                following = await proceeding.proceed(draft, following.stay)
            case Look() if is_branch:
                following = sharing.await_turn(draft, following.search)
            case Look():
                following = await finding.look(draft, following.search, following.hint)
            case Leave(then=Ending() as ending) if is_branch:
                following = await sharing.end_branch(draft, following.stay, ending)
            case Leave():
                following = await leaving.leave(draft, following.stay, following.then)
    if isinstance(following, Paused) and not (isinstance(was, Paused) and was.pause == following.pause):
        draft.entries.append(journal.Waiting(draft.now, words.pausing(following.pause)))
    draft.change_line(state=following)
    if isinstance(draft.run.state, Forked):
        await sharing.share(draft, woken=was == forking.TURN, hint=hint)
    elif isinstance(following, Ended):
        await closing.close(draft, following.ending)
