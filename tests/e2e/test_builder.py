"""What a builder does with commands, files and neighbours that misbehave."""

import shutil
import signal
import subprocess

from tests.e2e.harness import SLEEPER, until


def test_a_failed_phase_turns_its_state_red(cloud, builder, out):
    run = cloud.run("plain", instanceId=builder.id, params=out.params(TWO="echo the-reason; exit 3"))
    failures = [event["taskFailedEventDetails"] for event in run.history() if event["type"] == "TaskFailed"]
    assert [(found["error"], found["cause"]) for found in failures] == [("PhaseGate.PhaseFailed", "exit code 3")]
    assert run.statuses() == {"one": "succeeded", "two": "failed"}


def test_a_second_agent_with_the_same_identity_says_why_it_wont_serve(cloud, builder, out, tmp_path):
    command = [*builder.command, "--workdir", tmp_path / "other"]
    with subprocess.Popen(command, env=builder.env, stderr=subprocess.PIPE, text=True) as twin:
        try:
            run = cloud.run("plain", instanceId=builder.id, params=out.params())
            said = twin.communicate(timeout=60)[1]
        finally:
            twin.kill()
    assert (run.status, out.lines()) == ("SUCCEEDED", ["one", "two", "three"])
    assert twin.returncode == 2 and f"another agent is serving as {builder.id}" in said


def test_the_workspace_is_deleted_between_two_phases(cloud, builder, out):
    """The check before the second phase is slowed, to leave time for that."""
    params = out.params(ONE="mkdir data; echo work > data/file", TWO='cp data/file "$OUT/seen"')
    with cloud.fault("check", "cloudwatch:GetMetricData", builder.id, delay=1.5, times=2):
        run = cloud.execute("hooked", instanceId=builder.id, params=params, skipPhases="three")
        until(lambda: "Check two" in run.states())
        shutil.rmtree(builder.workdir / "runs" / run.name / "workspace")
    assert (run.wait().status, out.read("seen")) == ("SUCCEEDED", "work")
    assert out.lines() == ["setup", "one", "setup", "two", "finally succeeded"]


def test_an_upgrade_waits_for_the_phase_and_the_next_agent_goes_on_with_the_run(cloud, new_builder, out):
    builder = new_builder(options=["--drain-seconds", "0"])
    run = cloud.execute("hooked", instanceId=builder.id, params=out.params(ONE=f"{SLEEPER}; sleep 0.5"))
    until(lambda: out.read("pid"))
    builder.process.send_signal(signal.SIGUSR1)
    out.touch("go")
    assert (builder.process.wait(30), out.lines()) == (0, ["setup", "one"])
    builder.start()
    assert (run.wait().status, out.lines()) == ("SUCCEEDED", ["setup", "one", "two", "three", "finally succeeded"])


def test_a_fetched_artifact_has_its_mode(cloud, builder, out, tmp_path):
    params = out.params(ONE="mkdir reports; touch reports/tool; chmod 750 reports/tool")
    run = cloud.run("plain", instanceId=builder.id, params=params, phase="one")
    (tmp_path / "fetched").mkdir()
    assert cloud.cli("artifacts", run.name, cwd=tmp_path / "fetched").returncode == 0
    assert [file.stat().st_mode & 0o777 for file in (tmp_path / "fetched").rglob("tool")] == [0o750]


def test_a_task_whose_row_is_not_seen_at_the_first_look_still_runs(cloud, builder, out):
    with cloud.fault(f"builder-{builder.id}", "dynamodb:GetItem", "attempt#", reply="{}", times=1) as hits:
        run = cloud.run("plain", instanceId=builder.id, params=out.params(), phase="one")
        assert (run.status, out.lines(), hits()) == ("SUCCEEDED", ["one"], 1)
