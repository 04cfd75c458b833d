"""`phasegate status`."""

import json
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, StackOption, whole_number


def status(
    run_id: Annotated[str | None, typer.Argument(metavar="RUN_ID", help="Without it, lists recent runs.")] = None,
    limit: Annotated[
        int, typer.Option(parser=whole_number(1, 1000), metavar="N", help="How many runs to list, up to 1000.")
    ] = 20,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Show where a run stands, why, and what to do next."""
    from phasegate.views import shapes
    from phasegate.views.printer import Printer, warn
    from phasegate.views.stack import Stack
    from phasegate.views.status import recent_runs, show_run, show_runs
    from phasegate.views.story import tell

    found = Stack(stack)
    if run_id is not None:
        story = tell(found.table, found.run(run_id))
        if as_json:
            print(json.dumps(shapes.whole(found, story)))
        else:
            show_run(Printer(), found, story)
        return
    stories = recent_runs(found, limit)
    if as_json:
        print(json.dumps([shapes.brief(story) for story in stories]))
    else:
        show_runs(Printer(), found, stories)
    for story in (story for story in stories if story.gaps):
        warn(f"{story.run.id}: {' '.join(story.gaps)}")
