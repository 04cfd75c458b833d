"""Carries one task to its result, from wherever an earlier agent left it."""

import json
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phasegate.agent.heartbeat import Heartbeat
from phasegate.agent.machine.clock import Clock
from phasegate.agent.machine.drain import SHUTDOWN, Drain
from phasegate.agent.process.command import job_for
from phasegate.agent.process.folder import TaskFolder
from phasegate.agent.process.secrets import read_secrets
from phasegate.agent.transfer import artifacts, checkpoints, storage
from phasegate.agent.transfer.logship import LogShipper
from phasegate.agent.workspace import Workspace
from phasegate.protocol import IMPACT_FILES, OUTPUTS_LIMIT, Opening, Result, Task

LOG_WAIT_SECONDS = 2
log = logging.getLogger("phasegate")


@dataclass(frozen=True)
class Machine:
    builder: str
    workdir: Path
    clock: Clock
    drain: Drain


class Attempt:
    def __init__(self, machine: Machine, task: Task, folder: TaskFolder, heartbeat: Heartbeat | None) -> None:
        self._machine, self._task, self._folder, self._heartbeat = machine, task, folder, heartbeat
        self._drain, self._closing = machine.drain, task["kind"] == "finally"
        self._workspace = Workspace(machine.workdir, task["runId"])
        self._warnings: list[str] = []
        self.shipper: LogShipper | None = None

    def run(self) -> Result:
        try:
            result = (None if self._folder.spawned else self._start()) or self._finish()
        except OSError as error:
            result = {"status": "failed", "error": f"the builder could not run it: {error}"}
        result["warnings"] = self._warnings
        with suppress(OSError):
            if self._closing:
                self._workspace.close_session(self._task["session"], result)
            elif result.get("outputs"):
                self._workspace.keep_outputs(self._task["outputs"] | result["outputs"])
        with suppress(OSError):
            self._folder.result.write(result)
        if self.shipper:
            self.shipper.finish()
            self.shipper.join(0 if self.shipper.failing else LOG_WAIT_SECONDS)
        return result

    def _start(self) -> Result | None:
        """Spawns the command, or returns why not."""
        task, workspace = self._task, self._workspace
        if self._closing:
            if (earlier := workspace.closed_as(task["session"])) or not task["command"]["run"]:
                return earlier or {"status": "succeeded"}
        elif self._drain.notice:
            return self._cut_off()
        elif not task["opening"] and ((opened := workspace.session()) is None or opened["session"] != task["session"]):
            return {"status": "unprepared"}
        self._folder.create()
        had_work = workspace.path.is_dir() and workspace.mark().get("used")
        if not had_work and workspace.mark():
            workspace.set_mark(used=False, checkpoint=None)
        workspace.create(task["retentionDays"])
        if task["opening"] and (refusal := self._open(task["opening"], bool(had_work))):
            return refusal
        secrets, problems = read_secrets(task["command"]["secrets"])
        if problems and not self._closing:
            return {"status": "failed", "error": f"{'; '.join(problems)}."}
        self._warnings += problems
        if self._is_unwanted():
            return self._cut_off()
        if not self._closing:
            workspace.set_mark(used=True, dirty=True)
        self._folder.spawn(
            job_for(task, workspace, self._folder, secrets, self._heartbeat is not None and not self._closing)
        )
        return None

    def _open(self, opening: Opening, had_work: bool) -> Result | None:
        task, workspace, pinned = self._task, self._workspace, self._task["checkpoint"]
        mark, what = workspace.mark(), "its checkpoint"
        try:
            if pinned and opening["checkpointUrl"]:
                if mark.get("checkpoint") != pinned["id"] or (opening["moved"] and mark.get("dirty")):
                    log.info("restoring checkpoint %s", pinned["id"])
                    checkpoints.restore(workspace, pinned, opening["checkpointUrl"], self._is_unwanted)
            elif opening["required"] and not had_work:
                return {"status": "restore_failed", "error": "it has been cleared, and there is no checkpoint"}
            what = "its impact analysis"
            for name, url in opening["impactUrls"].items():
                target = workspace.impact(task["impactId"] or "") / name
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(storage.download(url, self._is_unwanted, storage.Download.read))
        except storage.Abandoned:
            return self._cut_off()
        except OSError as error:
            return {"status": "restore_failed", "error": f"{what} can't be restored: {error}"}
        workspace.open_session(task)
        return None

    def _is_unwanted(self) -> bool:
        """`finally` always runs to its end or its time-out, also after a cancel."""
        return not self._closing and (self._drain.is_due() or bool(self._heartbeat and self._heartbeat.over))

    def _cut_off(self) -> Result:
        if notice := self._drain.notice:
            return {"status": "interrupted", "reason": notice.reason}
        return {"status": "aborted", "error": "its execution had ended"}

    def _finish(self) -> Result:
        task, folder = self._task, self._folder
        self.shipper = LogShipper(folder, task["logGroup"], task["command"]["logStream"], self._machine.clock.now)
        self.shipper.start()
        ordered = False
        while folder.is_supervised():
            if not ordered and self._is_unwanted():
                notice, ordered = self._drain.notice, True
                grace = notice.grace(task["graceSeconds"]) if notice else task["graceSeconds"]
                folder.order(stop=notice.reason if notice else "cancel", grace=grace)
            time.sleep(0.03)
        self.shipper.finish()
        record = folder.exit.read()
        if record is None:
            folder.kill_orphans()
            return {"status": "aborted", "error": "its supervisor died, or the builder restarted"}
        result = self._judge(record)
        if task["kind"] == "phase":
            self._store(result)
        return result

    def _judge(self, record: dict[str, Any]) -> Result:
        if "spawnError" in record:
            return {"status": "failed", "error": f"it could not be started: {record['spawnError']}"}
        offset, code, stop = self._machine.clock.offset, record["exitCode"], record["stop"]
        result: Result = {
            "status": "failed",
            "exitCode": code if code >= 0 else 128 - code,
            "startedAt": record["startedAt"] + offset,
            "endedAt": record["endedAt"] + offset,
            "tail": record["tail"],
        }
        outputs = record.get("outputs", {}) if self._task["kind"] == "phase" else {}
        if stop == "timeout":
            result["status"], result["error"] = (
                "timed_out",
                f"it timed out after {self._task['command']['timeoutSeconds']} s",
            )
        elif stop in ("cancel", "silence"):
            cause = "its execution had ended" if stop == "cancel" else "its heartbeats had failed for too long"
            result["status"], result["error"] = "aborted", f"it was ended because {cause}"
        elif stop or (code in (-signal.SIGTERM, 128 + signal.SIGTERM) and self._drain.exiting):
            result["status"], result["reason"] = "interrupted", stop or SHUTDOWN
        elif code:
            result["error"] = f"exit code {code}" if code > 0 else f"killed by signal {-code}"
            if self._task["impact"] and record["tail"].strip():
                result["error"] = record["tail"].strip().splitlines()[-1]
        elif "outputError" in record:
            result["error"] = record["outputError"]
        elif len(json.dumps(self._task["outputs"] | outputs)) > OUTPUTS_LIMIT:
            result["error"] = f"the run's outputs would be over {OUTPUTS_LIMIT} bytes. Pass large values as files."
        else:
            result["status"], result["outputs"] = "succeeded", outputs
        if self._task["kind"] == "setup" and record.get("outputs"):
            self._warnings.append("its outputs are ignored: only phases have outputs.")
        return result

    def _store(self, result: Result) -> None:
        """A failed upload is a warning and never fails the phase, which would then run twice."""
        task = self._task
        if task["impact"] and result["status"] == "succeeded":
            self._try("the analysis", lambda: self._store_analysis(result))
        elif task["checkpointPaths"] and result["status"] == "succeeded":
            try:
                self._try("the checkpoint", lambda: self._store_checkpoint(result))
            except storage.Abandoned:
                # The work is about to vanish with the builder. Run again from the last checkpoint, it can go on.
                result.update(self._cut_off())
        if task["artifacts"]:
            self._try("the artifacts", lambda: self._store_artifacts(result))

    def _try(self, what: str, action: Callable[[], None]) -> None:
        try:
            action()
        except storage.Abandoned:
            raise
        except Exception as error:
            log.warning("%s could not be stored: %s", what, error)
            self._warnings.append(f"{what} could not be stored: {error}")

    def _store_checkpoint(self, result: Result) -> None:
        machine = self._machine
        now, abandon = machine.clock.now(), self._drain.is_nearly_gone
        result["checkpoint"] = checkpoints.save(self._workspace, self._task, machine.builder, now, abandon)

    def _store_artifacts(self, result: Result) -> None:
        task, root = self._task, self._workspace.path
        prefix = storage.object_key("artifacts", self._machine.builder, task) + "/"
        names = artifacts.find(root, task["artifacts"])
        count, warnings = artifacts.upload(root, names, task["bucket"], prefix, self._drain.is_nearly_gone)
        self._warnings += warnings
        if count:
            result["artifactPrefix"], result["artifactCount"] = prefix, count

    def _store_analysis(self, result: Result) -> None:
        task, folder = self._task, self._workspace.impact(self._task["id"])
        prefix = storage.object_key("impact", self._machine.builder, task) + "/"
        names = iter([*IMPACT_FILES, "changed.json"])
        _, warnings = artifacts.upload(folder, names, task["bucket"], prefix, self._drain.is_nearly_gone)
        if warnings:
            raise OSError(warnings[0])
        result["impact"] = {**json.loads((folder / "summary.json").read_text()), "prefix": prefix}
