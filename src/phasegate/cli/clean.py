"""`phasegate clean`."""

import sys
import time
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, StackOption, span_of_time
from phasegate.errors import UserError


def clean(
    older_than: Annotated[
        float, typer.Option(parser=span_of_time, metavar="90d", help="Only runs that ended at least this long ago.")
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Delete old runs, with their checkpoints, artifacts and impact reports. An active run is never touched."""
    from phasegate.views.clean import Cleaner, show_plan
    from phasegate.views.printer import Printer
    from phasegate.views.stack import Stack

    found = Stack(stack)
    cleaner = Cleaner(found.table, found.deployment.bucket)
    runs, notes = cleaner.old_runs(time.time() - older_than), cleaner.unfinished()
    if not (runs or notes):
        print("No run ended that long ago, so there is nothing to delete.")
        return
    show_plan(Printer(), runs, notes)
    print(cleaner.clean(runs, notes) if yes or _is_confirmed() else "Nothing was deleted.")


def _is_confirmed() -> bool:
    print("Delete? [y/N] ", end="", flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        print()
        raise UserError("nothing was deleted, as nobody answered. Add --yes to delete without being asked.")
    return answer.strip().lower() in ("y", "yes")
