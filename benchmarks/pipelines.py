"""What branches and a cache save: python -m benchmarks.pipelines"""

import statistics
import sys

from benchmarks.cloud import deployed, report
from tests.e2e.harness import unique

BRANCHES, SECONDS, ROUNDS = 8, 20, 3
FILES, MIB, INSTALL_SECONDS = 5000, 100, 10
INSTALL = f"""test -d deps && exit
sleep {INSTALL_SECONDS}; mkdir deps; head -c {MIB}M /dev/urandom | split -a 4 -b {(MIB << 20) // FILES + 1} - deps/"""


def fanning(width):
    phase = {"name": "work", "matrix": {"N": list(range(width))}, "run": f"sleep {SECONDS}"}
    return {"checkpoint": "none", "phases": [phase]}


INSTALLING = {
    "params": {"LOCK": ""},
    "phases": [{"name": "fetch", "run": 'echo "$LOCK" > lock'}, {"name": "install", "run": INSTALL}],
}
PIPELINES = {
    "one": {"phases": [{"name": "work", "run": f"sleep {SECONDS}"}]},
    "many": fanning(BRANCHES),
    "uncached": INSTALLING,
    "cached": INSTALLING | {"cache": [{"paths": ["deps"], "keyFiles": ["lock"]}]},
}


def seconds(cloud, pipeline, note=None, **given):
    """From the execution's start to its end."""
    run = cloud.run(pipeline, **given)
    assert run.status == "SUCCEEDED" and (not note or note in run.summary["notes"][0]), run
    described = run.describe()
    return (described["stopDate"] - described["startDate"]).total_seconds()


def main():
    with deployed(PIPELINES, builders=BRANCHES) as (cloud, (first, second, *_), _):
        rounds = []
        for _ in range(ROUNDS):
            params = {"LOCK": unique()}
            rounds.append(
                (
                    seconds(cloud, "one", pool="bench"),
                    seconds(cloud, "many", pool="bench"),
                    seconds(cloud, "uncached", instanceId=first.id, params=params),
                    seconds(cloud, "cached", "saved", instanceId=first.id, params=params),
                    seconds(cloud, "cached", "restored", instanceId=second.id, params=params),
                )
            )
    print(f"Medians of {ROUNDS} rounds: {[[round(took, 1) for took in found] for found in rounds]}")
    one, many, uncached, miss, hit = map(statistics.median, zip(*rounds, strict=True))
    return report(
        [
            (
                f"{BRANCHES} branches of {SECONDS} s on {BRANCHES} agents (1.25 times one)",
                f"{many:.1f} s",
                f"{one:.1f} s for one: {many / one:.2f} times",
                many <= 1.25 * one,
            ),
            (
                f"A miss, which saves {MIB} MiB in {FILES} files",
                f"{miss:.1f} s",
                f"{uncached:.1f} s with no cache",
                None,
            ),
            (f"A hit on another builder, in place of {INSTALL_SECONDS} s of work", f"{hit:.1f} s", "", hit < miss),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
