"""The sentences that are made from a record's codes. Nothing reads them back."""

from collections.abc import Sequence
from typing import assert_never

from phasegate.controller.record import Run
from phasegate.controller.states import AwaitingApproval, Checking, CheckingAnother, Pause, Paused, State
from phasegate.fleet.model import Builder, Wish
from phasegate.health.messages import one_line


def waiting_for(state: State) -> str | None:
    """What a line does while no builder works for it."""
    if isinstance(state, AwaitingApproval):
        return f"waiting for approval of {state.phase}"
    if isinstance(state, Checking | CheckingAnother):
        return f"checking the builder before {state.phase}"
    return pausing(state.pause) if isinstance(state, Paused) else None


def pausing(pause: Pause) -> str:
    match pause.why:
        case "builder_absent":
            return f"waiting for {pause.what} to appear"
        case "builder_busy":
            return f"waiting for {pause.what} to be free"
        case "healthy_builder":
            return f"waiting for a healthy builder before {pause.what}"
        case "old_attempt":
            return f"waiting until {pause.what} has ended on {pause.where}"
        case "moment":
            return "waiting for its next step"
        case _:
            assert_never(pause.why)


def wished(wish: Wish) -> str:
    return f"a builder of the pool {wish.pool}" if wish.pool else f"the builder {wish.builder_id}"


def unable(builder: Builder, lacking: Sequence[str]) -> str:
    if "isolated" in lacking:
        cause = f" ({builder.isolation_problem})" if builder.isolation_problem else ""
        return (
            f"The pipeline is `isolated`, and {builder.id} does not isolate runs{cause}. "
            "Upgrade its agent with the stack's install command and --isolated, or choose another builder."
        )
    return (
        f"The agent on {builder.id} is too old for this pipeline's {', '.join(f'`{name}`' for name in lacking)}. "
        "Upgrade it: run the command in the stack's output PhaseGateInstallCommand there."
    )


def warnings(run: Run) -> list[str]:
    """The execution's own, and then those that follow from where the run stands."""
    found = list(run.execution.warnings)
    if allowed := [name for name in run.order if run.is_finished(name) and not run.phases[name].result["success"]]:
        found.append(f"{names(allowed)} failed, and allowFailure let the run go on.")
    if stale := [name for name in run.order if run.is_stale(name)]:
        found.append(
            f"Stale: {names(stale)} ran with other params, or before an earlier phase ran again. "
            f"Resume with rerunFrom set to {stale[0]} to run {'it' if len(stale) == 1 else 'them'} again."
        )
    if run.status == "failed" and (left := [name for name in run.failing() if run.phases[name].chosen_by]):
        found.append(
            f"The run is still failed, as the last attempt of {names(left)} failed. "
            "A plain resume goes on there, and skipPhases passes over it."
        )
    return found


def names(phases: Sequence[str]) -> str:
    return one_line(", ".join(phases), 2000)
