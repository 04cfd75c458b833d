"""Takes a builder out of service, and puts it back. It outlasts the agent's restarts."""

import time

from phasegate.agent.doorbell import Doorbell
from phasegate.errors import UserError
from phasegate.fleet import seats
from phasegate.fleet.builders import find_builder
from phasegate.fleet.model import DRAINED, Builder
from phasegate.pipeline.request import as_builder_id
from phasegate.pipeline.values import read_option
from phasegate.views.stack import Stack
from phasegate.views.text import words


def drain(stack: Stack, given: str) -> str:
    builder = _find(stack, given)
    seats.drain(stack.table, builder.key, time.time())
    Doorbell(stack.table, builder.key).ring()
    lease = seats.lease_of(stack.table, builder.key)
    doing = f"finishes the run {lease.run_id}, and takes no other" if lease else "has no run, and takes none"
    return f"{builder.id} {doing}. To put it back: {stack.command('undrain', builder.id)}"


def undrain(stack: Stack, given: str) -> str:
    builder = _find(stack, given)
    was = seats.inspect(stack.table, builder.key).builder
    seats.undrain(stack.table, builder.key)
    Doorbell(stack.table, builder.key).ring()
    if builder.drain_reason:
        return f"{builder.id} is still draining, by its agent's own word: {words(builder.drain_reason)}."
    return f"{builder.id} {'takes runs again' if was and was.drain_reason == DRAINED else 'was not drained'}."


def _find(stack: Stack, given: str) -> Builder:
    name = read_option("ID", as_builder_id, given)
    if builder := find_builder(stack.table, name):
        return builder
    raise UserError(f"ID: no agent has registered {name}. `{stack.command('builders')}` lists those that have.")
