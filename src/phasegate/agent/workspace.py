"""What the agent knows about a run on this builder: its session, and the state of its workspace."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from phasegate.agent.home import files
from phasegate.agent.home.isolated import IsolatedHome
from phasegate.agent.home.plain import Home
from phasegate.agent.slot import Slot
from phasegate.protocol import OUTPUTS_LIMIT, Result, Task


class Workspace:
    def __init__(self, workdir: Path, run_id: str, isolated: bool = False) -> None:
        self.root, self.isolated = workdir / "runs" / run_id, isolated
        self.home = IsolatedHome(run_id) if isolated else Home(self.root)
        self._mark, self._session = Slot(self.root / "mark"), Slot(self.root / "session")

    def create(self, retention_days: int) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        self._mark.reserve(4096)
        self.set_mark(version=1, retentionDays=retention_days)

    def mark(self) -> dict[str, Any]:
        """`used` once a task has run here; the last `checkpoint` saved or restored; `dirty` if work followed it."""
        return self._mark.read() or {}

    def set_mark(self, **fields: Any) -> None:
        self._mark.write(self.mark() | fields)

    def marked_at(self) -> float:
        return self._mark.path.stat().st_mtime

    def note_contents(self, checkpoint_paths: list[str]) -> None:
        """So that `check` can tell what went missing while no command ran."""
        self.set_mark(filled=self.home.ask(files.look, paths=[".", *checkpoint_paths])["filled"])

    def set_aside(self) -> None:
        self.set_mark(used=True, outcome=None, aside=True)
        self.home.ask(files.set_aside)

    def put_back(self) -> None:
        """Drops what a branch has changed."""
        if self.mark().get("aside"):
            self.home.ask(files.put_back)
            self.set_mark(aside=False)

    def check(self) -> None:
        """If the workspace or a checkpoint's path was deleted or emptied, forgets the work and the session."""
        self.put_back()
        mark = self.mark()
        if mark.get("used") or mark.get("checkpoint"):
            filled = mark.get("filled", [])
            if self.home.ask(files.look, paths=filled) != {"exists": True, "filled": filled}:
                self._session.path.unlink(missing_ok=True)
                self.set_mark(used=False, checkpoint=None, filled=[], cached={})

    def session(self) -> Task | None:
        """The first task of the session that is open here."""
        found: Task | None = self._session.read()
        return found

    def open_session(self, task: Task) -> None:
        self.home.ask(files.wipe)
        kept = {**task, "opening": None}
        self._session.reserve(len(json.dumps(kept)) + OUTPUTS_LIMIT)
        self._session.write(kept)

    def keep_outputs(self, outputs: dict[str, str]) -> None:
        """For a `finally` that the agent has to run unasked."""
        if opened := self.session():
            self._session.write({**opened, "outputs": outputs})

    def close_session(self, task: Task, result: Result) -> None:
        self._session.path.unlink(missing_ok=True)
        if self.mark():
            ending = {key: result.get(key) for key in ("status", "exitCode", "error", "startedAt", "endedAt")}
            self.set_mark(
                closed=task["session"], closedAs=ending, outcome=task["command"]["env"].get("PHASEGATE_OUTCOME")
            )

    def clean_up(self) -> None:
        """Wipes $PHASEGATE_TMP, and ends what the run has left running."""
        try:
            if self.mark():
                self.home.ask(files.wipe)
        finally:
            self.home.end_processes()

    def closed_as(self, session: str) -> Result | None:
        """How `finally` ended, if the agent has already run it for this session."""
        mark = self.mark()
        return mark["closedAs"] if mark.get("closed") == session else None


def workspaces(workdir: Path, isolated: bool) -> Iterator[Workspace]:
    return (Workspace(workdir, path.name, isolated) for path in workdir.glob("runs/*") if path.is_dir())
