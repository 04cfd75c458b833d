"""`phasegate builders`."""

import json

from phasegate.cli.options import DEFAULT_STACK, JsonOption, StackOption


def builders(as_json: JsonOption = False, stack: StackOption = DEFAULT_STACK) -> None:
    """List the builders, and what each is doing."""
    from phasegate.views.builders import Fleet
    from phasegate.views.printer import Printer
    from phasegate.views.stack import Stack

    fleet = Fleet(Stack(stack))
    if as_json:
        print(json.dumps(fleet.as_json()))
    else:
        fleet.show(Printer())
