"""A run of 64 branches with retries and waits, against AWS's limits: python -m benchmarks.wide

The emulator enforces none of them, so they are measured, by its history and by the rows that it has on the way.
"""

import json
import sys
import time
from collections import Counter

from benchmarks.cloud import deployed, report
from tests.e2e.harness import key_of

BRANCHES, AGENTS, RETRIES = 64, 4, 2
SCRIPT = f"""yes 'a line of output' | head -n 1000; echo made > file
test "$PHASEGATE_ATTEMPT" -gt {RETRIES}; echo "OUT_$N={"x" * 200}" >> "$PHASEGATE_OUTPUT\""""
MATRIX = "m" * 56
PIPELINE = {
    "params": dict.fromkeys("ABC", "p" * 16000),
    "checkpoint": ["data"],
    "onDegraded": "wait",
    "recheckSeconds": 2,
    "networkBaselineGbps": 0.75,
    "networkBurstGbps": 10,
    "setup": "true",
    "finally": "true",
    "phases": [
        {"name": "fetch", "run": "mkdir data; echo kept > data/file"},
        {
            "name": MATRIX,
            "matrix": {"N": list(range(BRANCHES))},
            "run": SCRIPT,
            "retries": RETRIES,
            "artifacts": "file",
        },
        {
            "name": "collect",
            "artifactsFrom": MATRIX,
            "run": f'test $(cat "$PHASEGATE_ARTIFACTS"/*/file | wc -l) = {BRANCHES}',
        },
    ],
}


def largest_row(cloud, run, builders):
    partitions = [f"run#{run.name}", *map(key_of, builders)]
    return max((len(json.dumps(row)) for pk in partitions for row in cloud.rows(pk)), default=0)


def main():
    with deployed({"wide": PIPELINE}, AGENTS) as (cloud, builders, _):
        began, row = time.monotonic(), 0
        changes = {8: "throttled", 40: "recovered"}  # by the number of phases with a result
        run = cloud.execute("wide", pool="bench")
        while run.describe()["status"] == "RUNNING":
            if changes and len(cloud.record(run.name).get("phases", ())) >= min(changes):
                builders[-1].network.show(changes.pop(min(changes)))
            row = max(row, largest_row(cloud, run, builders))
            time.sleep(2)
        seconds, history, described = time.monotonic() - began, run.wait().history(), run.describe()
        machine = cloud.client("stepfunctions").describe_state_machine(stateMachineArn=described["stateMachineArn"])
        waits = Counter(entry["text"].partition(" before ")[0] for entry in cloud.journal(run.name, "waiting"))
        leases = sum(map(cloud.is_leased, builders))
    attempts = Counter((result["status"], result["attempts"]) for result in run.summary["results"].values())
    print(f"{run.ending} in {seconds:.0f} s on {AGENTS} agents. Results: {dict(attempts)}. Waits: {dict(waits)}")
    details = [found for event in history for found in event.values() if isinstance(found, dict)]
    payload = max(len(found.get(key) or "") for found in details for key in ("input", "output", "parameters"))
    limits = {
        "The definition, in bytes": (len(machine["definition"]), 1024 * 1024),
        "The history, in events": (len(history), 25_000),
        "The largest payload, in bytes": (payload, 256 * 1024),
        "The largest row, in bytes": (row, 400_000),
        "The summary, in characters": (len(json.dumps(run.summary, separators=(",", ":"))), 32_768),
    }
    finished = attempts["succeeded", RETRIES + 1]
    return report(
        [
            ("Branches that passed at their last try", str(finished), f"of {BRANCHES}", finished == BRANCHES),
            ("The run", run.ending, f"{leases} leases left", run.status == "SUCCEEDED" and not leases),
            *((what, f"{found:,}", f"of {most:,}", found <= most) for what, (found, most) in limits.items()),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
