"""How large an Auto Scaling group should be, and which of its builders may go. A pure function."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

IDLE_SECONDS = 120
"""About what a start-up takes. To keep a builder for longer would cost more than to launch another."""
GIVE_UP_SECONDS = 900
"""For a launch, and for a builder whose agent has stopped serving."""
FIRST_BACKOFF, LONGEST_BACKOFF = 600, 6 * 3600


@dataclass(frozen=True)
class Size:
    least: int
    most: int
    desired: int
    instances: tuple[str, ...]
    """Without those that are on their way out."""


@dataclass(frozen=True)
class Removable:
    """A builder that holds no lease, owes no `finally`, has no run's only workspace, and that nobody has drained."""

    id: str
    since: float
    serves: bool
    credit_gb: float = 0


@dataclass(frozen=True)
class Pool:
    size: Size
    registered: Collection[str]
    free: int
    waiting: int
    """Runs and branches."""
    wanted: int = 0
    """New instances that runs have asked for, for their credit."""
    removable: Sequence[Removable] = ()


@dataclass(frozen=True)
class Memory:
    """What one look leaves for the next."""

    starting: Mapping[str, float] = field(default_factory=dict)
    """Since when each instance has had no agent."""
    written_off: tuple[str, ...] = ()
    short_since: float | None = None
    """Since when the group has had fewer instances than it should."""
    raised_at: float | None = None
    start_seconds: float = 120
    failures: int = 0
    paused_until: float = 0
    has_room: bool = True


@dataclass(frozen=True)
class Change:
    memory: Memory
    desired: int
    """Before the removals, each of which lowers it by one."""
    remove: tuple[str, ...] = ()
    unregistered: tuple[str, ...] = ()
    """Newly given up on."""
    unlaunched: int = 0


def decide(pool: Pool, memory: Memory, now: float) -> Change:
    size = pool.size
    agentless = [name for name in size.instances if name not in pool.registered]
    starting = {name: memory.starting.get(name, now) for name in agentless if name not in memory.written_off}
    short = max(0, size.desired - len(size.instances))
    short_since = (memory.short_since or now) if short else None
    if memory.raised_at and not starting and not short:
        took = min(now - memory.raised_at, GIVE_UP_SECONDS)
        memory = replace(memory, raised_at=None, start_seconds=max(10, took), failures=0)

    unregistered = tuple(name for name, since in starting.items() if now - since >= GIVE_UP_SECONDS)
    is_overdue = short_since is not None and now - short_since >= GIVE_UP_SECONDS
    unlaunched = min(short, size.desired - size.least) if is_overdue else 0
    if unregistered or unlaunched:
        pause = min(FIRST_BACKOFF * 2 ** min(memory.failures, 10), LONGEST_BACKOFF)
        memory = replace(memory, raised_at=None, failures=memory.failures + 1, paused_until=now + pause)
    starting = {name: since for name, since in starting.items() if name not in unregistered}
    written_off = tuple(name for name in agentless if name not in starting)

    desired, coming = size.desired - unlaunched, len(starting) + short - unlaunched
    may_grow = now >= memory.paused_until
    more = min(max(0, pool.waiting - pool.free - coming) + pool.wanted, size.most - desired) if may_grow else 0
    if more > 0:
        desired, memory = desired + more, replace(memory, raised_at=now)

    broken = [b.id for b in pool.removable if not b.serves and now - b.since >= GIVE_UP_SECONDS]
    idle = [b for b in pool.removable if b.serves and now - b.since >= IDLE_SECONDS and not pool.waiting + pool.wanted]
    remove = [*written_off, *broken, *(b.id for b in sorted(idle, key=lambda b: b.credit_gb))]
    remove = remove[: max(0, desired - size.least)]
    memory = replace(
        memory,
        starting=starting,
        written_off=written_off,
        short_since=None if unlaunched else short_since,
        has_room=may_grow and desired - len(remove) < size.most,
    )
    return Change(memory, desired, tuple(remove), unregistered, unlaunched)
