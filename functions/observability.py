"""Structured logs, and metrics in the embedded format."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import MetricUnit, single_metric

from phasegate.controller import metrics

BUNDLE = Path(__file__).resolve().parents[2]

logger = Logger(service="phasegate", level="INFO")
"""It configures the standard logger of the same name, which the rest of the code uses."""
logging.getLogger("phasegate").propagate = False


def emit(name: str, value: float, dimensions: Mapping[str, str]) -> None:
    unit = MetricUnit.Seconds if name in metrics.IN_SECONDS else MetricUnit.Count
    for extra in (dimensions, {}):  # also for the stack as a whole, which is what the alarms watch
        with single_metric(name=name, unit=unit, value=value, namespace=metrics.NAMESPACE) as metric:
            for key, label in {"Stack": os.environ["STACK"], **extra}.items():
                metric.add_dimension(key, label)
