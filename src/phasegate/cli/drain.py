"""`phasegate drain` and `phasegate undrain`."""

from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, StackOption

BuilderArgument = Annotated[str, typer.Argument(metavar="ID", help="The builder: an EC2 instance id, or ext-NAME.")]


def drain(builder: BuilderArgument, stack: StackOption = DEFAULT_STACK) -> None:
    """Take a builder out of service. It finishes its run, and takes no other."""
    from phasegate.views import draining
    from phasegate.views.stack import Stack

    print(draining.drain(Stack(stack), builder))


def undrain(builder: BuilderArgument, stack: StackOption = DEFAULT_STACK) -> None:
    """Put a drained builder back in service."""
    from phasegate.views import draining
    from phasegate.views.stack import Stack

    print(draining.undrain(Stack(stack), builder))
