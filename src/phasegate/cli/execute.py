"""`phasegate execute` and `resume`. Flags are named for the input's keys, and their values are passed on as text."""

import os
from typing import Annotated, Any

import typer

from phasegate.cli.options import DEFAULT_STACK, RunIdArgument, StackOption


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


InstanceId = Annotated[str, _flag("ID", "The builder: an instance id, ext-NAME, or self for this machine.")]
Pool = Annotated[str, _flag("NAME", "Take any free builder of this pool.")]
Region = Annotated[str, _flag("NAME", "The builder's region. The stack's comes from AWS_REGION.", "--region")]
Phase = Annotated[str, _flag("NAME", "Run only this phase, or all.")]
StartPhase = Annotated[str, _flag("NAME", "Leave out the phases before this one.")]
SkipPhases = Annotated[list[str] | None, _flag("A,B", "Skip these phases.")]
Params = Annotated[list[str] | None, _flag("NAME=VALUE", "A param of the pipeline. Repeat it for more.", "--param")]
UpdateParams = Annotated[bool, typer.Option("--update-params", help="Let a known run take other params.")]
Rerun = Annotated[list[str] | None, _flag("A,B", "Do these finished phases again.")]
RerunFrom = Annotated[str, _flag("NAME", "Do this phase again, and all after it.")]
HealthCheck = Annotated[bool | None, typer.Option(help="Check the network before each phase.", show_default=False)]
Threshold = Annotated[str, _flag("PERCENT", "The drop in throughput at which the drop rule stops a run.")]
Policy = Annotated[str, _flag("auto|drop", "How the network is judged.")]
OnDegraded = Annotated[str, _flag("stop|wait|move", "What a run does when its builder fails the check.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return once the run has started.")]
Json = Annotated[
    bool, typer.Option("--json", help="Print the summary on standard output, and the rest on standard error.")
]


def execute(
    context: typer.Context,
    pipeline: Annotated[str, typer.Argument(metavar="PIPELINE", help="A deployed pipeline's name.")],
    instance_id: InstanceId = "",
    pool: Pool = "",
    region: Region = "",
    run_id: Annotated[str, _flag("ID", "Name the run. A known id resumes that run.")] = "",
    phase: Phase = "",
    start_phase: StartPhase = "",
    skip_phases: SkipPhases = None,
    params: Params = None,
    update_params: UpdateParams = False,
    rerun: Rerun = None,
    rerun_from: RerunFrom = "",
    network_health_check: HealthCheck = None,
    network_throughput_drop_threshold: Threshold = "",
    network_policy: Policy = "",
    on_degraded: OnDegraded = "",
    detach: Detach = False,
    as_json: Json = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Start a run and follow it. Ctrl-C detaches; TERM cancels the run.

    Exits 0 when every phase is done, 1 when one failed, 2 on bad input, 75 when the run stopped and can be resumed,
    and 130 when it was cancelled.
    """
    from phasegate.views.launch import launch
    from phasegate.views.request import make_request
    from phasegate.views.stack import Stack

    request = make_request(context.params, os.environ)
    raise typer.Exit(launch(Stack(stack), pipeline.strip(), request, detach=detach, as_json=as_json))


def resume(
    context: typer.Context,
    run_id: RunIdArgument,
    instance_id: InstanceId = "",
    pool: Pool = "",
    region: Region = "",
    phase: Phase = "",
    start_phase: StartPhase = "",
    skip_phases: SkipPhases = None,
    params: Params = None,
    update_params: UpdateParams = False,
    rerun: Rerun = None,
    rerun_from: RerunFrom = "",
    network_health_check: HealthCheck = None,
    network_throughput_drop_threshold: Threshold = "",
    network_policy: Policy = "",
    on_degraded: OnDegraded = "",
    detach: Detach = False,
    as_json: Json = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Go on with a run at its first unfinished phase, and follow it.

    It keeps its builder, phases, params and settings, except where a flag says otherwise. Exits as execute does.
    """
    from phasegate.views.launch import launch
    from phasegate.views.request import make_request
    from phasegate.views.stack import Stack

    request, found = make_request(context.params, {}), Stack(stack)
    raise typer.Exit(launch(found, found.run(run_id).pipeline, request, detach=detach, as_json=as_json))
