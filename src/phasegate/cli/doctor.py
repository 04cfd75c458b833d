"""`phasegate doctor`."""

import json
from dataclasses import asdict

import typer

from phasegate.cli.options import DEFAULT_STACK, JsonOption, StackOption


def doctor(as_json: JsonOption = False, stack: StackOption = DEFAULT_STACK) -> None:
    """Check credentials, the stack, agents, metrics and IMDS. Names each fix, and exits 1 on a problem."""
    from phasegate.views.doctor import PROBLEM, examine, show
    from phasegate.views.printer import Printer

    findings = list(examine(stack))
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    else:
        show(Printer(), findings)
    raise typer.Exit(int(any(finding.status == PROBLEM for finding in findings)))
