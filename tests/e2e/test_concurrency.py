"""`concurrency` on the real stack."""

import json
import uuid

from tests.e2e.harness import SLEEPER, hold_until, is_alive, until


def test_a_run_of_the_group_waits_although_a_builder_is_free(cloud, new_pool, out):
    pool, _ = new_pool(2)
    first = cloud.execute("exclusive", pool=pool, params=out.params(ONE=hold_until("go")))
    until(out.lines)
    second = cloud.execute("exclusive", pool=pool, params=out.params())
    until(lambda: "Pause" in second.states())
    assert first.name in json.loads(cloud.cli("status", second.name, "--json").stdout)["waitingFor"]
    assert out.lines() == [first.name]
    out.touch("go")
    assert (first.wait().status, second.wait().status) == ("SUCCEEDED", "SUCCEEDED")


def test_a_newer_run_cancels_the_older_and_a_late_event_cancels_nothing(cloud, new_pool, out):
    pool, _ = new_pool(2)
    older = cloud.execute("superseding", pool=pool, params=out.params(ONE=SLEEPER))
    pid = until(lambda: out.read("pid"))
    newer = cloud.execute("superseding", pool=pool, params=out.params(ONE=hold_until("on")))
    until(lambda: newer.name in out.lines())
    assert not is_alive(pid)
    shown = json.loads(cloud.cli("status", older.name, "--json").stdout)
    assert (shown["status"], shown["stoppedReason"]) == ("cancelled", "superseded") and newer.name in shown["error"]

    detail = {"pipeline": "superseding", "pool": pool, "params": out.params(), "runId": f"late-{newer.name}"}
    event = {"id": str(uuid.uuid4()), "time": "2020-01-01T00:00:00Z", "detail": detail}
    cloud.client("lambda").invoke(FunctionName=cloud.function("trigger")["FunctionName"], Payload=json.dumps(event))
    assert cloud.execution_of(detail["runId"]).wait().summary["stoppedReason"] == "superseded"
    out.touch("on")
    assert (newer.wait().status, out.lines()) == ("SUCCEEDED", [older.name, newer.name])
