"""`phasegate artifacts`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, RunIdArgument, StackOption
from phasegate.errors import UserError


def artifacts(
    run_id: RunIdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder. By default, RUN_ID-artifacts.")
    ] = None,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Fetch a run's artifacts and impact reports. Exits 1 if any is missing."""
    from phasegate.views.artifacts import fetch
    from phasegate.views.printer import warn
    from phasegate.views.stack import Stack
    from phasegate.views.story import tell
    from phasegate.views.text import plain

    if output and output.exists() and not output.is_dir():
        raise UserError(f"--output: {output} is a file. Name a folder.")
    found = Stack(stack)
    story = tell(found.table, found.run(run_id))
    haul = fetch(found.deployment.bucket, story, output or Path(f"{story.run.id}-artifacts"))
    if as_json:
        print(
            json.dumps(
                [{"phase": f.phase, "attempt": f.attempt, "path": str(f.path), "bytes": f.size} for f in haul.files]
            )
        )
    else:
        for file in haul.files:
            print(plain(str(file.path)))
    problems = [*story.gaps, *haul.problems]
    for text in problems or ([] if haul.files else [f"run {story.run.id} has stored no artifacts."]):
        warn(text)
    raise typer.Exit(1 if problems else 0)
