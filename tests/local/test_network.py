import random
import time

import pytest
from moto import mock_aws

from phasegate.agent.machine.sampler import Sampler
from phasegate.aws.clients import client, forget_clients
from phasegate.health.sources.gather import check_builder
from phasegate.local.bucket_model import Bucket
from phasegate.local.network import SimulatedNetwork
from tests.health.making import AUTO, DROP, INSTANCE


def test_the_bucket_bursts_empties_and_refills():
    trace = Bucket(1, 10, burst_seconds=100).carry([20] * 200 + [0] * 90 + [20] * 30, random.Random(1))
    assert trace.throttled_at == 100
    assert trace.gbits[:200] == pytest.approx([10] * 100 + [1] * 100, rel=0.05)
    assert trace.gbits[290:] == pytest.approx([10] * 10 + [1] * 20, rel=0.05)
    assert all(trace.limited[:200]) and not any(trace.limited[200:290])


@pytest.fixture
def cloudwatch():
    forget_clients()
    with mock_aws():
        yield client("cloudwatch", "us-east-1")
    forget_clients()


def test_scenarios_follow_one_another_on_one_instance(cloudwatch, tmp_path, monkeypatch):
    network = SimulatedNetwork(INSTANCE, "c5.large", tmp_path, cloudwatch)
    for name, value in network.env.items():
        monkeypatch.setenv(name, value)
    sampler = Sampler(tmp_path, time.time)
    assert sampler.sample()["rows"] == []

    def stops(settings, read):
        result = check_builder({"instanceId": INSTANCE, "region": "us-east-1", "settings": settings}, read)
        assert result["available"]
        return result["shouldStop"]

    expected = {
        "healthy": (False, False),
        "throttled": (True, True),
        "recovered": (False, False),
        "idle": (False, True),
    }
    for scenario, (by_auto, by_drop) in expected.items():
        network.show(scenario)
        auto = AUTO | network.settings
        verdicts = stops(auto, sampler.sample), stops(auto, lambda: None), stops(DROP, sampler.sample)
        assert verdicts == (by_auto, by_auto, by_drop), scenario
