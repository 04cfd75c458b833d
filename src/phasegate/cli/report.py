"""`phasegate report`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, RunIdArgument, StackOption
from phasegate.errors import UserError


def report(
    run_id: RunIdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The page. By default, RUN_ID.html.")
    ] = None,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Write a run's timeline, verdicts and output as one HTML page."""
    from phasegate.views.advice import next_steps
    from phasegate.views.report.page import render
    from phasegate.views.report.traffic import read_traffic
    from phasegate.views.stack import Stack
    from phasegate.views.story import tell

    found = Stack(stack)
    story = tell(found.table, found.run(run_id))
    path, now = output or Path(f"{story.run.id}.html"), time.time()
    page = render(story, read_traffic(story, now), next_steps(found, story), now)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"--output: {path} can't be written: {error.strerror}. Choose another file.") from None
    print(path)
