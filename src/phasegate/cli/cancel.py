"""`phasegate cancel`."""

from phasegate.cli.options import DEFAULT_STACK, RunIdArgument, StackOption


def cancel(run_id: RunIdArgument, stack: StackOption = DEFAULT_STACK) -> None:
    """Cancel a run. It can be resumed later."""
    from phasegate.views import decisions
    from phasegate.views.stack import Stack

    print(decisions.cancel(Stack(stack), run_id))
