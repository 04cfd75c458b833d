"""The jobs that are timed."""

import sys
from dataclasses import dataclass

from benchmarks.wire import traffic
from benchmarks.wire.namespaces import BASELINE_MBIT, BURST_MBIT, CAPACITY_MB

TRANSFER = f"{sys.executable} -S {traffic.__file__}"
HEADERS = 1514 / 1448
"""A bucket counts whole frames."""


@dataclass(frozen=True)
class Job:
    what: str
    builders: int
    target: float
    """As a share of the time with the gate off."""
    phases: list[dict]
    megabytes: int
    idle_seconds: int = 0
    has_run_before: bool = False

    def pipeline(self):
        return {
            "networkBaselineGbps": BASELINE_MBIT / 1000,
            "networkBurstGbps": BURST_MBIT / 1000,
            "networkCreditGB": CAPACITY_MB / 1000,
            "checkpoint": ["data"],
            "phases": [
                {**phase, "name": f"p{number}", "run": f"mkdir -p data; {phase['run']}"}
                for number, phase in enumerate(self.phases, 1)
            ],
        }

    def best_seconds(self):
        """With moves that cost nothing: its bytes at the burst limit, or earning what all buckets together lack."""
        lacking = self.megabytes * HEADERS - self.builders * CAPACITY_MB
        return self.idle_seconds + 8 * max(self.megabytes * HEADERS / BURST_MBIT, lacking / BASELINE_MBIT)


def sends(megabytes, **keys):
    return {"run": f"{TRANSFER} out {megabytes}", **keys}


def receives(megabytes):
    return {"run": f"{TRANSFER} in {megabytes}"}


PIECES = f"for n in $(seq 48); do [ -e data/$n ] || {{ {TRANSFER} out 50 && touch data/$n; }} || exit; done"
JOBS = [
    Job("Sends 950 MB, then a declared 800 MB", 2, 0.35, [sends(950), sends(800, network={"sendGB": 0.8})], 1750),
    Job(
        "Receives 900 MB, pauses, receives 850 MB; has run before",
        2,
        0.40,
        [receives(900), {"run": "sleep 10"}, receives(850)],
        1750,
        idle_seconds=10,
        has_run_before=True,
    ),
    Job("One resumable phase sends 2.4 GB in pieces", 3, 0.50, [{"run": PIECES, "resumable": True}], 2400),
    Job(
        "Sends 1,350 MB, then 10 s with no network",
        1,
        1.10,
        [sends(1350), {"run": "sleep 10", "network": "none"}],
        1350,
        idle_seconds=10,
    ),
    Job("Sends 1,350 MB, then 300 MB, with nowhere to go", 1, 1.10, [sends(1350), sends(300)], 1650),
]
