"""`status`, `logs`, `artifacts`, `report`, `builders` and `doctor`."""

import json
import re
import subprocess

from tests.e2e.harness import unique, until
from tests.e2e.test_cli_execute import WAIT, read_until


def status(cloud, run_id):
    return json.loads(cloud.cli("status", run_id, "--json").stdout)


def test_status_and_report_explain_a_stop_and_then_the_move(cloud, new_builder, out, tmp_path):
    a, b = new_builder(), new_builder()
    run = cloud.execute("hooked", instanceId=a.id, params=out.params(ONE=WAIT, FINALLY="exit 4"))
    until(lambda: "one" in out.lines())
    cloud.put_network(a, [1e9, 1.5e8])
    out.touch("go")
    explanation = run.wait().summary["health"]["explanation"]

    shown = cloud.cli("status", run.name).stdout
    top = shown.partition("\n\n")[0]
    assert top.startswith(f"Run {run.name} stopped. Network throughput degraded before two. Drop: 85.0%\n")
    assert explanation in top and "finally failed" in top and f"phasegate resume {run.name}\n" in top
    assert f"resume {run.name} --on-degraded move\n" in top and top.endswith(f"{run.name} --on-degraded fastest")
    assert re.search(r"one +succeeded.*\n +two +pending\n +three +pending\n +\(finally\) +failed .*exit code 4", shown)

    cloud.run("hooked", runId=run.name, instanceId=b.id)
    found = status(cloud, run.name)
    assert (found["status"], found["resumeCommand"], found["explanation"]) == ("succeeded", None, None)
    assert [(move["fromInstanceId"], move["instanceId"]) for move in found["moves"]] == [(a.id, b.id)]
    assert [(check["phase"], check["verdict"]) for check in found["checks"]][:2] == [
        ("one", "unknown"),
        ("two", "stop"),
    ]
    assert [[at["instanceId"] for at in phase["attempts"]] for phase in found["phases"]] == [[a.id], [b.id], [b.id]]
    assert [attempt["exitCode"] for attempt in found["finally"]] == [4, 4]
    listed = json.loads(cloud.cli("status", "--json", "--limit", 50).stdout)
    assert [entry["status"] for entry in listed if entry["runId"] == run.name] == ["succeeded"]

    assert cloud.cli("report", run.name, cwd=tmp_path).stdout == f"{run.name}.html\n"
    page = (tmp_path / f"{run.name}.html").read_text()
    assert '<path d="M' in page and 'class="out"' in page and 'class="baseline"/>' in page and b.id in page
    with cloud.fault("operator", "cloudwatch:GetMetricData", a.id, error="AccessDenied"):
        assert cloud.cli("report", run.name, "-o", tmp_path / "denied.html").returncode == 0
    assert re.search(rf"{a.id}: AWS [^<]*GetMetricData", (tmp_path / "denied.html").read_text())


def test_status_does_not_believe_a_record_whose_execution_is_over(cloud, builder, out):
    name = unique()
    with cloud.fault("sweep", "dynamodb:PutItem", name, error="ConditionalCheckFailedException"):
        run = cloud.execute("plain", name=name, instanceId=builder.id, params=out.params(ONE=WAIT))
        until(out.lines)
        assert f"running one on {builder.id}" in cloud.cli("status", name).stdout
        ours = [found for found in json.loads(cloud.cli("builders", "--json").stdout) if found["runId"] == name]
        assert [(found["instanceId"], found["status"]) for found in ours] == [(builder.id, "busy")]
        run.stop()
        out.touch("go")
        until(lambda: status(cloud, name)["phases"][0]["status"] in ("succeeded", "aborted"))
        assert re.search(rf"^{name} +plain +cancelled", cloud.cli("status", "--limit", 50).stdout, re.M)
        shown = cloud.cli("status", name).stdout
        assert shown.startswith(f"Run {name} was cancelled.") and f"phasegate resume {name}" in shown
        assert (cloud.record(name)["status"], cloud.journal(name, "result")) == ("running", [])


