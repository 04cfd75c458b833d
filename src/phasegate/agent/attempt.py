"""Carries one task to its result, from wherever an earlier agent left it."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from phasegate.agent.doorbell import Doorbell
from phasegate.agent.folder import TaskFolder
from phasegate.agent.heartbeat import Heartbeat
from phasegate.agent.home import files
from phasegate.agent.home.channel import CHUNK_BYTES, Abandoned
from phasegate.agent.home.container import remove_container
from phasegate.agent.home.plain import IMPACT, WORKSPACE
from phasegate.agent.housekeeping import Housekeeper
from phasegate.agent.machine.clock import Clock
from phasegate.agent.machine.drain import Drain
from phasegate.agent.machine.traffic import Traffic
from phasegate.agent.metering import Metering
from phasegate.agent.process.command import job_for
from phasegate.agent.process.role import Role
from phasegate.agent.process.secrets import read_secrets
from phasegate.agent.results import finishes, judge
from phasegate.agent.transfer import artifacts, checkpoints, handover, storage
from phasegate.agent.transfer.caches import Caches
from phasegate.agent.transfer.logship import LogShipper
from phasegate.agent.workspace import Workspace
from phasegate.protocol import IMPACT_FILES, YIELDED, Opening, Result, Task

STORE_SECONDS = 4 * 3600
"""The controller waits no longer, and a phase can leave a sparse file of any size."""
log = logging.getLogger("phasegate")


@dataclass(frozen=True)
class Machine:
    builder: str
    workdir: Path
    isolated: bool
    clock: Clock
    drain: Drain
    logs: LogShipper
    housekeeper: Housekeeper
    traffic: Traffic
    doorbell: Doorbell | None = None


class Attempt:
    def __init__(self, machine: Machine, task: Task, folder: TaskFolder, heartbeat: Heartbeat | None) -> None:
        self._machine, self._task, self._folder, self._heartbeat = machine, task, folder, heartbeat
        self._drain, self._closing = machine.drain, task["kind"] == "finally"
        self._workspace = Workspace(machine.workdir, task["runId"], machine.isolated)
        self._home = self._workspace.home
        role = task["command"].get("role")
        self._role = Role(role, task["runId"], folder.credentials, machine.clock.now) if role else None
        self._metering = Metering(machine.traffic, machine.doorbell, task, folder)
        self._warnings: list[str] = []
        self._caches = Caches(self._workspace, task, self._warnings)

    def run(self) -> Result:
        with self._machine.housekeeper.sparing(self._task["runId"]):
            try:
                result = (None if self._folder.spawned else self._start()) or self._finish()
            except Exception as error:  # or the same task would end the agent again at each start
                log.warning("task %s could not be run", self._task["id"], exc_info=not isinstance(error, OSError))
                result = {"status": "failed", "error": f"the builder could not run it: {error}"}
            self._metering.end()
            if self._role:
                self._role.end()
            with self._warning("its changes to the workspace could not be dropped"):
                self._workspace.put_back()
            if self._closing:
                with self._warning("PHASEGATE_TMP could not be wiped, or the run's processes ended"):
                    self._workspace.clean_up()
            result["warnings"] = [*result.get("warnings", []), *self._warnings]
            with suppress(OSError):
                if self._closing:
                    self._workspace.close_session(self._task, result)
                elif result.get("outputs"):
                    self._workspace.keep_outputs(self._task["outputs"] | result["outputs"])
        with suppress(OSError):
            self._folder.result.write(result)
        return result

    def _start(self) -> Result | None:
        """Spawns the command, or returns why not."""
        task, workspace = self._task, self._workspace
        if refusal := self._refusal():
            return refusal
        self._machine.housekeeper.relieve()
        self._folder.create()
        workspace.create(task["retentionDays"])
        workspace.check()
        if task["opening"]:
            if refusal := self._open(task["opening"]):
                return refusal
        elif not self._closing and ((opened := workspace.session()) is None or opened["session"] != task["session"]):
            return {"status": "unprepared"}
        if refusal := self._fetch():
            return refusal
        secrets, problems = read_secrets(task["command"]["secrets"])
        if problems and not self._closing:
            return {"status": "failed", "error": f"{'; '.join(problems)}."}
        self._warnings += problems
        if self._role and not self._role.assume():
            return {
                "status": "failed",
                "error": f"{self._role.problem}. Its trust policy must name the builder's role.",
            }
        if self._is_unwanted():
            return self._cut_off()
        if task.get("branch"):
            workspace.set_aside()
        elif not self._closing:
            workspace.set_mark(used=True, dirty=True, filled=[], outcome=None)
        job = job_for(task, workspace, secrets, self._heartbeat is not None and not self._closing)
        if self._role and (keys := job["command"]["env"].keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}):
            self._warnings.append(f"{min(keys)} is set, and the AWS SDKs prefer that to its role.")
        self._metering.begin()
        self._folder.spawn(job)
        return None

    def _refusal(self) -> Result | None:
        task = self._task
        if self._closing and ((earlier := self._workspace.closed_as(task["session"])) or not task["command"]["run"]):
            return earlier or {"status": "succeeded"}
        if self._drain.notice and not self._closing:
            return self._cut_off()
        if task.get("isolated") and not self._machine.isolated:
            return {"status": "failed", "error": "its builder isn't isolated. Install the agent with --isolated."}
        return None

    def _open(self, opening: Opening) -> Result | None:
        task, workspace, pinned = self._task, self._workspace, self._task["checkpoint"]
        mark, what = workspace.mark(), "its checkpoint"
        try:
            if pinned and opening["checkpointUrl"]:
                if mark.get("checkpoint") != pinned["id"] or (opening["moved"] and mark.get("dirty")):
                    log.info("restoring checkpoint %s", pinned["id"])
                    checkpoints.restore(workspace, pinned, opening["checkpointUrl"], self._is_unwanted)
                    workspace.note_contents(pinned["paths"])
            elif opening["required"] and not mark.get("used"):
                return {"status": "restore_failed", "error": "it has been cleared, and there is no checkpoint"}
            what = "its impact analysis"
            for name, url in opening["impactUrls"].items():
                storage.download(url, self._is_unwanted, partial(self._put, f"{IMPACT}/{task['impactId']}/{name}"))
        except Abandoned:
            return self._cut_off()
        except OSError as error:
            return {"status": "restore_failed", "error": f"{what} can't be restored: {error}"}
        workspace.open_session(task)
        return None

    def _fetch(self) -> Result | None:
        try:
            if "artifactsFrom" in self._task:
                handover.take(self._home, self._task, self._is_unwanted)
        except Abandoned:
            return self._cut_off()
        except OSError as error:
            return {"status": "restore_failed", "reason": "artifacts", "error": str(error)}
        self._caches.restore(self._is_unwanted)
        return None

    def _put(self, name: str, source: storage.Download) -> None:
        with self._home.start(files.put, name=name) as target:
            while chunk := source.read(CHUNK_BYTES):
                target.send(chunk)
            target.send({})
            target.answer()

    def _is_unwanted(self) -> bool:
        """`finally` always runs to its end or its time-out, also after a cancel."""
        return not self._closing and (self._drain.is_due() or bool(self._heartbeat and self._heartbeat.over))

    def _cut_off(self) -> Result:
        if notice := self._drain.notice:
            return {"status": "interrupted", "reason": notice.reason}
        return {"status": "aborted", "error": "its execution had ended"}

    def _finish(self) -> Result:
        task, folder = self._task, self._folder
        self._machine.logs.follow(folder, task["logGroup"], task["command"]["logStream"])
        if self._role:
            self._role.keep_renewed()
        self._metering.watch(lambda: self._home.ask(files.size, paths=task["checkpointPaths"])["bytes"])
        self._wait()
        if (record := folder.exit.read()) is None:
            self._end_orphans()
            return {"status": "aborted", "error": "its supervisor died, or the builder restarted"}
        result = judge(task, record, self._machine.clock.offset, self._drain.exiting)
        if self._role and self._role.problem:
            self._warnings.append(f"its credentials were not renewed, as {self._role.problem}.")
        # What `finally` deletes of a checkpoint is to be restored.
        if not task.get("branch") and not (self._closing and self._workspace.mark().get("checkpoint")):
            with suppress(OSError):
                self._workspace.note_contents(task["checkpointPaths"])
        if not self._closing and "exitCode" in result:
            self._store(result)
        if usage := self._metering.usage():
            result["usage"] = usage
        return result

    def _wait(self) -> None:
        """Until the supervisor has ended. It is told to end the command once that is unwanted."""
        ordered, grace = False, self._task["graceSeconds"]
        while self._folder.is_supervised():
            if not ordered and self._is_unwanted():
                notice, ordered = self._drain.notice, True
                self._folder.order(
                    stop=notice.reason if notice else "cancel", grace=notice.grace(grace) if notice else grace
                )
            elif not ordered and self._metering.called_away:
                ordered = True
                self._folder.order(stop=YIELDED, grace=grace)
            time.sleep(0.03)

    def _end_orphans(self) -> None:
        if self._machine.isolated:
            self._home.end_processes()
        elif "image" in self._task["command"]:
            remove_container(self._task["id"])
        self._folder.kill_orphans()

    def _store(self, result: Result) -> None:
        """A failed upload is a warning and never fails the phase, which would then run twice."""
        task, deadline = self._task, time.monotonic() + STORE_SECONDS

        def abandon() -> bool:
            return self._drain.is_nearly_gone() or time.monotonic() > deadline

        succeeded, builder, now = result["status"] == "succeeded", self._machine.builder, self._machine.clock.now
        worth_keeping = finishes(task, result) or result["status"] == YIELDED
        if task["impact"] and succeeded:
            with self._warning("the analysis could not be stored"):
                self._store_analysis(result, abandon)
        elif task["kind"] == "phase" and task["checkpointPaths"] and worth_keeping and not task.get("branch"):
            with self._warning("the checkpoint could not be stored"):
                self._store_checkpoint(result, abandon)
        if task["artifacts"] and result["status"] != YIELDED:
            with self._warning("the artifacts could not be stored"):
                self._store_artifacts(result, abandon)
        if task.get("bundle") and "artifactCount" in result and finishes(task, result):
            with self._warning("the artifacts could not be packed for later phases"):
                result["bundle"] = handover.give(self._home, task, builder, now(), abandon)
        if "caches" in task:
            self._caches.after_command(succeeded, builder, now(), abandon)
            result["caches"] = self._caches.reports

    @contextmanager
    def _warning(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning("%s: %s", what, error)
            self._warnings.append(f"{what}: {error}")

    def _store_checkpoint(self, result: Result, abandon: Callable[[], bool]) -> None:
        builder, now = self._machine.builder, self._machine.clock.now()
        try:
            result["checkpoint"] = checkpoints.save(self._workspace, self._task, builder, now, abandon)
        except Abandoned:
            if not self._drain.is_nearly_gone():
                raise OSError(f"it took over {STORE_SECONDS} s") from None
            # The work is about to vanish with the builder. Run again from the last checkpoint, it can go on.
            result.update(self._cut_off())

    def _store_artifacts(self, result: Result, abandon: Callable[[], bool]) -> None:
        task = self._task
        prefix = storage.object_key("artifacts", self._machine.builder, task) + "/"
        haul = artifacts.upload(self._home, WORKSPACE, task["artifacts"], task["bucket"], prefix, abandon)
        self._warnings += haul.warnings(task.get("expectedArtifacts", []))
        if haul.count:
            result["artifactPrefix"], result["artifactCount"] = prefix, haul.count

    def _store_analysis(self, result: Result, abandon: Callable[[], bool]) -> None:
        task, folder, names = self._task, f"{IMPACT}/{self._task['id']}", [*IMPACT_FILES, "changed.json"]
        prefix = storage.object_key("impact", self._machine.builder, task) + "/"
        if problems := artifacts.upload(self._home, folder, names, task["bucket"], prefix, abandon).warnings(names):
            raise OSError(problems[0])
        summary = self._home.ask(files.read, name=f"{folder}/summary.json")["text"]
        result["impact"] = {**json.loads(summary), "prefix": prefix}
