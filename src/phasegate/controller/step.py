"""One call of the controller: it gathers its changes, writes them at once, and only then acts on the world."""

import logging
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

from phasegate.aws.table import Row
from phasegate.controller import notices
from phasegate.controller.record import Entry, Run, save_run
from phasegate.controller.services import Services
from phasegate.fleet import leases
from phasegate.fleet.builders import BuilderRef
from phasegate.health.messages import one_line
from phasegate.pipeline.plan import Phase

Reply = dict[str, Any]
"""The state machine's next state, as `next`, and what that state reads."""
MAX_REMARKS = 10
log = logging.getLogger("phasegate")


class Step:
    def __init__(self, services: Services, run: Run) -> None:
        self.services, self.table, self.run = services, services.table, run
        self.activity = run.activity
        self.plan = services.plan(run.plan)
        self.settings = self.plan["settings"] | run.overrides
        self.now = services.clock()
        self.rows: list[Row] = []
        self.afterwards: list[Callable[[], None]] = []
        self._entries: list[Entry] = []
        self._ids = 0

    def phase(self, name: str) -> Phase:
        return next(phase for phase in self.plan["phases"] if phase["name"] == name)

    def new_id(self) -> str:
        """Unguessable, and sorts by time: an agent takes its tasks in the order of their ids."""
        self._ids += 1
        return f"{int(self.now * 1000):014d}{self._ids}-{secrets.token_hex(8)}"

    def journal(self, kind: str, /, **fields: Any) -> None:
        self._entries.append({"type": kind, "at": self.now, **fields})

    def note(self, text: str) -> None:
        self._remark("note", self.activity.notes, text)

    def warn(self, text: str) -> None:
        log.warning(text)
        self._remark("warning", self.activity.warnings, text)

    def event(self, detail_type: str, **detail: Any) -> None:
        detail = {"runId": self.run.id, "executionArn": self.activity.execution, **detail}
        self.afterwards.append(partial(notices.publish_event, self.services, detail_type, self.run.pipeline, detail))

    def metric(self, name: str, value: float = 1) -> None:
        self.afterwards.append(partial(self.services.metric, name, value, {"Pipeline": self.run.pipeline}))

    def release(self, builder: BuilderRef) -> None:
        """Frees the lease once the step is saved, unless the step has taken the builder again by then."""

        def free() -> None:
            if all(not kept or kept["key"] != builder["key"] for kept in (self.activity.held, self.activity.candidate)):
                leases.release(self.table, builder, self.activity.execution)

        self.afterwards.append(free)

    def elapsed(self, timer: str) -> float:
        """Starts the timer if it isn't running."""
        return self.now - self.activity.timers.setdefault(timer, self.now)

    def stop_timers(self, *timers: str) -> None:
        for timer in timers:
            self.activity.timers.pop(timer, None)

    def await_(self, what: str, state: str, **fields: Any) -> Reply:
        self.activity.awaiting = what
        return {"next": state, **fields}

    def pause(self, seconds: float, why: str) -> Reply:
        if self.activity.reply.get("why") != why:
            self.journal("waiting", text=why)
        return self.await_("pause", "Pause", seconds=max(1, round(seconds)), why=why)

    def commit(self) -> None:
        save_run(self.table, self.run, self._entries, self.rows, self.now)
        for action in self.afterwards:
            action()

    def _remark(self, kind: str, remarks: list[str], text: str) -> None:
        text = one_line(text, 400)
        if text not in remarks:
            self.journal(kind, text=text)
            remarks[:] = [*remarks, text][-MAX_REMARKS:]
