"""`phasegate logs`."""

from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, RunIdArgument, StackOption


def logs(
    run_id: RunIdArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    phase: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this phase, branch or group, or setup or finally.")
    ] = None,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Print the output of a run's phases."""
    from phasegate.views.logs import print_logs
    from phasegate.views.stack import Stack

    print_logs(Stack(stack), run_id, phase and phase.strip(), follow=follow)
