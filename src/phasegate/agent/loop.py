"""The agent's main loop: takes the tasks in the builder's partition, one at a time and in order."""

import ctypes
import logging
import time
from contextlib import suppress

from phasegate import protocol
from phasegate.agent.attempt import Attempt, Machine
from phasegate.agent.heartbeat import Heartbeat
from phasegate.agent.process.folder import TaskFolder
from phasegate.agent.registration import Registration
from phasegate.agent.transfer.archive import remove
from phasegate.agent.transfer.logship import LogShipper
from phasegate.agent.workspace import clear_expired, workspaces
from phasegate.aws.clients import AWS_ERRORS
from phasegate.aws.table import SCHEMA_VERSION, Conflict, Row, Table
from phasegate.protocol import Result, Task

IDLE_POLL = 1.0
"""A third of the shortest heartbeat that a pipeline may have."""
FAST_POLL, FAST_SECONDS = 0.1, 5
LINGER_SECONDS = 5
"""How long a draining agent waits for the controller's `finally` before it runs that by itself."""
log = logging.getLogger("phasegate")


class Agent:
    def __init__(self, table: Table, key: str, machine: Machine, registration: Registration) -> None:
        self._table, self._key, self._machine, self._registration = table, key, machine, registration
        self._tasks = machine.workdir / "tasks"
        self._shippers: dict[str, LogShipper] = {}
        self._busy_at = self._cleared_at = -float("inf")
        self._untidy = True

    def run(self) -> None:
        drain, failures, draining_since = self._machine.drain, 0, None
        while True:
            try:
                busy, failures = self._serve(), 0
            except AWS_ERRORS as error:
                busy, failures = False, failures + 1
                if failures & (failures - 1) == 0:
                    log.warning("AWS can't be reached, and the agent keeps trying: %s", error)
            now = time.monotonic()
            draining_since = (draining_since or now) if drain.notice else None
            if draining_since and not busy:
                self._registration.refresh()
                if now - max(self._busy_at, draining_since) > LINGER_SECONDS:
                    self._close_sessions()
                if drain.exiting and not any(workspace.session() for workspace in workspaces(self._machine.workdir)):
                    break
            if not busy:
                self._sleep(FAST_POLL if now - self._busy_at < FAST_SECONDS and not failures else IDLE_POLL)
        self._registration.stop()
        for shipper in self._shippers.values():
            shipper.join(0 if shipper.failing else 3)

    def _sleep(self, seconds: float) -> None:
        """A signal cuts it short."""
        end, exiting = time.monotonic() + seconds, self._machine.drain.exiting
        while (left := end - time.monotonic()) > 0 and self._machine.drain.exiting == exiting:
            time.sleep(min(left, 0.25))

    def _serve(self) -> bool:
        rows = self._table.query(self._key, protocol.TASK)
        if not rows:
            self._tidy()
            return False
        try:
            with suppress(Conflict):  # revoked meanwhile, or our own write whose answer was lost: look again
                self._handle(rows[0])
        finally:
            self._busy_at, self._untidy = time.monotonic(), True
        return True

    def _handle(self, notice: Row) -> None:
        task_id = notice["sk"].removeprefix(protocol.TASK)
        row = self._table.get(self._key, protocol.ATTEMPT + task_id) or {}
        state, folder = row.get("state"), TaskFolder(self._tasks / task_id)
        known = row.get("schemaVersion") == SCHEMA_VERSION
        limit = row["body"]["heartbeatSeconds"] if known else 60
        heartbeat = Heartbeat(notice["token"], limit, lambda at: folder.order(beat=at)) if notice.get("token") else None
        # A claim with no folder here is another agent's, or was wiped. Silence then lets the controller fence it.
        foreign = state == protocol.CLAIMED and not folder.path.exists()
        result: Result | None = row.get("result")
        try:
            if state in (protocol.PENDING, protocol.CLAIMED) and not foreign:
                if not known:
                    result = {"status": "failed", "error": "the builder's agent is too old for this stack. Upgrade it."}
                else:
                    result = folder.result.read() or self._work(row, folder, heartbeat, bool(notice.get("redrives")))
                log.info("task %s: %s", task_id, result.get("error") or result["status"])
                self._table.update(
                    self._key, row["sk"], {"state": protocol.DONE, "result": result}, {"state": row["state"]}
                )
            if heartbeat and not foreign:
                self._registration.refresh()
                heartbeat.call_back(result)
        finally:
            if heartbeat:
                heartbeat.stop()
        self._table.delete(self._key, notice["sk"])

    def _work(self, row: Row, folder: TaskFolder, heartbeat: Heartbeat | None, redriven: bool) -> Result:
        task: Task = row["body"]
        with suppress(OSError):  # the attempt meets the same error, and reports it
            folder.create()
        if heartbeat:
            try:
                wanted = heartbeat.beat() and not redriven
            except AWS_ERRORS:
                if not folder.spawned and task["kind"] != "finally":
                    raise
                wanted = True
            if not wanted and not folder.spawned and task["kind"] != "finally":
                return {"status": "aborted", "error": "its execution had ended, so it never started"}
            heartbeat.start()
        if row["state"] == protocol.PENDING:
            self._table.update(self._key, row["sk"], {"state": protocol.CLAIMED}, {"state": protocol.PENDING})
            row["state"] = protocol.CLAIMED
        log.info("task %s: %s of run %s", task["id"], task["name"], task["runId"])
        return self._attempt(task, folder, heartbeat)

    def _attempt(self, task: Task, folder: TaskFolder, heartbeat: Heartbeat | None) -> Result:
        attempt = Attempt(self._machine, task, folder, heartbeat)
        result = attempt.run()
        if attempt.shipper:
            self._shippers[task["id"]] = attempt.shipper
        return result

    def _close_sessions(self) -> None:
        """The run may be asleep, waiting for an approval, while its credentials lie on a builder that is leaving."""
        for workspace in workspaces(self._machine.workdir):
            if opened := workspace.session():
                command = opened["closing"]
                command["env"]["PHASEGATE_OUTCOME"] = "stopped"
                task: Task = {
                    **opened,
                    "id": f"{opened['session']}-closing",
                    "kind": "finally",
                    "command": command,
                    "impact": None,
                }
                result = self._attempt(task, TaskFolder(self._tasks / task["id"]), None)
                log.info("closed run %s before leaving: %s", task["runId"], result.get("error") or result["status"])

    def _tidy(self) -> None:
        """With no task waiting, every task's folder is done with."""
        if self._untidy:
            self._shippers = {name: shipper for name, shipper in self._shippers.items() if shipper.is_alive()}
            self._untidy = bool(self._shippers)
            for path in self._tasks.glob("*"):
                if path.name not in self._shippers and not TaskFolder(path).is_supervised():
                    with suppress(OSError):
                        remove(path)
            with suppress(AttributeError):  # only glibc has it, and only glibc keeps an upload's freed buffers
                ctypes.CDLL(None).malloc_trim(0)
        if time.monotonic() - self._cleared_at > 3600 and time.monotonic() - self._busy_at > 60:
            self._cleared_at = time.monotonic()
            clear_expired(self._machine.workdir)
