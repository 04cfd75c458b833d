"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from typing import Annotated

import typer

from phasegate import DEFAULT_STACK as DEFAULT_STACK

StackOption = Annotated[
    str, typer.Option("--stack", metavar="NAME", envvar="PHASEGATE_STACK", help="The deployed stack's name.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON on standard output.")]
RunIdArgument = Annotated[str, typer.Argument(metavar="RUN_ID", help="The run's id, as `phasegate status` lists it.")]


def whole_number(least: int, most: int | None = None) -> Callable[[str], int]:
    """A parser for an option. It also takes `30.0`, as a script that computes the value may write it."""

    def parse(value: str) -> int:
        try:
            number = int(re.sub(r"\.0+\s*$", "", str(value)))
        except ValueError:
            number = None
        if number is None or number < least or (most is not None and number > most):
            wanted = f"of {least} or more" if most is None else f"from {least} to {most}"
            raise typer.BadParameter(f"{value!r}. Give a whole number {wanted}.")
        return number

    return parse
