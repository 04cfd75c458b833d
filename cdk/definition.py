"""Assembles a pipeline's state machine from the ASL in statemachine/."""

import json
from pathlib import Path
from typing import Any

from phasegate.pipeline.plan import Plan, digest, phase_names

ASL = Path(__file__).resolve().parent.parent / "statemachine"
_ROUTED = (
    "Setup",
    "Finally",
    "Approval",
    "Pause",
    "Succeed",
    "GracefulStop",
    "PhaseFailed",
    "BuilderLost",
    "InvalidInput",
    "Broken",
)


def definition(plan: Plan) -> dict[str, Any]:
    """`${...}` is left for CloudFormation. No text of the user's gets in but the phases' names."""
    names, parts = phase_names(plan), _load("parts.json")
    machine: dict[str, Any] = _load("run.json", plan=digest(plan))
    states = machine["States"]
    for name, following in zip(names, [*(f"Check {name}" for name in names[1:]), "Succeed"], strict=True):
        states |= _load("phase.json", phase=name, following=following)
    targets = [*(f"{verb} {name}" for name in names for verb in ("Check", "Run")), *_ROUTED]
    states["Route"]["Choices"] = [{"Variable": "$.next", "StringEquals": target, "Next": target} for target in targets]
    for name, state in states.items():
        while "Use" in state:
            used = state.pop("Use")
            state = parts[used] | state
        text = json.dumps(state).replace('"{heartbeat}"', str(plan["heartbeatSeconds"]))
        states[name] = json.loads(text.replace("{next}", state.get("Next", "")))
    return machine


def _load(name: str, **values: str) -> Any:
    text = (ASL / name).read_text()
    for key, value in values.items():
        text = text.replace(f"{{{key}}}", value)
    return json.loads(text)
