"""A check's result for a terminal: the verdict, and the hour as sparklines."""

from collections.abc import Mapping
from typing import Any

from phasegate.health.evidence import HOUR, PERIOD, Evidence, duration, to_gbps
from phasegate.health.forecast import Figures, amount

BARS = "▁▂▃▄▅▆▇█"
ASCII_BARS = "_.-~=+*#"


def render(result: Mapping[str, Any], evidence: Evidence, bars: str = BARS) -> str:
    verdict = "STOP" if result["shouldStop"] else "GO" if result["available"] else "UNKNOWN"
    lines = [f"{verdict}: {result['explanation']}"]
    if result.get("warning", "") not in result["explanation"]:
        lines.append(f"warning: {result['warning']}")
    if credit := result.get("credit"):
        lines += ["", "credit", *(f"{direction:4}{_credit(figures)}" for direction, figures in credit.items())]
    metrics = {"out": "NetworkOut", "in": "NetworkIn"}
    hours = {name: evidence.hour(metric) for name, metric in metrics.items() if metric not in evidence.failures}
    rates = {name: {p.time // PERIOD: to_gbps(p.value) for p in points} for name, points in hours.items() if points}
    if rates:
        baseline = result.get("baselineGbps")
        # Scaled to the baseline at least, so that a trickle doesn't look like a flood.
        top = max(baseline or 0, *(max(series.values()) for series in rates.values())) or 1
        newest = int(evidence.now // PERIOD)
        slots = range(newest + 1 - HOUR // PERIOD, newest + 1)
        lines += ["", "last hour, 5 min a bar" + (f", baseline {baseline:g} Gbit/s" if baseline else "")]
        for name, series in rates.items():
            spark = "".join(bars[round(series[s] / top * (len(bars) - 1))] if s in series else " " for s in slots)
            figures = f"newest {series[max(series)]:.3g}, peak {max(series.values()):.3g} Gbit/s"
            lines.append(f"{name:4}{spark}  {figures}")
    return "\n".join(lines)


def _credit(figures: Figures) -> str:
    left = figures["secondsToThrottle"]
    trend = "not draining" if left is None else f"about {duration(left)} to the throttle" if left else "throttled"
    return f"{amount(figures)}, {trend}"
