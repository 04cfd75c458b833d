"""Wakes a paused line. Its bell is the row in which its pause posts the task token.

A pause can post only where there is no row. So a bell that is rung a moment too early ends the pause at once, and no
ring is lost between the line's last look, before which the bell is reset, and its sleep.
"""

from phasegate.aws.table import Table
from phasegate.controller.replies import BELLS
from phasegate.controller.world import World


def ring(world: World, run_id: str, line: str, builder: str | None = None) -> None:
    values = {"expiresAt": int(world.now()) + 86400, **({"builder": builder} if builder else {})}
    world.table.update(BELLS + run_id, line, values, None)
    if token := (world.table.get(BELLS + run_id, line) or {}).get("token"):
        world.call_back(token)


def reset(table: Table, run_id: str, line: str) -> str | None:
    """Returns the key of the builder for which it was rung."""
    row = table.get(BELLS + run_id, line)
    if row:
        table.delete(BELLS + run_id, line)
    return row.get("builder") if row else None
