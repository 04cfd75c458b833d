"""First come, first served among the runs that wait for one builder or one pool."""

from collections import Counter

from phasegate.aws.table import Table
from phasegate.controller.step import Step

PARTITION = "queue"
LATE_SECONDS = 20
"""A waiter that is this late for its next look has died, and holds nobody up."""


def ahead(step: Step, line: str) -> int:
    """How many runs have waited longer in this line."""
    ticket = step.activity.queue_ticket
    mine = ticket if ticket and ticket.startswith(f"{line}#") else "~"
    return sum(row["sk"] < mine and row["expiresAt"] > step.now for row in step.table.query(PARTITION, f"{line}#"))


def stay(step: Step, line: str, pool: str | None, seconds: float) -> None:
    if not (step.activity.queue_ticket or "").startswith(f"{line}#"):
        leave(step)
        step.activity.queue_ticket = f"{line}#{step.new_id()}"
    expires = int(step.now + seconds + LATE_SECONDS)
    step.rows.append({"pk": PARTITION, "sk": step.activity.queue_ticket, "expiresAt": expires, "pool": pool or ""})


def leave(step: Step) -> None:
    if ticket := step.activity.queue_ticket:
        step.afterwards.append(lambda: step.table.delete(PARTITION, ticket))
        step.activity.queue_ticket = None


def waiting_by_pool(table: Table, now: float) -> Counter[str]:
    """Only the runs that a new builder would help: not those that need one builder in particular."""
    return Counter(row["pool"] for row in table.query(PARTITION, "pool#") if row["expiresAt"] > now)
