"""Spot notices, rebalancing, scale-in and TERM. None of them fails a phase."""

import json
from datetime import UTC, datetime, timedelta

from tests.e2e.harness import SLEEPER, hold_until, is_alive, unique, until


def give_spot_notice(builder, seconds):
    at = (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
    builder.imds.values["meta-data/spot/instance-action"] = json.dumps({"action": "terminate", "time": at})


def test_a_spot_notice_with_30_s_of_work_left(cloud, builder, out):
    run = cloud.execute("hooked", instanceId=builder.id, params=out.params(ONE="sleep 30"))
    until(lambda: "one" in out.lines())
    give_spot_notice(builder, 120)
    assert (run.wait().error, run.summary["stoppedReason"]) == ("PhaseGate.Stopped", "spot_interruption")
    assert (run.statuses(), out.lines()) == ({"one": "succeeded"}, ["setup", "one", "finally stopped"])


def test_a_spot_notice_with_an_hour_of_work_left(cloud, new_builder, out):
    """The notice is noticed late, with 50 of its 120 s left, so that the test is short."""
    pool = unique()
    first, second = new_builder(pool), new_builder(pool)
    script = 'test -e data/file; [ "$PHASEGATE_ATTEMPT" = 2 ] || { echo $$ > "$OUT/pid"; sleep 3600; }'
    params = out.params(ONE="mkdir data; touch data/file", TWO=script)
    run = cloud.execute("hooked", instanceId=first.id, params=params, onDegraded="move")
    pid = until(lambda: out.read("pid"))
    give_spot_notice(first, 50)
    assert (run.wait(45).status, run.summary["instanceId"], is_alive(pid)) == ("SUCCEEDED", second.id, False)
    assert out.lines() == ["setup", "one", "two", "finally moved", "setup", "two", "three", "finally succeeded"]
    assert cloud.journal(run.name, "moved")[0]["reason"] == "spot_interruption"


def test_a_rebalance_recommendation_lets_the_phase_finish_and_takes_no_new_task(cloud, builder, out):
    run = cloud.execute("plain", instanceId=builder.id, params=out.params(ONE=SLEEPER))
    until(lambda: out.read("pid"))
    builder.imds.values["meta-data/events/recommendations/rebalance"] = "{}"
    until(lambda: "draining" in builder.log.read_text())
    out.touch("go")
    assert (run.wait().summary["stoppedReason"], run.statuses()) == ("rebalance_recommendation", {"one": "succeeded"})
    assert (
        cloud.run("plain", instanceId=builder.id, params=out.params()).summary["stoppedReason"]
        == "rebalance_recommendation"
    )
    assert out.lines() == ["one"]


MEMBER = """<DescribeAutoScalingInstancesResponse><DescribeAutoScalingInstancesResult><AutoScalingInstances><member>
<AutoScalingGroupName>fleet</AutoScalingGroupName></member></AutoScalingInstances></DescribeAutoScalingInstancesResult>
</DescribeAutoScalingInstancesResponse>"""
ACCEPTED = "<SetInstanceProtectionResponse><SetInstanceProtectionResult/></SetInstanceProtectionResponse>"


def test_scale_in_protection_while_a_run_holds_the_builder_and_a_scale_in_all_the_same(cloud, new_builder, out):
    """The emulator has no SetInstanceProtection, so Auto Scaling's answers are stand-ins."""
    builder, state = (
        new_builder(start=False, options=["--drain-seconds", "1"]),
        "meta-data/autoscaling/target-lifecycle-state",
    )
    builder.imds.values[state] = "InService"
    builder.start()
    protect = ("control|sweep", "autoscaling:SetInstanceProtection")
    with (
        cloud.fault("control|sweep", "autoscaling:DescribeAutoScalingInstances", builder.id, reply=MEMBER),
        cloud.fault(
            *protect, f"{builder.id}&AutoScalingGroupName=fleet&ProtectedFromScaleIn=true", reply=ACCEPTED
        ) as on,
        cloud.fault(
            *protect, f"{builder.id}&AutoScalingGroupName=fleet&ProtectedFromScaleIn=false", reply=ACCEPTED
        ) as off,
    ):
        cancelled = cloud.execute(
            "plain", instanceId=builder.id, params=out.params(TWO=hold_until("never")), phase="two"
        )
        until(out.lines)
        cancelled.stop()
        until(off)
        run = cloud.execute("plain", instanceId=builder.id, params=out.params(ONE=SLEEPER))
        until(lambda: out.read("pid"))
        assert (on(), off()) == (2, 1)
        builder.imds.values[state] = "Terminated"
        assert (run.wait().summary["stoppedReason"], run.statuses()) == ("scale_in", {"one": "interrupted"})
        assert (on(), off()) == (2, 2)


def test_term_to_the_agent(cloud, new_builder, out):
    builder = new_builder(options=["--drain-seconds", "1"])
    run = cloud.execute("hooked", instanceId=builder.id, params=out.params(TWO=SLEEPER))
    pid = until(lambda: out.read("pid"))
    builder.process.terminate()
    assert (run.wait().error, run.summary["stoppedReason"]) == ("PhaseGate.Stopped", "agent_shutdown")
    assert (builder.process.wait(30), is_alive(pid), out.lines()[-1]) == (0, False, "finally stopped")
    out.touch("go")
    builder.start()
    assert cloud.run("hooked", runId=run.name).status == "SUCCEEDED"


def test_an_agent_that_restarts_during_an_approval_opens_the_session_again(cloud, builder, out):
    run = cloud.execute("held", instanceId=builder.id, params=out.params(), skipPhases="three")
    until(lambda: "Approval" in run.states())
    builder.process.terminate()
    builder.process.wait(30)
    builder.start()
    cloud.cli("approve", run.name)
    assert (run.wait().status, out.lines()) == ("SUCCEEDED", ["one", "finally stopped", "two", "finally succeeded"])


def test_an_agent_that_leaves_during_an_approval_runs_finally_by_itself_and_once(cloud, builder, out):
    run = cloud.execute("held", instanceId=builder.id, params=out.params())
    until(lambda: "Approval" in run.states())
    builder.process.terminate()
    assert (builder.process.wait(30), out.lines()) == (0, ["one", "finally stopped"])
    assert out.read("made") == "thing"
    builder.start()
    run.stop()
    until(lambda: cloud.sweep() or "finally" in (cloud.record(run.name)["summary"] or {}))
    assert out.lines() == ["one", "finally stopped"]
    closing = cloud.journal(run.name, "result")[-1]["result"]
    assert closing["startedAt"] <= closing["endedAt"]
