#!/bin/sh
# A smoke test for your own account, in about a minute: examples/smoke.sh INSTANCE_ID
# It needs the shipped phasegate.yaml deployed, and an agent on a builder that has been up for 15 minutes.
set -u
builder=${1:?usage: smoke.sh INSTANCE_ID}
run=smoke-$(date +%s)-$$
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1

expect() {
    wanted=$1 what=$2
    shift 2
    "$@" >output 2>&1
    got=$?
    if [ "$got" != "$wanted" ]; then
        cat output
        echo "FAILED: $what (exit code $got, not $wanted): $*"
        exit 1
    fi
    echo "ok: $what"
}

expect 2 "bad input is refused" phasegate execute build --instance-id "$builder" --phase no-such-phase
expect 0 "a phase runs" phasegate execute build --instance-id "$builder" --run-id "$run" --phase compile
# Every drop is at or above 0, so this stops if, and only if, the check can read the builder's metrics.
expect 75 "the gate reads CloudWatch, and stops" phasegate resume "$run" --phase all \
    --on-degraded stop --network-health-check --network-policy drop --network-throughput-drop-threshold 0
expect 0 "the run resumes" phasegate resume "$run" --no-network-health-check
expect 0 "its output can be read" sh -c 'phasegate logs "$1" | grep "built main"' sh "$run"
expect 0 "its artifact can be fetched" sh -c 'phasegate artifacts "$1" && find . -name build.tar.gz | grep .' sh "$run"
echo "passed"
