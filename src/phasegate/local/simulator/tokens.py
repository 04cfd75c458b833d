"""A state's task token."""

from collections.abc import Callable
from dataclasses import dataclass, field

from phasegate.local.simulator.clock import Signal


@dataclass
class Token:
    silent_since: float | None
    """None while an agent sends heartbeats for it."""
    changed: Signal = field(default_factory=Signal)
    over: bool = False
    error: str | None = None
    on_end: Callable[[], object] = bool

    def beat(self, silent_since: float | None) -> None:
        self.silent_since = silent_since
        self.changed.fire()

    def end(self, error: str | None = None) -> None:
        if not self.over:
            self.over, self.error = True, error
            self.changed.fire()
            self.on_end()
