"""Runs one command in a process group of its own, and records how it ended. It outlives the agent.

    python -m phasegate.agent.process.supervisor FOLDER < job.json

The job comes on standard input because it holds secrets. The agent steers through the folder's `orders`. If they
show no successful heartbeat for too long, the controller may give the run to another builder, so the command is ended.
"""

import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from phasegate.agent.process.groups import group_is_alive, signal_group, start_mark
from phasegate.agent.process.masking import Masker
from phasegate.agent.process.outputs import read_outputs
from phasegate.agent.process.spool import Spool
from phasegate.agent.slot import Slot

TAIL_BYTES = 4096
TICK = 0.1
LEFTOVER_GRACE = 2.0
"""For what a command leaves running in the background."""
DRAIN_SECONDS = 0.5
"""How long a pipe is read after the group is gone. A daemon outside the group may hold it open for ever."""


class Output:
    def __init__(self, pipe: int, folder: Path, secrets: list[str]) -> None:
        self._pipe, self._spool, self._masker = pipe, Spool(folder / "spool"), Masker(secrets)
        self.open = True
        self.tail = b""

    def pump(self, seconds: float, done: Callable[[], bool]) -> None:
        """Copies output until `done`, or for that long."""
        end = time.monotonic() + seconds
        while not done() and (left := end - time.monotonic()) > 0:
            if not self.open:
                time.sleep(min(left, 0.01))
            elif select.select([self._pipe], [], [], min(left, TICK))[0]:
                data = os.read(self._pipe, 1 << 16)
                self.open = bool(data)
                self._keep(self._masker.feed(data))

    def close(self) -> None:
        self._keep(self._masker.feed(b"", last=True))

    def _keep(self, data: bytes) -> None:
        self._spool.append(data)
        self.tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]


def supervise(folder: Path, job: dict[str, Any]) -> dict[str, Any]:
    orders, signalled = Slot(folder / "orders"), []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: signalled.append(True))
    started, began = time.time(), time.monotonic()
    try:
        child = subprocess.Popen(
            job["argv"],
            cwd=job["cwd"],
            env=job["env"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    except (OSError, ValueError) as error:
        return {"spawnError": str(error)}
    assert child.stdout
    output = Output(child.stdout.fileno(), folder, job["secrets"])
    stop, grace = None, job["graceSeconds"]
    try:
        Slot(folder / "group").write([child.pid, start_mark(child.pid)], durable=False)
        while stop is None:
            output.pump(TICK, lambda: child.poll() is not None)
            if child.poll() is not None:
                grace = min(grace, LEFTOVER_GRACE)
                break
            told, now = orders.read() or {}, time.monotonic()
            if told.get("stop"):
                stop, grace = told["stop"], told["grace"]
            elif signalled:
                stop = "agent_shutdown"
            elif now - began > job["timeoutSeconds"]:
                stop = "timeout"
            elif job["silenceSeconds"] and now - told.get("beat", began) > job["silenceSeconds"]:
                stop = "silence"
    finally:
        _end_group(child, output, grace)
    record = {
        "exitCode": child.wait(),
        "stop": stop,
        "startedAt": started,
        "endedAt": started + time.monotonic() - began,
    }
    try:
        record["outputs"] = read_outputs(folder / "output", job["secrets"])
    except (OSError, ValueError) as error:
        record["outputError"] = str(error)
    return record | {"tail": output.tail.decode(errors="replace")}


def _end_group(child: subprocess.Popen[bytes], output: Output, grace: float) -> None:
    looked = 0.0

    def gone() -> bool:
        nonlocal looked
        if child.poll() is None or time.monotonic() - looked < 0.02:
            return False
        looked = time.monotonic()
        return not group_is_alive(child.pid)

    if signal_group(child.pid, signal.SIGTERM):
        signal_group(child.pid, signal.SIGCONT)
        output.pump(grace, gone)
        if signal_group(child.pid, signal.SIGKILL):
            output.pump(1, gone)
    output.pump(DRAIN_SECONDS, lambda: not output.open)
    output.close()


def main() -> None:
    folder = Path(sys.argv[1])
    with suppress(json.JSONDecodeError):  # the agent died while it handed the job over, so nothing starts
        job = json.load(sys.stdin)
        Slot(folder / "exit").write(supervise(folder, job))


if __name__ == "__main__":
    main()
