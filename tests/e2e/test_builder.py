"""What a builder does with commands that misbehave."""


def test_a_failed_phase_turns_its_state_red(cloud, builder, out):
    run = cloud.run("plain", instanceId=builder.id, params=out.params(TWO="echo the-reason; exit 3"))
    failures = [event["taskFailedEventDetails"] for event in run.history() if event["type"] == "TaskFailed"]
    assert [(found["error"], found["cause"]) for found in failures] == [("PhaseGate.PhaseFailed", "exit code 3")]
    assert run.statuses() == {"one": "succeeded", "two": "failed"}
