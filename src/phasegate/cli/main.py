"""Registers the commands, and turns expected errors into messages.

`--help` imports every module of this package, so they import the rest of phasegate only inside their commands.
"""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from phasegate import __version__
from phasegate.cli import (
    agent,
    approve,
    artifacts,
    builders,
    cancel,
    check,
    clean,
    demo,
    doctor,
    drain,
    execute,
    impact,
    local,
    logs,
    replay,
    report,
    scan,
    simulate,
    status,
    validate,
)
from phasegate.errors import UserError

BUG, INTERRUPTED, BROKEN_PIPE = 70, 130, 141


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer would answer a broken pipe with exit code 1, which here means that a phase failed."""
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            for stream in (sys.stdout, sys.stderr):  # Python flushes them again on its way out
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise typer.Exit(BROKEN_PIPE) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"phasegate {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run long jobs on EC2 builders in phases, with a health gate before each one."""


app.command()(demo.demo)
app.command()(scan.scan)
app.command()(simulate.simulate)
app.command()(validate.validate)
app.command()(execute.execute)
app.command()(execute.resume)
app.command()(cancel.cancel)
app.command()(approve.approve)
app.command()(approve.reject)
app.command()(status.status)
app.command()(logs.logs)
app.command()(artifacts.artifacts)
app.command()(report.report)
app.command()(builders.builders)
app.command()(clean.clean)
app.command()(drain.drain)
app.command()(drain.undrain)
app.command()(doctor.doctor)
app.command()(check.check)
app.command()(agent.agent)
app.command()(replay.replay)
app.command()(impact.impact)
app.add_typer(local.local_app, name="local")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors == "strict":
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="phasegate")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        sys.exit(_report(error))


def _report(error: Exception) -> int:
    from phasegate.views.text import plain

    expected: UserError | None
    if isinstance(error, UserError):
        expected = error
    else:
        from phasegate.aws.failures import explain

        expected = explain(error)
    if expected is None:
        sys.excepthook(type(error), error, error.__traceback__)
        return BUG
    print("phasegate:", "\n".join(map(plain, str(expected).split("\n"))), file=sys.stderr)
    return expected.exit_code
