"""A modelled Auto Scaling group."""

from collections.abc import Callable
from dataclasses import dataclass, field

from phasegate.fleet.sizing import Size
from phasegate.local.simulator.builder import Builder
from phasegate.local.simulator.clock import Clock


@dataclass
class Instance:
    launched_at: float
    builder: Builder | None = None
    ended_at: float | None = None


@dataclass
class ModelledGroup:
    clock: Clock
    boot: Callable[[str], Builder | None]
    """Gives an instance its agent, or none."""
    least: int
    most: int
    start_seconds: float
    name: str = "builders"
    has_capacity: bool = True
    desired: int = 0
    instances: dict[str, Instance] = field(default_factory=dict)

    def size(self) -> Size:
        running = tuple(name for name, instance in self.instances.items() if instance.ended_at is None)
        return Size(self.least, self.most, self.desired, running)

    def set_desired(self, count: int) -> None:
        if not max(self.least, len(self.size().instances)) <= count <= self.most:
            raise ValueError(f"a desired capacity of {count} is out of bounds, or leaves the choice to Auto Scaling")
        self.desired = count
        while self.has_capacity and len(self.size().instances) < count:
            self._launch(f"i-0a{len(self.instances):015x}")

    def terminate(self, instance_id: str) -> None:
        instance = self.instances[instance_id]
        if self.desired <= self.least:
            raise ValueError("Auto Scaling would refuse to go under the minimum")
        self.desired, instance.ended_at = self.desired - 1, self.clock.now
        if instance.builder:
            instance.builder.terminate()

    def hours(self) -> float:
        return sum((i.ended_at or self.clock.now) - i.launched_at for i in self.instances.values()) / 3600

    def _launch(self, name: str) -> None:
        instance = self.instances[name] = Instance(self.clock.now)

        def start() -> None:
            instance.builder = None if instance.ended_at else self.boot(name)

        self.clock.after(self.start_seconds, start)
