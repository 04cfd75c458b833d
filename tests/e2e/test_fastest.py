"""`fastest` with real agents, whose buckets are modelled: 1 GB, earning 10 MB/s and spent at up to 500 MB/s."""

import json
import sys

from tests.e2e.harness import until


def send(gb):
    return f"{sys.executable} -m phasegate.local.transfer out {gb}"


def as_json(cloud, *arguments):
    return json.loads(cloud.cli(*arguments, "--json").stdout)


def test_a_run_moves_before_its_builder_is_throttled_and_says_why(cloud, new_pool, out):
    _, (first, second) = new_pool(2, modelled=True)
    params = out.params(ONE=f"mkdir data; touch data/made; {send(0.95)}", TWO=f"test -e data/made && {send(0.8)}")
    run = cloud.run("racing", instanceId=first.id, params=params)
    assert run.status == "SUCCEEDED" and run.summary["results"]["two"]["instanceId"] == second.id
    assert "two: 0.8 GB to send and 0." in run.summary["notes"][0] and f"on {second.id} with" in run.summary["notes"][0]
    attempts = [phase["attempts"][0] for phase in as_json(cloud, "status", run.name)["phases"]]
    assert [(round(a["sentGB"], 2), a["throttledSeconds"]) for a in attempts] == [(0.95, 0), (0.8, 0), (0, 0)]
    credit = as_json(cloud, "check", "--instance-id", first.id, "--pipeline", "racing")["credit"]
    assert (credit["out"]["basis"], credit["in"]["balanceGB"]) == ("set", 1) and credit["out"]["balanceGB"] < 0.9


def test_a_resumable_phase_goes_on_elsewhere_from_its_own_files(cloud, new_pool, out):
    heard, (_, (first, second)) = cloud.listen(), new_pool(2, modelled=True)
    pieces = f'mkdir -p data; for n in 1 2 3 4 5 6; do [ -e data/$n ] && continue; {send(0.3)}; touch data/$n; echo $n >> "$OUT/trace"; done'  # noqa: E501
    run = cloud.run("roaming", instanceId=first.id, params=out.params(ONE=pieces))
    assert (run.status, out.lines()) == ("SUCCEEDED", list("123456"))
    attempts = as_json(cloud, "status", run.name)["phases"][0]["attempts"]
    assert [(a["status"], a["instanceId"]) for a in attempts] == [("yielded", first.id), ("succeeded", second.id)]
    assert attempts[0]["throttledSeconds"] > 0 and "Throttling cost about" in run.summary["notes"][-1]
    (event,) = until(lambda: [e["detail"] for e in heard(run.name) if e.get("detail-type") == "Phase Throttled"])
    assert (event["phase"], event["instanceId"], event["direction"]) == ("one", first.id, "out")
    assert not cloud.is_leased(first)


def test_a_start_passes_over_builders_that_other_traffic_has_drained(cloud, new_pool, out):
    pool, (*drained, full) = new_pool(3, modelled=True)
    for builder in drained:
        builder.network.transfer("out", 1)

    def balances():
        rows = [row for row in as_json(cloud, "builders", "--pipeline", "racing") if row["pool"] == pool]
        assert all(row["freeDiskGiB"] > 0 for row in rows)
        return {row["instanceId"] for row in rows if row["credit"]["out"]["balanceGB"] > 0.7}

    until(lambda: balances() == {full.id}, 20)
    run = cloud.run("racing", pool=pool, params=out.params(), phase="two")
    assert (run.summary["instanceId"], cloud.journal(run.name, "moved")) == (full.id, [])
