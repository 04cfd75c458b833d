"""The filters and the watch of `status`, and `clean`. The cloud is shared, so a test backdates only its own runs."""

import json
import subprocess
import time

from tests.e2e.harness import unique, until
from tests.e2e.test_cli_execute import WAIT, read_until

DAY = 86_400
WRITES = "mkdir data reports; echo $RANDOM | tee data/state > reports/junit.xml"


def backdate(cloud, run_id, days, **fields):
    (head,), then = cloud.rows(f"run#{run_id}", "head"), time.time() - days * DAY
    body = json.loads(head["body"]["S"]) | {"updatedAt": then} | fields
    head |= {"order": {"S": f"{then:017.3f}"}, "body": {"S": json.dumps(body)}}
    cloud.client("dynamodb").put_item(TableName=cloud.outputs["TableName"], Item=head)


def settled(cloud, run):
    def is_closed():
        return cloud.rows(f"run#{run.name}", "head")[0]["list"]["S"].startswith("closed")

    until(lambda: is_closed() and not cloud.rows(f"run#{run.name}", "effects#"))
    return run.name


def objects(cloud, run_id):
    pages = cloud.client("s3").get_paginator("list_objects_v2").paginate(Bucket=cloud.outputs["BucketName"])
    return {found["Key"] for page in pages for found in page.get("Contents", []) if f"/{run_id}/" in found["Key"]}


def test_status_filters_the_list_and_keeps_it_live(cloud, builder, out):
    failed = settled(cloud, cloud.run("portable", instanceId=builder.id, params=out.params(ONE="exit 1")))
    backdate(cloud, failed, 2)
    running = cloud.execute("plain", instanceId=builder.id, params=out.params(TWO=WAIT))
    until(lambda: "two" in out.lines())

    def listed(*flags):
        found = json.loads(cloud.cli("status", "--json", "--limit", 1000, *flags).stdout)
        return [run["runId"] for run in found if run["instanceId"] == builder.id]

    assert listed("--status", "Failed, running") == [running.name, failed]
    assert listed("--pipeline", "portable", "--since", "3d") == listed("--status", "failed") == [failed]
    assert listed("--since", "1d") == listed("--status", "running") == [running.name]
    assert "Did you mean 'portable'?" in cloud.cli("status", "--pipeline", "protable").stderr
    assert "Did you mean 'succeeded'?" in cloud.cli("status", "--status", "success").stderr
    with cloud.spawn_cli("status", "--watch", "--json", "--pipeline", "plain", "--limit", 1000) as watcher:
        try:
            read_until(watcher.stdout, f'"{running.name}", "pipeline": "plain", "status": "running"')
            out.touch("go")
            read_until(watcher.stdout, f'"{running.name}", "pipeline": "plain", "status": "succeeded"')
        finally:
            watcher.kill()


def test_clean_deletes_only_what_is_old_and_was_agreed_to(cloud, builder, out):
    params = out.params(ONE=WRITES, TWO=f'if [ -e "$OUT/resumed" ]; then {WAIT}; else exit 1; fi')
    old, resumed, recent = (settled(cloud, cloud.run("portable", instanceId=builder.id, params=params)) for _ in "abc")
    for run_id, days in ((old, 400), (resumed, 400), (recent, 300)):
        backdate(cloud, run_id, days)
    locked = settled(cloud, cloud.run("plain", instanceId=builder.id, params=out.params()))
    lock = {"group": locked, "rank": "1", "runId": locked, "execution": locked, "since": 1, "holds": True}
    backdate(cloud, locked, 400, lock=lock)
    kept = objects(cloud, resumed) | objects(cloud, recent)
    assert {key.partition("/")[0] for key in objects(cloud, old)} == {"checkpoints", "artifacts"}

    unasked = cloud.cli("clean", "--older-than", "365d", stdin=subprocess.DEVNULL)
    assert (unasked.returncode, "--yes" in unasked.stderr) == (2, True)
    assert [name in unasked.stdout for name in (old, resumed, recent, locked)] == [True, True, False, False]
    with cloud.spawn_cli("clean", "--older-than", "365d", stdin=subprocess.PIPE) as refused:
        assert "Nothing was deleted" in refused.communicate("n\n")[0] and cloud.record(old)

    with (
        cloud.fault("cleaner", "s3:DeleteObject", error="AccessDenied"),
        cloud.spawn_cli("clean", "--older-than", "365d", stdin=subprocess.PIPE) as cut_off,
    ):
        read_until(cut_off.stdout, "2 runs will go")
        out.touch("resumed")
        again = cloud.execute("portable", name=unique(), runId=resumed)
        until(lambda: out.lines().count("two") == 5)
        assert "PhaseGateCleanerPolicyArn" in cut_off.communicate("y\n")[1]
    assert not cloud.rows(f"run#{old}") and objects(cloud, old)

    finished = cloud.cli("clean", "--older-than", "365d", "--yes")
    assert finished.returncode == 0 and "was cut off" in finished.stdout
    assert not objects(cloud, old) and kept <= objects(cloud, resumed) | objects(cloud, recent)
    assert "nothing to delete" in cloud.cli("clean", "--older-than", "365d").stdout
    out.touch("go")
    assert again.wait().status == "SUCCEEDED" and cloud.record(recent) and cloud.record(locked)
