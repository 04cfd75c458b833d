"""`phasegate builders`."""

import json
import sys
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, StackOption


def builders(
    pipeline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Work out the credit by this pipeline's bandwidth settings.")
    ] = None,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """List the builders, with their credit, and what each is doing."""
    from phasegate.views.builders import Fleet
    from phasegate.views.printer import Printer
    from phasegate.views.stack import Stack

    fleet = Fleet(Stack(stack), pipeline and pipeline.strip())
    if as_json:
        print(json.dumps(fleet.as_json()))
    else:
        fleet.show(Printer())
    for gap in fleet.gaps:
        print(f"phasegate: {gap}", file=sys.stderr)
