"""What may go wrong in a simulation. By default nothing does."""

import random
from collections import Counter
from dataclasses import dataclass, field


class Crash(BaseException):
    """The Lambda dies, and no `except` of its own can save it."""


@dataclass
class Faults:
    """Each is a chance, for each time that it could happen."""

    rng: random.Random = field(default_factory=random.Random)
    crash: float = 0
    """Before or after a write or an effect."""
    overtaken: float = 0
    """There, other things happen for a moment."""
    lost: float = 0
    doubled: float = 0
    delayed: float = 0
    """These three befall events, callbacks and the control Lambda's calls."""
    lost_upload: float = 0
    slow_to_end: float = 0
    """A command that is told to end takes up to its whole grace."""
    struck: Counter[str] = field(default_factory=Counter)

    def strikes(self, name: str) -> bool:
        chance = getattr(self, name)
        if not chance or self.rng.random() >= chance:
            return False
        self.struck[name] += 1
        return True

    def lingering(self, grace: float) -> float:
        return self.rng.uniform(0, grace) if self.strikes("slow_to_end") else min(grace, 0.5)
