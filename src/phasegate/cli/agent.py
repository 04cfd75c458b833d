"""`phasegate agent`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from phasegate.agent import DRAIN_SECONDS
from phasegate.cli.options import DEFAULT_STACK, StackOption, whole_number


def agent(
    workdir: Annotated[Path, typer.Option(help="Where workspaces are kept.")],
    pool: Annotated[str, typer.Option(help="The pool that this builder joins.")] = "default",
    name: Annotated[str | None, typer.Option(help="Off EC2: register as ext-NAME.")] = None,
    drain_seconds: Annotated[
        int,
        typer.Option(parser=whole_number(0), metavar="N", help="How long a phase may go on after TERM or scale-in."),
    ] = DRAIN_SECONDS,
    table: Annotated[str | None, typer.Option(help="The stack's table, in place of a look-up by --stack.")] = None,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Run phases on this builder. TERM drains it; a second TERM ends a running phase at once."""
    options = {
        "workdir": workdir,
        "pool": pool,
        "name": name,
        "table": table,
        "stack": stack,
        "drain-seconds": drain_seconds,
    }
    flags = [f"--{flag}={value}" for flag, value in options.items() if value is not None]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "phasegate.agent", *flags])
