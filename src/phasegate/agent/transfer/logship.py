"""Sends a task's output to CloudWatch Logs from its own thread. It may lose output, and says so, but never blocks."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from phasegate.agent.process.folder import TaskFolder
from phasegate.agent.process.spool import Spool
from phasegate.aws.clients import AWS_ERRORS, client, error_code

BATCH_BYTES, BATCH_EVENTS = 256 * 1024, 9_999
"""Bytes that aren't UTF-8 triple, and each event counts 26 more: this stays under PutLogEvents' 1,048,576."""
EVENT_BYTES = 64 * 1024
TASK_BYTES = 256 * 1024 * 1024
"""Of more output than this, only the end is sent."""
CATCH_UP_SECONDS, GIVE_UP_SECONDS = 10, 60
PARTIAL_LINE_SECONDS = 1.0
log = logging.getLogger("phasegate")


def split_lines(data: bytes, *, flush: bool) -> tuple[list[str], int]:
    """The messages of one batch, and how many bytes they use. Without `flush`, an unfinished line stays behind."""
    messages: list[str] = []
    used = 0
    while used < len(data) and len(messages) < BATCH_EVENTS:
        end = data.find(b"\n", used, used + EVENT_BYTES) + 1
        if not end and len(data) - used > EVENT_BYTES:
            ends = range(used + EVENT_BYTES, used + EVENT_BYTES - 4, -1)
            end = next((at for at in ends if data[at] & 0xC0 != 0x80), ends[0])  # not inside a character
        elif not end and flush:
            end = len(data)
        elif not end:
            break
        messages.append(data[used:end].rstrip(b"\r\n").decode(errors="replace") or " ")
        used = end
    return messages, used


class LogShipper(threading.Thread):
    def __init__(self, folder: TaskFolder, group: str, stream: str, now: Callable[[], float]) -> None:
        super().__init__(daemon=True, name="logs")
        self._folder, self._spool, self._now = folder, Spool(folder.spool), now
        self._target = {"logGroupName": group, "logStreamName": stream}
        self._offset: int = folder.shipped.read() or 0
        self._finished = threading.Event()
        self._finished_at = math.inf
        self._sent_at = time.monotonic()
        self._stamp = 0
        self._has_stream = False
        self.failing = False

    def finish(self) -> None:
        self._finished_at = min(self._finished_at, time.monotonic())
        self._finished.set()

    def run(self) -> None:
        while time.monotonic() - self._finished_at < GIVE_UP_SECONDS:
            finished = self._finished.is_set()
            try:
                more = self._ship(finished)
            except (*AWS_ERRORS, OSError) as error:
                if not self.failing:
                    log.warning("output is not reaching CloudWatch Logs, and the task goes on: %s", error)
                self.failing = True
                time.sleep(2)
                continue
            self.failing = False
            if finished and not more:
                return
            if not more:
                self._finished.wait(0.5)

    def _ship(self, finished: bool) -> bool:
        """Sends one batch. Returns whether more is waiting."""
        offset, end = self._offset, self._spool.end()
        if offset >= TASK_BYTES and not finished:
            return False
        if offset >= TASK_BYTES or time.monotonic() - self._finished_at > CATCH_UP_SECONDS:
            offset = max(offset, end - BATCH_BYTES)
        start, data = self._spool.read(offset, BATCH_BYTES)
        if not data:
            self._sent_at = time.monotonic()
            return False
        at_end = len(data) < BATCH_BYTES
        messages, used = split_lines(
            data, flush=at_end and (finished or time.monotonic() - self._sent_at > PARTIAL_LINE_SECONDS)
        )
        if not messages:
            return False
        if start > self._offset:
            messages.insert(0, f"[phasegate: {start - self._offset} bytes of output were not kept]")
        self._put(messages)
        self._offset, self._sent_at = start + used, time.monotonic()
        with suppress(OSError):
            self._folder.shipped.write(self._offset, durable=False)
        return self._offset < end

    def _put(self, messages: list[str]) -> None:
        logs = client("logs", timeout=5, attempts=2)
        if not self._has_stream:
            try:
                logs.create_log_stream(**self._target)
            except AWS_ERRORS as error:
                if error_code(error) != "ResourceAlreadyExistsException":
                    raise
            self._has_stream = True
        self._stamp = max(self._stamp + 1, int(self._now() * 1000))
        logs.put_log_events(**self._target, logEvents=[{"timestamp": self._stamp, "message": m} for m in messages])
