"""`phasegate status`."""

import json
from functools import partial
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, StackOption, span_of_time, whole_number
from phasegate.errors import UserError


def status(
    run_id: Annotated[str | None, typer.Argument(metavar="RUN_ID", help="Without it, lists recent runs.")] = None,
    limit: Annotated[
        int, typer.Option(parser=whole_number(1, 1000), metavar="N", help="How many runs to list, up to 1000.")
    ] = 20,
    pipeline: Annotated[str, typer.Option(metavar="NAME", help="List only this pipeline's runs.")] = "",
    statuses: Annotated[
        list[str] | None, typer.Option("--status", metavar="A,B", help="List only these, such as running or failed.")
    ] = None,
    since: Annotated[
        float | None, typer.Option(parser=span_of_time, metavar="1h", help="List only runs that started within this.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep the list live, until Ctrl-C.")] = False,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Show where a run stands, why, and what to do next."""
    from phasegate.controller.endings import OUTCOMES
    from phasegate.controller.record import RUNNING
    from phasegate.pipeline.values import as_choice, read_option
    from phasegate.views import shapes
    from phasegate.views.listing import Filter, Listing
    from phasegate.views.printer import Printer
    from phasegate.views.stack import Stack
    from phasegate.views.status import show_run
    from phasegate.views.story import tell

    as_status = partial(as_choice, choices=(RUNNING, *OUTCOMES))
    words = " ".join(statuses or ()).replace(",", " ").split()
    wanted = Filter(pipeline.strip() or None, tuple(read_option("--status", as_status, word) for word in words), since)
    if run_id is None:
        Listing(Stack(stack), wanted, limit).show(Printer(), as_json=as_json, watch=watch)
        return
    if watch or wanted != Filter():
        raise UserError(
            "--pipeline, --status, --since and --watch are for the list of runs. "
            "Leave out RUN_ID, or follow that run with `phasegate logs RUN_ID --follow`."
        )
    found = Stack(stack)
    story = tell(found.table, found.run(run_id))
    if as_json:
        print(json.dumps(shapes.whole(found, story)))
    else:
        show_run(Printer(), found, story)
