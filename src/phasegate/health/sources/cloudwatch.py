"""Reads an instance's `AWS/EC2` metrics."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from phasegate.health.evidence import HOUR, PERIOD, Point


def request(instance_id: str, metrics: Sequence[str], start: float, end: float) -> dict[str, Any]:
    return request_for([(instance_id, metric) for metric in metrics], start, end)


def request_for(series: Sequence[tuple[str, str]], start: float, end: float) -> dict[str, Any]:
    """GetMetricData's arguments, for pairs of instance and metric. Periods count from `start`, so align it."""
    return {
        "MetricDataQueries": [
            {
                "Id": f"m{index}",
                "MetricStat": {
                    "Metric": {
                        "Namespace": "AWS/EC2",
                        "MetricName": metric,
                        "Dimensions": [{"Name": "InstanceId", "Value": instance_id}],
                    },
                    "Period": PERIOD,
                    "Stat": "Average",
                },
            }
            for index, (instance_id, metric) in enumerate(series)
        ],
        "StartTime": datetime.fromtimestamp(start, UTC),
        "EndTime": datetime.fromtimestamp(end, UTC),
        "ScanBy": "TimestampDescending",
    }


def points(result: Mapping[str, Any]) -> list[Point]:
    pairs = zip(result.get("Timestamps", ()), result.get("Values", ()), strict=True)
    return [Point(time.timestamp(), float(value)) for time, value in pairs]


def last_hour(
    cloudwatch: Any, instance_id: str, metrics: Sequence[str], now: float
) -> tuple[dict[str, list[Point]], dict[str, str]]:
    """Each metric's points, and why any are missing, from one call. A dozen points a metric never fill a page."""
    start = math.ceil((now - HOUR) / PERIOD) * PERIOD
    reply = cloudwatch.get_metric_data(**request(instance_id, metrics, start, (now // PERIOD + 1) * PERIOD))
    results = {result.get("Id"): result for result in reply.get("MetricDataResults", ())}
    found, failures = {}, {}
    for index, metric in enumerate(metrics):
        result = results.get(f"m{index}", {})
        status = result.get("StatusCode", "nothing")
        if status == "Complete":
            found[metric] = points(result)
        else:
            notes = "".join(f" ({note.get('Value')})" for note in result.get("Messages", ())[:1])
            failures[metric] = f"CloudWatch answered {status} for {metric}{notes}"
    return found, failures
