"""Keeps the last five minutes of the builder's traffic, for the gate."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from phasegate.agent.machine.interfaces import SYSFS_NET, Counters, read_counters
from phasegate.health import snapshot
from phasegate.health.snapshot import Row

SIMULATION_VARIABLE = "PHASEGATE_SIMULATED_NETWORK"
"""Names a JSON file of snapshot rows to report in place of the machine's own traffic."""


class Sampler:
    """`now` dates the snapshot and may step. Rates are timed by `monotonic`."""

    def __init__(
        self,
        workdir: Path,
        now: Callable[[], float],
        *,
        net: Path = SYSFS_NET,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._workdir, self._now, self._net, self._monotonic = workdir, now, net, monotonic
        self._simulation = os.environ.get(SIMULATION_VARIABLE)
        self._rows: Sequence[Row] = []
        self._last: tuple[float, dict[str, Counters]] | None = None

    def sample(self) -> dict[str, Any]:
        """Takes a sample and returns the snapshot. Whatever can't be read is left out."""
        if self._simulation:
            self._rows = []
            with suppress(OSError, ValueError, TypeError):
                self._rows = [Row(*row) for row in json.loads(Path(self._simulation).read_bytes())]
        else:
            self._measure()
        return snapshot.write(self._now(), self._rows, self._free_disk())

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
                _total(snapshot.rise(old.limited_out, new.limited_out) for old, new in pairs),
                _total(snapshot.rise(old.limited_in, new.limited_in) for old, new in pairs),
            )
            self._rows = snapshot.window([*self._rows, row])

    def _free_disk(self) -> int | None:
        try:
            return shutil.disk_usage(self._workdir).free
        except OSError:
            return None


def _total(rises: Iterable[int | None]) -> int | None:
    known = [rise for rise in rises if rise is not None]
    return sum(known) if known else None
