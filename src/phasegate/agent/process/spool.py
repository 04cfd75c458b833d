"""A phase's output on disk, between the supervisor and the log shipper. It is bounded, and never blocks the phase."""

import os
from contextlib import suppress
from pathlib import Path

SEGMENT_BYTES = 4 * 1024 * 1024
TASK_BYTES = 256 * 1024 * 1024
"""All of this much output is kept until it has been sent. Of what follows, only the end is."""


class Spool:
    """Each segment is named for the offset of its first byte in the whole output."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: int | None = None
        self._written = self._segment_start = 0

    def append(self, data: bytes) -> None:
        """What a full disk doesn't take is lost, and the reader sees the gap."""
        if not data:
            return
        try:
            if self._file is None or self._written - self._segment_start >= SEGMENT_BYTES:
                self._close()
                for start in [start for start, _ in self._segments() if start >= TASK_BYTES][:-1]:
                    (self._folder / str(start)).unlink(missing_ok=True)
                self._file = os.open(self._folder / str(self._written), os.O_WRONLY | os.O_CREAT, 0o600)
                self._segment_start = self._written
            if os.write(self._file, data) < len(data):
                self._close()
        except OSError:
            self._close()
        self._written += len(data)

    def read(self, offset: int, size: int) -> tuple[int, bytes]:
        """The first bytes that are still there at or after `offset`, and where they start."""
        data = b""
        for start, end in self._segments():
            if end <= offset + len(data):
                continue
            if len(data) >= size or (data and start > offset + len(data)):
                break
            with suppress(FileNotFoundError), (self._folder / str(start)).open("rb") as file:
                offset = offset if data else max(offset, start)
                file.seek(offset + len(data) - start)
                data += file.read(size - len(data))
        return offset, data

    def forget(self, sent: int) -> None:
        """Deletes the segments that end before that offset."""
        for start, end in self._segments()[:-1]:
            if end <= sent:
                (self._folder / str(start)).unlink(missing_ok=True)

    def end(self) -> int:
        return max((end for _, end in self._segments()), default=0)

    def _segments(self) -> list[tuple[int, int]]:
        found = []
        for name in os.listdir(self._folder):
            with suppress(FileNotFoundError):
                size = (self._folder / name).stat().st_size
                if size:
                    found.append((int(name), int(name) + size))
        return sorted(found)

    def _close(self) -> None:
        if self._file is not None:
            os.close(self._file)
        self._file = None
