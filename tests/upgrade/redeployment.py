"""`make test-upgrade`: today's stack is deployed over the release's, under running executions and old agents."""

import json

import pytest
import yaml

from tests.audit.evidence import save_evidence
from tests.audit.test_audit import calls, granting
from tests.e2e.harness import unique, until
from tests.upgrade.release import HOLD, PIPELINES, Release
from tests.upgrade.runs import WHOLE_TRACE, approve_and_finish, await_approval, last_trace, lost_from, status, warnings

pytestmark = pytest.mark.timeout(900)
ONE = {"name": "one", "run": "mkdir -p data; echo one > data/a.txt"}
TOO_NEW = {
    "shell": {"shell": "bash -eo pipefail", "phases": [ONE]},
    "image": {"image": "debian", "phases": [ONE]},
    "role": {"role": "arn:aws:iam::000000000000:role/deploy", "phases": [ONE]},
    "isolated": {"isolated": True, "phases": [ONE]},
    "cache": {"cache": [{"paths": ["deps"], "keyFiles": ["lock"]}], "phases": [ONE]},
    "parallel": {"phases": [ONE | {"matrix": {"N": [1, 2]}}]},
    "artifactsFrom": {"phases": [ONE | {"artifacts": "data"}, ONE | {"name": "two", "artifactsFrom": ["one"]}]},
    "allowFailure": {"phases": [ONE | {"allowFailure": True}]},
    "artifacts": {"phases": [ONE | {"artifacts": "data/*.{txt,xml}"}]},
}
CONTROLLER_ONLY = {
    "onDegraded": "fastest",
    "timeoutSeconds": 600,
    "concurrency": {"group": "all"},
    "params": {"BRANCH": "main"},
    "checkpoint": ["data"],
    "phases": [
        ONE | {"network": {"sendGB": 1}, "resumable": True},
        {"name": "never", "when": {"params": {"BRANCH": "other"}}, "run": "false"},
        {"name": "two", "approval": {"releaseBuilder": True}, "run": "test -s data/a.txt"},
    ],
}


def stage_the_other_states(release):
    release.hold("in-setup", "SETUP")
    release.start("in-finally", {"FINALLY": HOLD}, phase="build")
    until((release.workspace("in-finally") / "holding").exists)
    waiting = release.throttle_after_build("waiting", onDegraded="wait")
    until(lambda: "Pause" in waiting.states())
    release.hold("cancelled", "FIRST_TEST")
    release.hold("new-agent", "FIRST_TEST")
    release.builder("spare", pool := unique("pool"))
    release.builder("moved", pool)
    release.hold("moved", "FIRST_TEST", on="moved", onDegraded="move")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with Release(tmp_path_factory.mktemp("release")) as release:
        release.stage()
        stage_the_other_states(release)
        cloud = release.cloud
        assert cloud.rows("run#held", "head")[0]["schemaVersion"] == {"N": "1"}
        assert lost_from(status(cloud, "held", env=release.env), status(cloud, "held")) == []
        pipelines = yaml.safe_load(PIPELINES.read_text())["pipelines"]
        pipelines["released"]["env"] = {"EDITED": "so that the running executions' plan is no longer bundled"}
        pipelines |= {name: {"checkpoint": "none", **keys} for name, keys in TOO_NEW.items()} | {"new": CONTROLLER_ONLY}
        config = release.folder / "phasegate.yaml"
        config.write_text(yaml.safe_dump({"pipelines": pipelines}))
        cloud.local.deploy(config)
        del cloud.outputs  # Today's stack has more.
        yield release


@pytest.fixture
def finish(release, tmp_path):
    def finish(run_id, run=None):
        run = approve_and_finish(release.cloud, run or release.runs[run_id], run_id)
        assert release.cloud.rows(f"run#{run_id}", "head")[0]["schemaVersion"] == {"N": "2"}
        assert run.summary["finally"]["success"] and warnings(run) == []
        until(lambda: not release.cloud.is_leased(release.builders[run_id]) or run_id == "mid-phase")
        return last_trace(release.cloud, run_id, tmp_path / run_id)

    return finish


def test_a_held_run_is_approved_and_the_releases_command_says_to_upgrade(release, finish):
    assert finish("held") == WHOLE_TRACE
    assert "Upgrade phasegate" in release.cloud.cli("status", "held", env=release.env).stderr
    assert status(release.cloud, "finished", env=release.env)["status"] == "succeeded"


