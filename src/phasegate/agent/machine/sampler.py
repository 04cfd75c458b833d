"""Keeps the last five minutes of the builder's traffic, for the gate."""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from phasegate.agent.machine.interfaces import SYSFS_NET, Counters, read_counters, simulated, total_rise
from phasegate.agent.machine.traffic import Traffic
from phasegate.health import snapshot
from phasegate.health.snapshot import Row


class Sampler:
    """`now` dates the snapshot and may step. Rates are timed by `monotonic`."""

    def __init__(
        self,
        workdir: Path,
        now: Callable[[], float],
        traffic: Traffic | None = None,
        *,
        net: Path = SYSFS_NET,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._workdir, self._now, self._net, self._monotonic = workdir, now, net, monotonic
        self._traffic = traffic
        self._rows: Sequence[Row] = []
        self._last: tuple[float, dict[str, Counters]] | None = None

    def sample(self) -> dict[str, Any]:
        """Takes a sample and returns the snapshot. Whatever can't be read is left out."""
        if isinstance(rows := simulated(), list):
            self._rows = [Row(*row) for row in rows]
        else:
            self._measure()
        kept = (self._traffic.ledger(), self._traffic.launched_at) if self._traffic else (None, None)
        return snapshot.write(self._now(), self._rows, self._free_disk(), *kept)

    def _measure(self) -> None:
        moment = self._monotonic()
        if self._last is None:
            self._last = (moment, read_counters(self._net))
            return
        milliseconds = round((moment - self._last[0]) * 1000)
        if milliseconds < snapshot.SHORTEST_STEP_MS:
            return
        before, after = self._last[1], read_counters(self._net)
        self._last = (moment, after)
        pairs = [(before[name], after[name]) for name in before.keys() & after.keys()]
        if not pairs:
            self._rows = []  # old rows under a new date would pass for fresh ones
        elif all(new.bytes_out >= old.bytes_out and new.bytes_in >= old.bytes_in for old, new in pairs):
            row = Row(
                milliseconds,
                sum(new.bytes_out - old.bytes_out for old, new in pairs) // 1000,
                sum(new.bytes_in - old.bytes_in for old, new in pairs) // 1000,
                *total_rise(pairs),
            )
            self._rows = snapshot.window([*self._rows, row])

    def _free_disk(self) -> int | None:
        try:
            return shutil.disk_usage(self._workdir).free
        except OSError:
            return None
