"""A builder's throughput over a whole run, for its report."""

from phasegate.aws.clients import client
from phasegate.errors import Unavailable
from phasegate.health.evidence import PERIOD, to_gbps
from phasegate.health.sources import cloudwatch


def throughput(instance_id: str, region: str, start: float, end: float) -> dict[str, list[tuple[float, float]]]:
    """(Period start, Gbit/s) for "in" and "out", oldest first, for each period that overlaps the span.

    Raises boto's errors, and Unavailable where CloudWatch refuses or fails a metric.
    """
    found: dict[str, dict[float, float]] = {"m0": {}, "m1": {}}
    if not instance_id.startswith("ext-") and start <= end:
        span = (start // PERIOD * PERIOD, (end // PERIOD + 1) * PERIOD)
        arguments = cloudwatch.request(instance_id, ("NetworkIn", "NetworkOut"), *span)
        for page in client("cloudwatch", region).get_paginator("get_metric_data").paginate(**arguments):
            for result in page["MetricDataResults"]:
                if result["StatusCode"] not in ("Complete", "PartialData"):
                    raise Unavailable(f"CloudWatch answered {result['StatusCode']} for {instance_id}'s throughput")
                found[result["Id"]].update((point.time, to_gbps(point.value)) for point in cloudwatch.points(result))
    return {"in": sorted(found["m0"].items()), "out": sorted(found["m1"].items())}
