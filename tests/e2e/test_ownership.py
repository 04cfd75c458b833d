"""One execution for a run, one run for a builder, and what is left after an execution dies."""

import json

from tests.e2e.harness import SLEEPER, hold_until, is_alive, key_of, unique, until


def test_two_starts_race(cloud, builder, out):
    run_id, params = unique(), out.params(ONE=hold_until("go"))
    starts = [cloud.execute("plain", runId=run_id, instanceId=builder.id, params=params) for _ in range(3)]
    until(lambda: [start.describe()["status"] for start in starts].count("FAILED") == 2)
    out.touch("go")
    assert sorted(start.wait().ending for start in starts) == ["PhaseGate.InvalidInput"] * 2 + ["SUCCEEDED"]
    assert out.lines() == ["one", "two", "three"]
    assert all("still running" in start.summary["error"] for start in starts if start.error)


def test_runs_queue_for_a_busy_builder_in_order_and_up_to_a_limit(cloud, new_builder, out):
    pool = unique()
    builder = new_builder(pool)
    first = cloud.execute("plain", instanceId=builder.id, params=out.params(ONE=hold_until("go")), phase="one")
    until(out.lines)
    waiting = []
    for phase in ("three", "two"):
        waiting.append(cloud.execute("plain", pool=pool, params=out.params(), phase=phase))
        until(lambda: "Pause" in waiting[-1].states())
    assert len(cloud.rows(f"queue#pool#{pool}#any")) == 2
    impatient = cloud.run("hasty", instanceId=builder.id, params=out.params())
    assert (impatient.error, impatient.summary["stoppedReason"]) == ("PhaseGate.Stopped", "queue_timeout")
    cloud.sweep()
    reported = [
        json.loads(line) for line in cloud.lambda_log("sweep").splitlines() if pool in line and "QueuedRuns" in line
    ]
    assert reported[-1]["QueuedRuns"] == [2]
    out.touch("go")
    assert [run.wait().status for run in (first, *waiting)] == ["SUCCEEDED"] * 3
    assert out.lines() == ["one", "three", "two"]
    assert cloud.rows(f"queue#pool#{pool}#any") == []


def test_a_stop_from_the_console(cloud, builder, out):
    run = cloud.execute("hooked", instanceId=builder.id, params=out.params(TWO=SLEEPER))
    pid = until(lambda: out.read("pid"))
    run.stop()
    until(lambda: "finally cancelled" in out.lines())
    assert (run.wait().status, cloud.record(run.name)["status"]) == ("ABORTED", "cancelled")
    assert not is_alive(pid) and not cloud.is_leased(builder)
    out.touch("go")
    assert cloud.run("hooked", runId=run.name).status == "SUCCEEDED"
    assert out.lines() == ["setup", "one", "two", "finally cancelled", "setup", "two", "three", "finally succeeded"]


def test_the_sweep_closes_a_run_whose_status_event_is_lost(cloud, builder, out):
    run = cloud.execute("hooked", instanceId=builder.id, params=out.params(ONE=SLEEPER, FINALLY="exit 9"))
    until(lambda: out.read("pid"))
    with cloud.fault("machine", "statusEvent", run.name) as hits:
        run.stop()
        assert hits() == 1
    cloud.sweep()
    assert cloud.record(run.name)["status"] == "cancelled" and not cloud.is_leased(builder)
    until(lambda: cloud.sweep() or "finally" in cloud.record(run.name)["summary"])
    assert cloud.record(run.name)["summary"]["finally"] == {
        "success": False,
        "status": "failed",
        "error": "exit code 9",
    }


def test_a_new_run_takes_over_a_dead_executions_builder_only_after_its_work_has_ended(cloud, builder, out):
    stubborn = 'trap "" TERM; echo $$ > "$OUT/pid"; while :; do sleep 0.1; done'
    dead = cloud.execute("hooked", instanceId=builder.id, params=out.params(ONE=stubborn))
    until(lambda: out.read("pid"))
    with cloud.fault("machine", "statusEvent", dead.name):
        dead.stop()
    run = cloud.run("plain", instanceId=builder.id, params=out.params(TWO='! kill -0 "$(cat "$OUT/pid")"'), phase="two")
    assert (run.status, out.lines()) == ("SUCCEEDED", ["setup", "one", "finally cancelled", "two"])


def test_a_stale_task_never_starts(cloud, builder, out):
    builder.kill_agent()
    run = cloud.execute("plain", instanceId=builder.id, params=out.params())
    key = key_of(builder)
    until(lambda: cloud.rows(key, "task#"))
    with cloud.fault("machine", "statusEvent", run.name):
        run.stop()
    builder.start()
    until(lambda: not cloud.rows(key, "task#"))
    assert out.lines() == []


def test_a_redriven_task_never_starts(cloud, builder, out):
    """The emulator has no redrive, so the row is given the count that a redriven state would write."""
    builder.kill_agent()
    run = cloud.execute("plain", instanceId=builder.id, params=out.params())
    key = key_of(builder)
    row = until(lambda: cloud.rows(key, "task#"))[0]
    assert row["redrives"] == {"N": "0"}
    cloud.client("dynamodb").put_item(TableName=cloud.outputs["TableName"], Item=row | {"redrives": {"N": "1"}})
    builder.start()
    assert (run.wait().status, out.lines()) == ("FAILED", [])

    event = {"state": {"runId": run.name, "step": 1}, "execution": run.arn, "redrives": 1}
    answer = cloud.client("lambda").invoke(
        FunctionName=cloud.function("control")["FunctionName"], Payload=json.dumps(event)
    )
    assert json.load(answer["Payload"])["next"] == "InvalidInput"
