"""`builders`: the agents that have registered, and what each is doing."""

import time
from typing import Any

from phasegate.controller import queue
from phasegate.fleet import leases
from phasegate.fleet.builders import Builder, list_builders
from phasegate.views.printer import Part, Printer, marked
from phasegate.views.stack import Stack
from phasegate.views.text import count, duration, iso, words


class Fleet:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self.builders = sorted(list_builders(stack.table), key=lambda builder: (builder.pool, builder.id))
        self._now = time.time()
        self._runs = {lease.builder["key"]: lease.run_id for lease in leases.all_leases(stack.table)}

    def status(self, builder: Builder) -> str:
        if not builder.is_live(self._now):
            return "stopped" if builder.state == "stopped" else "silent"
        return "draining" if builder.state != "ready" else "busy" if builder.key in self._runs else "ready"

    def as_json(self) -> list[dict[str, Any]]:
        """These keys are public."""
        return [
            {
                "instanceId": builder.id,
                "pool": builder.pool,
                "status": self.status(builder),
                "runId": self._runs.get(builder.key),
                "drainReason": builder.drain_reason,
                "region": builder.region,
                "zone": builder.zone,
                "instanceType": builder.instance_type,
                "version": builder.version,
                "seenAt": iso(builder.seen_at),
            }
            for builder in self.builders
        ]

    def show(self, printer: Printer) -> None:
        rows: list[list[Part]] = [
            [
                *(b.id, b.pool, marked(self.status(b)), b.instance_type or "-", b.zone or "-", b.version or "-"),
                f"{duration(self._now - b.seen_at)} ago",
                ", ".join(filter(None, (self._runs.get(b.key), words(b.drain_reason or "")))),
            ]
            for b in self.builders
        ]
        if rows:
            printer.table(rows, header=("BUILDER", "POOL", "STATUS", "TYPE", "ZONE", "AGENT", "SEEN", "RUN"))
        else:
            printer.say(f"No agent has registered. Start one with: {self._stack.command('agent', '--workdir', 'DIR')}")
        for pool, waiting in sorted(queue.waiting_by_pool(self._stack.table, self._now).items()):
            printer.say(f"The pool {pool} has {count(waiting, 'run')} waiting for a builder.")
