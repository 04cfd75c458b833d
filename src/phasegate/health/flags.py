"""Turns the flags that several commands share into the gate's settings."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from phasegate.errors import UserError
from phasegate.health.interface import Setting

THRESHOLD = Setting("networkThroughputDropThreshold", 0, 100, "The drop, in percent, at which `drop` stops.")


def settings_from(
    policy: str | None, threshold: str, assignments: Sequence[str], allowed: Sequence[Setting]
) -> dict[str, Any]:
    chosen = "auto" if policy is None else policy.strip().lower()
    if chosen not in ("auto", "drop"):
        raise UserError(f"--policy is {policy!r}, but must be auto or drop")
    return {
        "networkHealthCheck": True,
        "networkPolicy": chosen,
        THRESHOLD.key: _number("--threshold", threshold, THRESHOLD),
        **read_assignments(assignments, allowed),
    }


def read_assignments(assignments: Sequence[str], allowed: Sequence[Setting]) -> dict[str, float]:
    settings, known = {}, {setting.key: setting for setting in allowed}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if key not in known:
            near = get_close_matches(key, known, 1, 0.5)
            hint = f"did you mean {near[0]}?" if near else f"use one of {', '.join(known)}"
            raise UserError(f"--set has no key {key!r}: {hint}")
        settings[key] = _number(f"--set {key}", value, known[key])
    return settings


def _number(flag: str, text: str, setting: Setting) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not setting.minimum <= value <= setting.maximum:
        raise UserError(f"{flag} is {text!r}, but must be a number from {setting.minimum:g} to {setting.maximum:.0f}")
    return value
