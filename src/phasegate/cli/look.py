"""`phasegate status`, `logs`, `artifacts`, `report` and `builders`, which change nothing in AWS."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, RunIdArgument, StackOption, whole_number
from phasegate.errors import UserError


def status(
    run_id: Annotated[str | None, typer.Argument(metavar="RUN_ID", help="Without it, lists recent runs.")] = None,
    limit: Annotated[
        int, typer.Option(parser=whole_number(1, 1000), metavar="N", help="How many runs to list, up to 1000.")
    ] = 20,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Show where a run stands, why, and what to do next."""
    from phasegate.console import shapes
    from phasegate.console.printer import Printer, warn
    from phasegate.console.stack import Stack
    from phasegate.console.status import recent_runs, show_run, show_runs
    from phasegate.console.story import tell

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


def logs(
    run_id: RunIdArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
    phase: Annotated[str | None, typer.Option(metavar="NAME", help="Only this phase, or setup or finally.")] = None,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Print the output of a run's phases."""
    from phasegate.console.logs import print_logs
    from phasegate.console.stack import Stack

    print_logs(Stack(stack), run_id, phase and phase.strip(), follow=follow)


def artifacts(
    run_id: RunIdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="The folder. By default, RUN_ID-artifacts.")
    ] = None,
    as_json: JsonOption = False,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Fetch a run's artifacts and impact reports. Exits 1 if any is missing."""
    from phasegate.console.artifacts import fetch
    from phasegate.console.printer import warn
    from phasegate.console.stack import Stack
    from phasegate.console.story import tell
    from phasegate.console.text import plain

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


def report(
    run_id: RunIdArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The page. By default, RUN_ID.html.")
    ] = None,
    stack: StackOption = DEFAULT_STACK,
) -> None:
    """Write a run's timeline, verdicts and output as one HTML page."""
    from phasegate.console.report.page import render
    from phasegate.console.report.traffic import read_traffic
    from phasegate.console.stack import Stack
    from phasegate.console.status import next_steps
    from phasegate.console.story import tell

    found = Stack(stack)
    story = tell(found.table, found.run(run_id))
    path, now = output or Path(f"{story.run.id}.html"), time.time()
    page = render(story, read_traffic(story, now), next_steps(found, story), now)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"--output: {path} can't be written: {error.strerror}. Choose another file.") from None
    print(path)


def builders(as_json: JsonOption = False, stack: StackOption = DEFAULT_STACK) -> None:
    """List the builders, and what each is doing."""
    from phasegate.console.fleet import Fleet
    from phasegate.console.printer import Printer
    from phasegate.console.stack import Stack

    fleet = Fleet(Stack(stack))
    if as_json:
        print(json.dumps(fleet.as_json()))
    else:
        fleet.show(Printer())
