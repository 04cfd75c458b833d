"""Makes a builder on the local cloud look healthy, throttled, idle or recovered, without waiting for it."""

import random
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from phasegate.agent.machine.interfaces import SIMULATION_VARIABLE
from phasegate.health.evidence import HOUR, PERIOD
from phasegate.health.snapshot import WINDOW_SECONDS
from phasegate.health.sources import cloudwatch
from phasegate.local import transfer
from phasegate.local.bucket_model import BANDWIDTH, PACKET_BYTES, Bucket, Level, rows

# The last hour's demand, as (minutes, share of the burst limit). A full bucket lasts 15 minutes.
SCENARIOS = {
    "healthy": ((50, 0.0005), (10, 0.8)),
    "throttled": ((33, 0.0005), (27, 1.1)),
    "idle": ((30, 0.0005), (10, 0.8), (20, 0.0005)),
    "recovered": ((20, 1.1), (35, 0.0005), (5, 0.5)),
}


class SimulatedNetwork:
    """Start the agent with `env`. Give the pipeline `settings`, as the local cloud's bandwidth figures are wrong."""

    def __init__(self, instance_id: str, instance_type: str, folder: Path, cloudwatch_client: Any) -> None:
        if instance_type not in BANDWIDTH:
            raise ValueError(f"can't simulate {instance_type!r}: use one of {', '.join(BANDWIDTH)}")
        self._instance_id, self._cloudwatch = instance_id, cloudwatch_client
        self._bucket = Bucket(*BANDWIDTH[instance_type], burst_seconds=900)
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder.resolve() / f"{instance_id}{transfer.SUFFIX}"
        self.env = {SIMULATION_VARIABLE: str(self._file)}
        self.settings = {"networkBaselineGbps": self._bucket.baseline, "networkBurstGbps": self._bucket.burst}

    def show(self, scenario: str) -> None:
        """Rewrites the last hour. The samples hold until the next call, and the metrics for 15 minutes or more."""
        if scenario not in SCENARIOS:
            raise ValueError(f"no scenario {scenario!r}: use one of {', '.join(SCENARIOS)}")
        rng = random.Random(scenario)
        demand = [share * self._bucket.burst for minutes, share in SCENARIOS[scenario] for _ in range(minutes * 60)]
        outbound = self._bucket.carry(demand, rng)
        inbound = self._bucket.carry([gbits / 250 for gbits in outbound.gbits], rng)
        start = int(time.time() // PERIOD + 1) * PERIOD - HOUR
        for direction, trace in (("Out", outbound), ("In", inbound)):
            averages = {start + first: average for first, _, average in trace.averages(0, HOUR)}
            self._publish(f"Network{direction}", averages)
            self._publish(f"NetworkPackets{direction}", {at: value / PACKET_BYTES for at, value in averages.items()})
        transfer.write(self._file, rows(outbound, inbound, HOUR - WINDOW_SECONDS, HOUR))

    def model(self, baseline_gbps: float, burst_gbps: float, capacity_gb: float) -> None:
        """In place of a scenario: two full buckets, which phases drain with `python -m phasegate.local.transfer`."""
        transfer.fill(self._file, Level(baseline_gbps / 8, burst_gbps / 8, capacity_gb, capacity_gb))

    def transfer(self, direction: str, gb: float) -> None:
        """Through the modelled buckets, outside any run."""
        transfer.carry(self._file, direction, gb)

    def _publish(self, metric: str, averages: dict[int, float]) -> None:
        """Points can't be deleted, so each period gets the one value that moves its average to where it should be."""
        arguments = cloudwatch.request(self._instance_id, [metric, metric], min(averages), max(averages) + PERIOD)
        queries = arguments["MetricDataQueries"]
        queries[0]["MetricStat"]["Stat"], queries[1]["MetricStat"]["Stat"] = "Sum", "SampleCount"
        results = self._cloudwatch.get_metric_data(**arguments)["MetricDataResults"]
        sums, counts = ({point.time: point.value for point in cloudwatch.points(result)} for result in results)
        data = [
            {
                "MetricName": metric,
                "Dimensions": queries[0]["MetricStat"]["Metric"]["Dimensions"],
                "Timestamp": datetime.fromtimestamp(at, UTC),
                "Value": round(average) * (counts.get(at, 0) + 1) - sums.get(at, 0),
            }
            for at, average in averages.items()
        ]
        self._cloudwatch.put_metric_data(Namespace="AWS/EC2", MetricData=data)
