import json
import time
from types import SimpleNamespace

import pytest

from phasegate.health import snapshot
from tests.health.making import INSTANCE, run_cli


@pytest.fixture
def check(cloud, capsys):
    cloud.errors["DescribeStacks"] = "ValidationError"
    return lambda *flags: run_cli(capsys, "check", "--instance-id", INSTANCE, *flags)


def test_with_no_stack_cloudwatch_and_ec2_decide(check):
    code, out, err = check()
    assert code == 75 and "CloudWatch and EC2 alone" in err and "no stack 'PhaseGate'" in err
    assert out.startswith("STOP: outbound held at the 0.75 Gbit/s baseline for 15 min, by CloudWatch; outbound credit ")
    assert "███▂▂▂" in out and "newest 0.747, peak 10 Gbit/s" in out


def test_flags_choose_the_policy_and_threshold(check):
    code, out, _ = check("--policy", "drop", "--threshold", "95", "--json")
    assert (code, json.loads(out)["dropPercentage"]) == (0, pytest.approx(92.533, abs=0.001))
    assert check("--policy", "drop")[0] == 75


def test_no_answer_is_not_called_a_go(check, cloud):
    cloud.errors["GetMetricData"] = "AccessDenied"
    code, out, _ = check()
    assert code == 0 and out.startswith("UNKNOWN: ") and out.count("AccessDenied") == 1


def test_a_registered_builders_samples_are_used(check, monkeypatch):
    idle = snapshot.write(time.time(), [snapshot.Row(10_000, 5, 5, 0, 0)] * 30, 2**30)
    builder = SimpleNamespace(region="us-east-1", instance_type="c5.large", telemetry=idle)
    monkeypatch.setattr("phasegate.aws.deployment.find_deployment", lambda stack: SimpleNamespace(table="t"))
    monkeypatch.setattr("phasegate.fleet.builders.find_builder", lambda *_: builder)
    code, out, err = check()
    assert (code, err) == (0, "") and out.startswith("GO: down 93%, but never near the baseline: idle, not throttled")
    code, out, _ = check("--set", "minFreeDiskGiB=20", "--json")
    assert (code, json.loads(out)["reason"]) == (75, "disk_space_low")


@pytest.mark.parametrize("flags", [("--instance-id", "builder-1"), ("--region", "a.b/c"), ("--set", "minCpuCredits=x")])
def test_bad_flags_are_named_before_any_call(check, cloud, flags):
    code, _, err = check(*flags)
    assert code == 2 and flags[0] in err and cloud.calls == []
