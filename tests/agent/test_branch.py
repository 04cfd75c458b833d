"""A branch of a parallel group."""

import pytest

PATHS = {"checkpointPaths": ["app"]}
CHANGE = 'test "$(cat app/file)" = base; test -e note; echo changed > app/file; rm note; echo made > report; '


@pytest.mark.parametrize("ending", ["echo A=1 > $PHASEGATE_OUTPUT", "exit 1", 'rm -r "$PWD"/app'])
def test_a_branch_gives_outputs_and_artifacts_and_its_other_changes_are_dropped(rig, ending):
    first = rig.run("mkdir app; echo base > app/file; pwd > note", **PATHS)
    later = {**PATHS, "checkpoint": first["checkpoint"]}
    for _ in range(2):
        result = rig.run(f'test "$(cat note)" = "$PWD"; {CHANGE}{ending}', branch=True, artifacts=["report"], **later)
        assert (result["artifactCount"], result["warnings"], "checkpoint" in result) == (1, [], False)
        assert result.get("outputs") == {"ec": {"A": "1"}, "ex": None, "rm": {}}[ending[:2]]
    after = rig.run('test "$(cat app/file)" = base; test -e note; test ! -e report', **later)
    assert (after["status"], after["checkpoint"]) == ("succeeded", first["checkpoint"])


def test_a_branch_that_the_agent_died_in_is_dropped_before_the_next_task(rig, monkeypatch):
    rig.run("mkdir app; echo base > app/file; touch note", **PATHS)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("phasegate.agent.attempt.judge", lambda *_: exit())
        rig.run(CHANGE, branch=True, **PATHS)
    assert (rig.workspace / "report").exists()
    assert rig.run("test -e note; test ! -e report", **PATHS)["status"] == "succeeded"
