"""What the controller adds to a run: python -m benchmarks.controller"""

import json
import math
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.cloud import deployed, report
from tests.e2e.harness import hold_until, until

STAMP = 'date +%s.%N >> "$OUT/stamps"'
RUNS = 5


def pipeline(phases):
    keys = {"params": {"OUT": ""}, "networkBaselineGbps": 0.75, "networkBurstGbps": 10}
    return keys | {"phases": [{"name": f"p{n}", "run": f"{STAMP}; {STAMP}"} for n in range(phases)]}


def gaps(cloud, builder, folder, **given):
    """From one phase's last command to the next one's first."""
    found = []
    for _ in range(RUNS):
        run = cloud.run("ten", instanceId=builder.id, params={"OUT": str(folder)}, **given)
        assert run.status == "SUCCEEDED", run
        stamps = [float(line) for line in (folder / "stamps").read_text().split()]
        (folder / "stamps").unlink()
        found += [after - before for before, after in pairwise(stamps)][1::2]
    return statistics.median(found), run


def handover(cloud, builder, folder):
    """From one run's last command to the first of the run that waited for its builder: the longest of four."""
    runs = [cloud.execute("held", instanceId=builder.id, params={"OUT": str(folder)}) for _ in range(5)]
    assert {run.wait().status for run in runs} == {"SUCCEEDED"}
    stamps = [float(line) for line in (folder / "stamps").read_text().split()]
    return max([after - before for before, after in pairwise(stamps)][1::2])


def log_delay(cloud, builder, folder):
    run = cloud.execute("talk", instanceId=builder.id, params={"OUT": str(folder)})
    seen = {}
    until(lambda: [seen.setdefault(line, time.time()) for line in cloud.phase_log(run.name)] and len(seen) == 10)
    (folder / "go").touch()
    run.wait()
    return max(at - float(line) for line, at in seen.items())


def start_time(*command):
    times = []
    for _ in range(15):
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def kilobytes(rows):
    return math.ceil(max(len(json.dumps(row)) for row in rows) / 1024)


def main():
    helped = start_time(Path(sys.executable).with_name("phasegate"), "--help")
    bare = start_time(sys.executable, "-c", "pass")
    talk = {
        "params": {"OUT": ""},
        "phases": [{"name": "talk", "run": f"for n in $(seq 10); do date +%s.%N; sleep 0.7; done; {hold_until('go')}"}],
    }
    held = pipeline(0) | {"phases": [{"name": "held", "run": f"{STAMP}; sleep 8; {STAMP}"}]}
    with deployed({"ten": pipeline(10), "five": pipeline(5), "talk": talk, "held": held}) as (
        cloud,
        (builder,),
        folder,
    ):
        five = cloud.run("five", instanceId=builder.id, params={"OUT": str(folder)})
        (folder / "stamps").unlink()
        gap, ten = gaps(cloud, builder, folder)
        gap_unchecked, _ = gaps(cloud, builder, folder, networkHealthCheck=False)
        per_phase = (len(ten.states()) - len(five.states())) / 5
        lambdas = sum(state.startswith(("Prepare", "Check", "Judge", "Record", "Continue")) for state in ten.states())
        key = cloud.record(ten.name)["builder"]["key"]
        head, agent = kilobytes(cloud.rows(f"run#{ten.name}", "head")), kilobytes(cloud.rows(key, "agent"))
        delay, freed = log_delay(cloud, builder, folder), handover(cloud, builder, folder)
        return report(
            [
                (
                    "State transitions a phase (at most 6)",
                    f"{per_phase:g}",
                    f"{len(ten.states())} in a ten-phase run",
                    per_phase <= 6,
                ),
                (
                    "Median gap between phases (under 0.3 s)",
                    f"{gap:.2f} s",
                    f"{gap_unchecked:.2f} s with the check off",
                    gap < 0.3,
                ),
                ("A freed builder starts the next run (2 s)", f"{freed:.2f} s", "the longest of 4", freed <= 2),
                ("Longest delay of a line to CloudWatch Logs (2 s)", f"{delay:.2f} s", "of 10 lines", delay <= 2),
                ("phasegate --help (under 0.3 s)", f"{helped:.2f} s", f"{bare:.2f} s for bare Python", helped < 0.3),
                ("Lambda calls in a ten-phase run", str(lambdas), "", None),
                ("Largest run head, and an agent's row", f"{head} KB, {agent} KB", "", None),
            ]
        )


if __name__ == "__main__":
    sys.exit(main())
