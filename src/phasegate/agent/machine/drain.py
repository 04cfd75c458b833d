"""Knows whether the builder is going away, and how much time is left."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from phasegate.agent.machine.imds import Imds

SPOT, REBALANCE, SCALE_IN, SHUTDOWN = "spot_interruption", "rebalance_recommendation", "scale_in", "agent_shutdown"
CANNOT_ISOLATE = "cannot_isolate"
REBALANCE_SECONDS = 15 * 60
"""IMDS never takes a recommendation back. If nothing comes of it, the builder serves again."""
REPORT_SECONDS = 25
"""Of a spot notice's time, what is kept for artifacts, the result and `finally`."""
SPOT_GRACE_SECONDS = 20
log = logging.getLogger("phasegate")


@dataclass(frozen=True)
class Notice:
    """Times are monotonic. At `cut_at` a running phase is ended, and at `gone_at` the machine is."""

    reason: str
    cut_at: float = math.inf
    gone_at: float = math.inf

    def grace(self, wanted: float) -> float:
        if self.gone_at == math.inf:
            return wanted
        return max(0, min(wanted, SPOT_GRACE_SECONDS, (self.gone_at - time.monotonic()) / 2))


class Drain:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._notices: dict[str, Notice] = {}
        self._shutdown: Notice | None = None
        self._advice: tuple[str | None, float] = None, 0
        self._lock = threading.Lock()
        self.in_group = False

    @property
    def notice(self) -> Notice | None:
        """The most urgent."""
        notices = [*self._notices.values(), *([self._shutdown] if self._shutdown else [])]
        return min(notices, key=lambda notice: (notice.cut_at, notice.gone_at), default=None)

    @property
    def exiting(self) -> bool:
        return self._shutdown is not None

    def is_due(self) -> bool:
        notice = self.notice
        return notice is not None and time.monotonic() >= notice.cut_at

    def is_nearly_gone(self) -> bool:
        return any(time.monotonic() >= notice.gone_at - 10 for notice in self._notices.values())

    def shut_down(self) -> None:
        """A second signal ends a running phase at once."""
        self._shutdown = Notice(SHUTDOWN, time.monotonic() + (0 if self._shutdown else self._seconds))

    def poll(self, imds: Imds, now: Callable[[], float]) -> None:
        """A notice ends only when IMDS says that there is none, as after hibernation: an error changes nothing."""
        if (action := imds.get("meta-data/spot/instance-action")) is not None:
            gone_at = time.monotonic() + _seconds_left(action, now())
            self.set(SPOT, Notice(SPOT, gone_at - REPORT_SECONDS - SPOT_GRACE_SECONDS, gone_at))
        else:
            self.set(SPOT, None)
        advice = imds.get("meta-data/events/recommendations/rebalance")
        if advice != self._advice[0]:
            self._advice = advice, now()
        heeded = advice is not None and now() - self._advice[1] < REBALANCE_SECONDS
        self.set(REBALANCE, Notice(REBALANCE) if heeded else None)
        lifecycle = imds.get("meta-data/autoscaling/target-lifecycle-state")
        self.in_group = lifecycle is not None
        leaving = (lifecycle or "").strip().startswith(("Terminated", "Warmed"))
        self.set(SCALE_IN, Notice(SCALE_IN, time.monotonic() + self._seconds) if leaving else None)

    def set(self, reason: str, notice: Notice | None) -> None:
        """Replaces the dictionary, which other threads read."""
        with self._lock:
            if notice is None:
                self._notices = {key: kept for key, kept in self._notices.items() if key != reason}
            elif reason not in self._notices:
                log.warning("draining: %s", reason)
                self._notices = self._notices | {reason: notice}


def _seconds_left(action: str, now: float) -> float:
    try:
        return min(120, datetime.fromisoformat(json.loads(action)["time"]).timestamp() - now)
    except (ValueError, KeyError, TypeError):
        return 110
