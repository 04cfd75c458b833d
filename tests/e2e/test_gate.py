"""The gate in the deployed stack: what stops a run, and what must not."""

import json

import pytest

from tests.e2e.harness import hold_until, unique, until


def test_a_drop_stops_the_run_between_phases_and_it_resumes(cloud, builder, out):
    run = cloud.execute("plain", instanceId=builder.id, params=out.params(ONE=hold_until("go")))
    until(out.lines)
    cloud.put_network(builder, [1000, 150])
    out.touch("go")
    summary = run.wait().summary
    assert (run.error, run.states()[-1], out.lines()) == ("PhaseGate.Stopped", "GracefulStop", ["one"])
    assert summary["error"] == "Network throughput degraded before two. Drop: 85.0%"
    assert (summary["success"], summary["failedPhase"], run.statuses()) == (False, "two", {"one": "succeeded"})
    assert summary["stoppedReason"] == summary["health"]["reason"] == "network_throughput_degraded"
    assert (summary["health"]["networkOutCurrent"], summary["health"]["networkPacketsOutPeak"]) == (150, 1000)
    assert "NetworkPacketsOut: current 150, peak 1000. NetworkOut: current 150, peak 1000" in cloud.lambda_log("check")

    assert cloud.run("plain", runId=run.name, skipPhases=["two"]).summary["failedPhase"] == "two"
    assert cloud.run("plain", runId=run.name, skipPhases=[], networkThroughputDropThreshold=90).status == "SUCCEEDED"
    assert out.lines() == ["one", "two", "three"]


def test_metrics_are_read_in_the_builders_region(cloud, new_builder, out):
    builder = new_builder(start=False)
    path = "dynamic/instance-identity/document"
    local_zone = {"region": "us-west-2", "availabilityZone": "us-west-2-lax-1a"}
    builder.imds.values[path] = json.dumps(json.loads(builder.imds.values[path]) | local_zone)
    builder.start()
    cloud.put_network(builder, [1000, 900], "us-west-2")
    run = cloud.run("plain", instanceId=builder.id, params=out.params(), networkThroughputDropThreshold=10)
    assert run.error == "PhaseGate.Stopped"


PARTLY_FAILED = json.dumps(
    {
        "MetricDataResults": [
            {"Id": f"m{n}", "StatusCode": "InternalError", "Timestamps": [], "Values": []} for n in range(4)
        ]
    }
)


@pytest.mark.parametrize(
    ("role", "action", "fault", "cause"),
    [
        ("check", "cloudwatch:GetMetricData", {"error": "AccessDenied"}, "AccessDenied"),
        ("check", "cloudwatch:GetMetricData", {"error": "Throttling"}, "Throttling"),
        ("check", "cloudwatch:GetMetricData", {"delay": 8}, "ime"),
        ("check", "cloudwatch:GetMetricData", {"reply": '{"MetricDataResults": []}'}, "Network"),
        ("check", "cloudwatch:GetMetricData", {"reply": PARTLY_FAILED}, "InternalError"),
        ("machine", "lambda:InvokeFunction", {"error": "Runtime.ExitError"}, "Runtime.ExitError"),
    ],
    ids=["denied", "throttled", "hanging", "empty", "partly-failed", "crashed"],
)
def test_the_gate_fails_open(cloud, builder, out, role, action, fault, cause):
    cloud.put_network(builder, [1000, 1])
    run_id = unique()
    about = builder.id if role == "check" else cloud.function("check")["FunctionName"] + f'{{"runId": "{run_id}"'
    with cloud.fault(role, action, about, times=2 if role == "check" else 1, **fault):
        run = cloud.run("plain", instanceId=builder.id, params=out.params(), phase="one", runId=run_id)
    assert (run.status, out.lines()) == ("SUCCEEDED", ["one"])
    verdict = cloud.journal(run_id, "check")[0]["verdict"]
    assert (verdict["available"], verdict["shouldStop"], verdict["networkOutPeak"]) == (False, False, 0)
    assert cause in verdict["warning"]
    assert any(run.name in line and cause in line for line in cloud.lambda_log("control").splitlines())