def test_logs_follow_every_attempt_and_fall_back_on_the_record(cloud, builder, out):
    one = 'echo "try $PHASEGATE_ATTEMPT"; [ $PHASEGATE_ATTEMPT = 2 ] || exit 1; ' + WAIT
    run = cloud.execute("retrying", instanceId=builder.id, params=out.params(ONE=one, TWO="seq 12000"))
    until(out.lines)
    with cloud.spawn_cli("logs", run.name, "--follow") as follower:
        seen = read_until(follower.stdout, "waiting")
        out.touch("go")
        seen += follower.stdout.read()
    lines = [line for line in seen.splitlines() if not line.startswith("==> ")]
    assert (follower.returncode, lines) == (0, ["try 1", "try 2", "waiting", *map(str, range(1, 12001))])
    assert cloud.cli("logs", run.name).stdout == seen

    with cloud.fault("operator", "logs:GetLogEvents", run.name, error="AccessDeniedException"):
        recorded = cloud.cli("logs", run.name, "--phase", "one")
    assert (recorded.returncode, recorded.stdout) == (0, seen.partition("==> two")[0])
    assert "from the run's record" in recorded.stderr
    assert "Did you mean 'two'?" in cloud.cli("logs", run.name, "--phase", "twoo").stderr

    with cloud.spawn_cli("logs", run.name, stdin=subprocess.DEVNULL) as piped:
        piped.stdout.close()
        assert (piped.stderr.read(), piped.wait()) == ("", 141)


def test_artifacts_of_every_attempt_arrive_and_none_lands_outside(cloud, builder, out, tmp_path):
    one = 'mkdir -p reports/é; echo $PHASEGATE_ATTEMPT > "reports/é/a b.txt"; [ $PHASEGATE_ATTEMPT = 2 ]'
    run = cloud.run("retrying", instanceId=builder.id, phase="one", params=out.params(ONE=one))
    done = cloud.cli("artifacts", run.name, "--json", cwd=tmp_path)
    fetched = {file["path"]: (tmp_path / file["path"]).read_text() for file in json.loads(done.stdout)}
    assert fetched == {f"{run.name}-artifacts/one/attempt-{n}/reports/é/a b.txt": f"{n}\n" for n in (1, 2)}
    assert (done.returncode, done.stderr) == (0, "")

    first, second = (entry["result"]["artifactPrefix"] for entry in cloud.journal(run.name, "result"))
    s3, bucket = cloud.client("s3"), cloud.outputs["BucketName"]
    s3.put_object(Bucket=bucket, Key=f"{first}../../../escaped", Body=b"x")
    s3.delete_object(Bucket=bucket, Key=f"{second}reports/é/a b.txt")
    done = cloud.cli("artifacts", run.name, "--output", tmp_path / "again")
    assert (done.returncode, done.stdout) == (1, f"{tmp_path}/again/one/attempt-1/reports/é/a b.txt\n")
    assert "'../../../escaped' was left out" in done.stderr and "attempt 2: 1 file expired" in done.stderr
    assert not list(tmp_path.rglob("escaped"))


def test_doctor_on_a_builder_and_without_a_stack(cloud, builder):
    done = cloud.cli("doctor", "--json", env=builder.imds.env)
    findings = {finding["check"]: finding for finding in json.loads(done.stdout)}
    assert done.returncode == 0
    assert [findings[check]["status"] for check in ("credentials", "stack", "agents", "imds")] == ["ok"] * 4
    assert builder.id in findings["imds"]["detail"]

    done = cloud.cli("doctor", "--stack", "Nosuch")
    assert done.returncode == 1
    assert re.search(r"problem +stack +there is no stack.*\n +Fix: Run `cdk deploy`.*\nskipped +agents", done.stdout)
