"""Chooses an instance type whose baseline covers a need."""

import re
from collections.abc import Iterable

from phasegate.health.sources.region import InstanceType

GENERAL = ("t", "c", "m", "r")
"""The series that can stand in for each other. Any other is replaced within its own, as it has a GPU or the like."""


def smallest_type(own: InstanceType, need: float, types: Iterable[InstanceType]) -> InstanceType | None:
    """It has at least the same CPUs and memory, the same architecture, and local disks if `own` has them."""
    series = GENERAL if _series(own) in GENERAL else (_series(own),)
    fit = (
        other
        for other in types
        if other.baseline >= need and other.is_current and _series(other) in series
        if other.cpus >= own.cpus and other.memory >= own.memory
        if other.architectures == own.architectures and other.has_disks >= own.has_disks
    )

    def size(other: InstanceType) -> tuple[object, ...]:
        return other.cpus, other.memory, other.has_disks, _series(other) != _series(own), other.baseline, other.name

    return min(fit, key=size, default=None)


def _series(kind: InstanceType) -> str:
    return re.split(r"[^a-z]", kind.name)[0]