def test_a_running_phase_ends_and_the_queue_keeps_its_order(release, finish):
    queued, cloud = release.runs["queued"], release.cloud
    until(lambda: cloud.rows("run#queued", "head")[0]["schemaVersion"] == {"N": "2"})
    newcomer = release.start("newcomer", on="queued", phase="build")
    release.let_go("mid-phase")
    await_approval(cloud, release.runs["mid-phase"])
    assert "Setup" not in queued.states() + newcomer.states()
    assert finish("mid-phase") == WHOLE_TRACE
    await_approval(cloud, queued)
    assert "Setup" not in newcomer.states()
    assert finish("queued") == WHOLE_TRACE and newcomer.wait().status == "SUCCEEDED"


def test_setup_goes_on(release, finish):
    release.let_go("in-setup")
    assert finish("in-setup") == WHOLE_TRACE and len(status(release.cloud, "in-setup")["setup"]) == 1


def test_finally_goes_on(release):
    release.let_go("in-finally")
    run = release.runs["in-finally"].wait()
    assert (run.status, run.summary["finally"]["success"]) == ("SUCCEEDED", True)


def test_a_run_that_waits_for_credit_goes_on(release, finish):
    release.cloud.put_network(release.builders["waiting"], [1000, 1900])
    assert finish("waiting") == WHOLE_TRACE


def test_a_cancel_ends_the_phase_and_frees_the_builder(release):
    cloud = release.cloud
    assert cloud.cli("cancel", "cancelled").returncode == 0
    after = release.start("after-cancel", on="cancelled", phase="build").wait()
    cloud.sweep()
    told = status(cloud, "cancelled")
    assert (after.status, told["status"], told["finally"][0]["status"]) == ("SUCCEEDED", "cancelled", "succeeded")


def test_the_new_agent_takes_over_a_running_phase(release, finish):
    builder = release.builders["new-agent"]
    builder.kill_agent()
    del builder.env["PYTHONPATH"]
    builder.start()
    release.let_go("new-agent")
    assert finish("new-agent") == WHOLE_TRACE


def test_an_old_execution_moves_from_a_lost_builder(release, finish):
    release.builders["moved"].close()
    assert finish("moved") == WHOLE_TRACE
    assert release.runs["moved"].summary["instanceId"] == release.builders["spare"].id


def test_a_run_goes_from_old_agents_to_a_new_one_and_back(release, finish):
    cloud, new = release.cloud, release.builder("new", released=False)
    assert cloud.run("released", runId="stopped", instanceId=new.id, phase="impact").status == "SUCCEEDED"
    resumed = cloud.execute("released", runId="stopped", instanceId=release.builders["held"].id, phase="all")
    assert finish("stopped", resumed) == WHOLE_TRACE


@pytest.mark.parametrize("key", TOO_NEW)
def test_an_old_agent_is_given_nothing_that_it_cannot_do(release, key):
    run = release.cloud.run(key, instanceId=release.builders["held"].id)
    assert run.error == "PhaseGate.InvalidInput"
    assert f"`{key}`" in run.summary["error"] and "Upgrade it" in run.summary["error"]
    assert release.cloud.journal(run.name, "dispatched") == []


def test_a_mixed_pool_gives_such_a_run_to_its_new_agent(release):
    release.builder("mixed-old", pool := unique("pool"))
    new = release.builder("mixed-new", pool, released=False)
    runs = [release.cloud.execute(key, pool=pool) for key in ("shell", "allowFailure", "artifacts", "parallel")]
    assert {(run.wait().status, run.summary["instanceId"]) for run in runs} == {("SUCCEEDED", new.id)}


def test_an_old_agent_serves_the_keys_that_only_the_controller_reads(release):
    run = release.cloud.execute("new", instanceId=release.builders["held"].id)
    approve_and_finish(release.cloud, run, run.name)
    assert run.statuses() == {"one": "succeeded", "never": "skipped", "two": "succeeded"}


def test_doctor_names_the_old_agents(release):
    assert "too old" in release.cloud.cli("doctor").stdout


def test_todays_policies_allow_every_call_of_old_agents_and_executions(release, tmp_path):
    save_evidence(release.cloud, tmp_path / "evidence.json")
    evidence = json.loads((tmp_path / "evidence.json").read_text())
    old = [call for call in calls(evidence) if call["role"] in ("builder", "machine")]
    assert old and [call for call in old if not granting(evidence, call)] == []
