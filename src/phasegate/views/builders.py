"""`builders`: the agents that have registered, and what each is doing."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from phasegate.controller.store import OPEN_LIST, listed_runs, load_run
from phasegate.controller.sweep import waiting_by_pool
from phasegate.fleet import seats
from phasegate.fleet.builders import Builder, registered
from phasegate.views.printer import Part, Printer, marked
from phasegate.views.stack import Stack
from phasegate.views.text import count, duration, iso, words


class Fleet:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        with ThreadPoolExecutor(10) as pool:
            found = list(pool.map(partial(seats.inspect, stack.table), registered(stack.table)))
        self._now = time.time()
        self.builders = sorted((seat.builder for seat in found if seat.builder), key=lambda b: (b.pool, b.id))
        self._runs = {seat.key: seat.lease.run_id for seat in found if seat.lease}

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
        table = self._stack.table
        with ThreadPoolExecutor(10) as threads:
            runs = list(threads.map(partial(load_run, table), listed_runs(table, OPEN_LIST)))
        for pool, waiting in sorted(waiting_by_pool(filter(None, runs)).items()):
            printer.say(f"The pool {pool} has {count(waiting, 'run')} waiting for a builder.")
