"""Ends a run's record: at its execution's last step, or for an execution that had no last step."""

from phasegate.controller import journal, notices
from phasegate.controller.decide import caches, finding, leaving, results
from phasegate.controller.decide.draft import Draft, Leave
from phasegate.controller.endings import Ending
from phasegate.controller.events import Abandoned, Failure
from phasegate.controller.states import Ended, Finding, Leaving, State, reserved_by, stay_of
from phasegate.controller.summary import summarise


def close(draft: Draft, ending: Ending) -> None:
    """The ending speaks of the execution's phases. The run has not succeeded while any phase's last attempt failed."""
    draft.change_run(status="failed" if ending.status == "succeeded" and draft.run.failing() else ending.status)
    if draft.run.status == "succeeded":
        caches.keep(draft)
    summary = summarise(draft.run, ending)
    draft.change_run(summary=summary)
    draft.entries.append(journal.Closed(draft.now, ending.status, ending.error, ending.phase, ending.reason))
    draft.effects += notices.ending(
        draft.context.stack, draft.run.pipeline, draft.run.execution.arn, summary, draft.run
    )


async def abandon(draft: Draft, event: Abandoned) -> Leave:
    state = draft.run.execution.lines[draft.line].state
    if isinstance(state, Leaving):
        await leaving.stop_waiting(draft, state)
    await results.collect(
        draft, [results.give_up_on(draft, attempt) for attempt in draft.run.unreported.values()], revoke=True
    )
    _let_go(draft, state)
    return Leave(None if isinstance(state, Leaving) else stay_of(state), cut_off(draft.next_phase(), event))


def cut_off(phase: str | None, event: Abandoned) -> Ending:
    if event.status == "ABORTED":
        return Ending("cancelled", "The run was cancelled.", phase=phase)
    return Ending("broken", f"The execution ended as {event.status} before the run did. See its history.", phase=phase)


def break_off(draft: Draft, state: State, failure: Failure) -> Leave:
    _let_go(draft, state)
    return Leave(stay_of(state), leaving.broken(draft, "that pauses the run", failure))


async def collect_late(draft: Draft) -> None:
    state = draft.run.state
    assert isinstance(state, Ended)
    await results.collect(draft, draft.run.unreported.values())
    if draft.entries:
        draft.change_run(summary=summarise(draft.run, state.ending))


def _let_go(draft: Draft, state: State) -> None:
    """Of all that the line holds besides its builder."""
    if reserved := reserved_by(state):
        leaving.release(draft, reserved)
    if isinstance(state, Finding) and state.search.ticket:
        finding.quit_queue(draft, state.search.ticket)