def test_auto_stops_a_throttled_builder_and_not_an_idle_one(cloud, new_builder, out):
    idle, throttled = new_builder(start=False), new_builder(start=False)
    for builder, scenario in ((idle, "idle"), (throttled, "throttled")):
        builder.network.show(scenario)
        builder.start()
    stopped = cloud.run("auto", instanceId=throttled.id, params=out.params())
    assert stopped.error == "PhaseGate.Stopped" and "0.75 Gbit/s baseline" in stopped.summary["health"]["explanation"]
    passed = cloud.run("auto", instanceId=idle.id, params=out.params(), phase="one")
    assert passed.status == "SUCCEEDED" and "idle, not throttled" in passed.summary["health"]["explanation"]
    assert cloud.run("auto", instanceId=idle.id, networkPolicy="drop").error == "PhaseGate.Stopped"
    assert [
        cloud.cli("check", "--instance-id", b.id, "--set", "networkBaselineGbps=0.75").returncode
        for b in (idle, throttled)
    ] == [0, 75]


def test_another_check_stops_with_its_own_reason_while_the_network_check_is_off(cloud, builder):
    run = cloud.run("diskless", instanceId=builder.id)
    assert (run.error, run.summary["health"]["checks"]) == ("PhaseGate.Stopped", {"disk": "stop"})
    assert "disk" in run.summary["stoppedReason"]


def test_checks_that_have_no_data_fail_open(cloud, builder, out):
    run = cloud.run("thorough", instanceId=builder.id, params=out.params(), phase="one")
    assert run.status == "SUCCEEDED"
    assert run.summary["health"]["checks"] == {"network": "unknown", "cpuCredits": "go", "ebsBalance": "unknown"}
    unregistered = cloud.cli("check", "--instance-id", "i-0000000000000dead", "--set", "minCpuCredits=5", "--json")
    assert (unregistered.returncode, json.loads(unregistered.stdout)["available"]) == (0, False)


def test_wait_goes_on_when_the_network_recovers(cloud, builder, out):
    cloud.put_network(builder, [1000, 100])
    run = cloud.execute("plain", instanceId=builder.id, params=out.params(), onDegraded="wait")
    until(lambda: run.states().count("Check one") >= 2)
    assert out.lines() == []
    cloud.put_network(builder, [1000, 1900])
    assert run.wait().status == "SUCCEEDED" and not run.summary["health"]["shouldStop"]


def test_wait_and_move_stop_gracefully_at_their_limit(cloud, builder):
    cloud.put_network(builder, [1000, 100])
    run = cloud.run("hasty", instanceId=builder.id, onDegraded="move")
    assert (run.error, run.summary["stoppedReason"]) == ("PhaseGate.Stopped", "network_throughput_degraded")
    assert "Pause" in run.states()


def test_move_passes_over_a_degraded_builder_and_takes_the_checkpoint_along(cloud, new_builder, out):
    pool = unique()
    first, degraded, healthy = new_builder(pool), new_builder(pool), new_builder(pool, start=False)
    cloud.put_network(degraded, [1000, 100])
    params = out.params(ONE=f"mkdir data; echo work > data/file; {hold_until('go')}", TWO='cp data/file "$OUT/seen"')
    run = cloud.execute("hooked", instanceId=first.id, params=params, onDegraded="move")
    until(lambda: "one" in out.lines())
    cloud.put_network(first, [1000, 100])
    out.touch("go")
    until(lambda: degraded.id in [entry["builder"] for entry in cloud.journal(run.name, "check")])
    healthy.start()
    assert (run.wait().status, run.summary["instanceId"], out.read("seen")) == ("SUCCEEDED", healthy.id, "work")
    assert out.lines() == ["setup", "one", "finally moved", "setup", "two", "three", "finally succeeded"]
    assert not any(map(cloud.is_leased, (first, degraded, healthy)))


def test_a_pool_picks_a_healthy_builder(cloud, new_builder, out):
    pool = unique()
    degraded, healthy = new_builder(pool), new_builder(pool)
    cloud.put_network(degraded, [1000, 100])
    for _ in range(3):
        run = cloud.run("plain", pool=pool, params=out.params(), phase="one")
        assert (run.status, run.summary["instanceId"]) == ("SUCCEEDED", healthy.id)
