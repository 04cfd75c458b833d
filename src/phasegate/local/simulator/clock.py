"""A virtual clock. A process is a generator that yields how long it sleeps, and what may wake it sooner."""

import heapq
import math
from collections.abc import Callable, Generator
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")


class Signal:
    """Wakes the one process that waits for it. With none waiting it does nothing, so look before you wait."""

    def __init__(self) -> None:
        self.wake: Callable[[], None] | None = None

    def fire(self) -> None:
        if wake := self.wake:
            wake()


Process = Generator[tuple[float, Signal | None], None, T]


class Clock:
    def __init__(self, now: float = 1_800_000_000) -> None:
        self.now = now
        self._due: list[tuple[float, int, Callable[[], Any]]] = []
        self._numbers = count()

    def after(self, seconds: float, action: Callable[[], Any]) -> None:
        if seconds < math.inf:
            heapq.heappush(self._due, (self.now + max(0, seconds), next(self._numbers), action))

    def spawn(self, process: Process[Any]) -> None:
        try:
            seconds, signal = next(process)
        except StopIteration:
            return
        asleep = [process]

        def resume() -> None:
            if asleep:
                self.spawn(asleep.pop())

        if signal:
            signal.wake = lambda: self.after(0, resume)
        self.after(seconds, resume)

    def run(self, seconds: float, until: Callable[[], object] = bool) -> None:
        """It may be called from within an action, which is how other things happen in the middle of one."""
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            at, _, action = heapq.heappop(self._due)
            self.now = max(self.now, at)
            action()
            if until():
                return
        self.now = max(self.now, end)
