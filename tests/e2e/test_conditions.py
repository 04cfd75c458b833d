"""`when.params`, `allowFailure`, a pipeline's `pool` and `timeoutSeconds`, and an approval that holds no builder."""

import pytest

from tests.e2e.harness import until


def test_a_phase_runs_only_for_its_params_and_a_skipped_one_asks_no_approval(cloud, builder, out):
    run = cloud.run("choosy", instanceId=builder.id, params=out.params(BRANCH="fix/typo"))
    assert (run.status, run.statuses()) == ("SUCCEEDED", {"one": "succeeded", "two": "skipped", "three": "skipped"})
    assert run.summary["results"]["two"]["reason"] == "BRANCH is 'fix/typo', which does not match main, release/*"
    assert cloud.run("choosy", runId=run.name, rerun="two").statuses()["two"] == "skipped"
    again = cloud.run("choosy", runId=run.name, params={"BRANCH": "release/2"}, updateParams=True)
    assert (again.status, again.statuses()["three"], out.lines()) == ("SUCCEEDED", "skipped", ["one", "two"])


def test_a_start_that_names_no_builder_takes_the_pipelines_pool(cloud, new_builder, out):
    builder = new_builder("choosy")
    assert cloud.run("choosy", params=out.params()).summary["instanceId"] == builder.id


def test_an_allowed_failure_is_retried_and_named_and_its_files_travel(cloud, new_builder, out):
    first, second = new_builder(), new_builder()
    params = out.params(ONE="mkdir -p data; touch data/left; exit 3", TWO="test -e data/left")
    run = cloud.run("lenient", instanceId=first.id, params=params, phase="one")
    result = run.summary["results"]["one"]
    assert (result["status"], result["success"], result["exitCode"], result["attempts"]) == ("failed", False, 3, 2)
    resumed = cloud.run("lenient", runId=run.name, instanceId=second.id, phase="all")
    assert (run.status, resumed.status, out.lines()) == ("SUCCEEDED", "SUCCEEDED", ["one", "one", "two"])
    assert "one failed, and allowFailure let the run go on." in resumed.summary["warnings"]
    assert cloud.record(run.name)["status"] == "succeeded"


@pytest.mark.parametrize(("one", "phase"), [("sleep 600", "one"), ("true", "two")], ids=["running", "held"])
def test_an_execution_that_runs_out_of_time_fails_after_finally(cloud, builder, out, one, phase):
    run = cloud.run("brief", instanceId=builder.id, params=out.params(ONE=one))
    assert (run.error, run.summary["failedPhase"]) == ("PhaseGate.PhaseFailed", phase)
    assert "within the pipeline's 12 s" in run.summary["error"] and run.summary["finally"]["success"]
    assert (out.lines(), cloud.is_leased(builder)) == (["one", "finally failed"], False)


def test_the_time_limit_ends_a_wait_for_a_builder_too(cloud):
    run = cloud.run("brief", pool="nobody")
    assert (run.error, run.summary["results"]) == ("PhaseGate.PhaseFailed", {})


def test_a_run_gives_up_its_builder_for_an_approval_and_goes_on_with_another(cloud, new_builder, out):
    first = new_builder("patient")
    params = out.params(ONE="mkdir data; touch data/built", TWO="test -e data/built")
    run = cloud.execute("patient", pool="patient", params=params)
    until(lambda: "Approval" in run.states())
    assert (out.lines(), cloud.is_leased(first)) == (["setup", "one", "finally moved"], False)
    assert "waiting for approval of two" in cloud.cli("status", run.name).stdout
    first.process.terminate()
    first.process.wait()
    second = new_builder("patient")
    assert cloud.cli("approve", run.name).returncode == 0
    assert (run.wait().status, run.summary["instanceId"]) == ("SUCCEEDED", second.id)
    assert out.lines()[3:] == ["setup", "two", "finally succeeded"]


def test_a_run_that_begins_with_such_an_approval_takes_no_builder_to_be_rejected(cloud):
    run = cloud.execute("patient", pool="nobody", phase="two")
    until(lambda: "Approval" in run.states())
    assert cloud.cli("reject", run.name).returncode == 0
    assert run.wait().summary["stoppedReason"] == "approval_rejected"
