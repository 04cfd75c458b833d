"""Times each job with the gate off and under `fastest`, behind real token buckets: make bench-wire"""

import argparse
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.cloud import deployed, report
from benchmarks.wire.jobs import JOBS
from benchmarks.wire.namespaces import Wires
from tests.e2e.harness import unique

INSIDE = "BENCH_WIRE_NAMESPACE"
STAGGER_SECONDS = 22
"""About one burst, so that the jobs' bursts don't compete for the cores."""


def enter_namespaces():
    missing = [program for program in ("ip", "tc", "socat", "unshare", "nsenter") if not shutil.which(program)]
    if missing or os.geteuid():
        sys.exit("bench-wire needs root, and the packages iproute2, socat and util-linux.")
    if not os.environ.get(INSIDE):
        os.execvpe("unshare", ["unshare", "--net", "--mount", *sys.orig_argv], os.environ | {INSIDE: "1"})


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wire", description=__doc__)
    parser.add_argument("--job", type=int, action="append", choices=range(1, len(JOBS) + 1), help="only this one")
    parser.add_argument("--status", action="store_true", help="also print each run's timeline")
    options = parser.parse_args()
    enter_namespaces()
    jobs = {f"job{number}": JOBS[number - 1] for number in options.job or range(1, len(JOBS) + 1)}
    # A pipeline learns its phases' needs, so the runs with the gate off have pipelines of their own.
    pipelines = {name + copy: job.pipeline() for name, job in jobs.items() for copy in ("", "-off")}
    with Wires() as wires, deployed(pipelines, builders=0) as (cloud, _, folder):

        def timed(pipeline, size, **given):
            """On builders of its own, whose buckets are full."""
            builders = [cloud.builder(folder, pool) for pool in [unique("pool")] * size]
            try:
                for builder in builders:
                    wires.connect(builder)
                    cloud.put_network(builder, [1000] * 12)  # an idle hour
                    builder.start()
                run = cloud.execute(pipeline, instanceId=builders[0].id, **given).wait(900)
                assert run.status == "SUCCEEDED", run
                if options.status:
                    print(cloud.cli("status", run.name).stdout, flush=True)
            finally:
                for builder in builders:
                    builder.close()
            described = run.describe()
            return (described["stopDate"] - described["startDate"]).total_seconds()

        def row(place, name):
            job = jobs[name]
            time.sleep(place * STAGGER_SECONDS)
            off = timed(name if job.has_run_before else f"{name}-off", 1, networkHealthCheck=False)
            fastest = timed(name, job.builders, onDegraded="fastest")
            beside = f"{fastest / off:.2f} of {off:.0f} s with the gate off (at most {job.target:.2f})"
            return (
                job.what,
                f"{fastest:.0f} s",
                f"{beside}; best {job.best_seconds():.0f} s",
                fastest <= job.target * off,
            )

        with ThreadPoolExecutor(len(jobs)) as threads:
            return report(list(threads.map(row, range(len(jobs)), jobs)))


if __name__ == "__main__":
    sys.exit(main())
