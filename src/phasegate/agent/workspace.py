"""A run's folder on the builder: its workspace, its PHASEGATE_TMP, and what the agent knows about them."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from phasegate.agent.slot import Slot
from phasegate.agent.transfer.archive import remove
from phasegate.protocol import OUTPUTS_LIMIT, Result, Task

log = logging.getLogger("phasegate")


class Workspace:
    def __init__(self, workdir: Path, run_id: str) -> None:
        self.root = workdir / "runs" / run_id
        self.path, self.tmp = self.root / "workspace", self.root / "tmp"
        self._mark, self._session = Slot(self.root / "mark"), Slot(self.root / "session")

    def create(self, retention_days: int) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self.tmp.mkdir(mode=0o700, exist_ok=True)
        self._mark.reserve(4096)
        self.set_mark(version=1, retentionDays=retention_days)

    def mark(self) -> dict[str, Any]:
        """`used` once a task has run here; the last `checkpoint` saved or restored; `dirty` if work followed it."""
        return self._mark.read() or {}

    def set_mark(self, **fields: Any) -> None:
        self._mark.write(self.mark() | fields)

    def impact(self, analysis: str) -> Path:
        return self.root / "impact" / analysis

    def session(self) -> Task | None:
        """The first task of the session that is open here."""
        found: Task | None = self._session.read()
        return found

    def open_session(self, task: Task) -> None:
        remove(self.tmp)
        self.tmp.mkdir(mode=0o700)
        kept = {**task, "opening": None}
        self._session.reserve(len(json.dumps(kept)) + OUTPUTS_LIMIT)
        self._session.write(kept)

    def keep_outputs(self, outputs: dict[str, str]) -> None:
        """For a `finally` that the agent has to run unasked."""
        if opened := self.session():
            self._session.write({**opened, "outputs": outputs})

    def close_session(self, session: str, result: Result) -> None:
        try:
            remove(self.tmp)
        except OSError as error:
            result.setdefault("warnings", []).append(f"PHASEGATE_TMP could not be wiped: {error}")
        self._session.path.unlink(missing_ok=True)
        if self.mark():
            self.set_mark(closed=session, closedAs={key: result.get(key) for key in ("status", "exitCode", "error")})

    def closed_as(self, session: str) -> Result | None:
        """How `finally` ended, if the agent has already run it for this session."""
        mark = self.mark()
        return mark["closedAs"] if mark.get("closed") == session else None

    def is_expired(self) -> bool:
        """A folder that has no mark isn't the agent's to clear."""
        days = self.mark().get("retentionDays")
        return days is not None and time.time() - self._mark.path.stat().st_mtime > days * 86400


def workspaces(workdir: Path) -> Iterator[Workspace]:
    return (Workspace(workdir, path.name) for path in workdir.glob("runs/*") if path.is_dir())


def clear_expired(workdir: Path) -> threading.Thread:
    """Moves them aside at once, and deletes them in a thread: that can take longer than a task may wait."""
    trash = workdir / "trash"
    for workspace in workspaces(workdir):
        if workspace.is_expired() and not workspace.session():
            log.info("clearing the workspace of %s, which is past its retention", workspace.root.name)
            with _logging_failure():
                trash.mkdir(exist_ok=True)
                workspace.root.rename(trash / f"{workspace.root.name}-{time.time_ns()}")

    def empty() -> None:
        for path in list(trash.glob("*")):
            with _logging_failure():
                remove(path)

    thread = threading.Thread(target=empty, daemon=True, name="trash")
    thread.start()
    return thread


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warning("an old workspace could not be cleared: %s", error)
