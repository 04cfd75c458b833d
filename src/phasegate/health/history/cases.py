"""Recorded cases: what the gate would have known at one moment, and perhaps what it should have said."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from phasegate.health import registry, snapshot
from phasegate.health.evidence import Evidence, Point, Telemetry
from phasegate.health.history.fields import Fields
from phasegate.health.history.units import unit_of
from phasegate.health.ledger import UNKNOWN_PAST, History, unwatched, watched
from phasegate.health.snapshot import Row


@dataclass(frozen=True)
class Case:
    id: str | int
    evidence: Evidence
    kind: str = ""
    expect_stop: bool | None = None


class _Sample(NamedTuple):
    time: float
    bytes_out: int
    bytes_in: int
    limited_out: int | None
    limited_in: int | None


def read_case(fields: Fields, default_id: str) -> Case:
    now = fields.moment("now")
    if "metrics" not in fields and "samples" not in fields:
        raise ValueError("a case needs metrics or samples, even if empty")
    listed = Fields(fields.require("metrics") or {} if "metrics" in fields else {}, "metrics")
    metrics = {name: [_point(entry, name) for entry in listed.objects(name)] for name in registry.NETWORK.metrics}
    launched = fields.moment("launchedAt") if "launchedAt" in fields else None
    telemetry = _telemetry([_sample(entry) for entry in fields.objects("samples")], launched)
    baseline, burst = (fields.optional_number(key) or None for key in ("baselineGbps", "burstGbps"))
    given = fields.require("id") if "id" in fields else default_id
    instance_type = fields.text("instanceType").lower() or None
    evidence = Evidence(now, metrics, telemetry, baseline, burst, instance_type=instance_type, launched_at=launched)
    name = given if isinstance(given, int) else str(given)
    return Case(name, evidence, fields.text("kind"), fields.flag("expectStop"))


def _point(entry: Fields, metric: str) -> Point:
    factor = unit_of(entry.text("Unit"), metric).factor if "Unit" in entry else 1
    if "Average" not in entry and "Sum" in entry and (count := entry.optional_number("SampleCount")):
        return Point(entry.moment("Timestamp"), entry.number("Sum") / count * factor)
    return Point(entry.moment("Timestamp"), entry.number("Average") * factor)


def _sample(entry: Fields) -> _Sample:
    def counter(key: str) -> int | None:
        return int(entry.number(key)) if key in entry else None

    sent, received = int(entry.number("txBytes")), int(entry.number("rxBytes"))
    limited = counter("bwOutAllowanceExceeded"), counter("bwInAllowanceExceeded")
    return _Sample(entry.moment("time"), sent, received, *limited)


def _telemetry(samples: list[_Sample], launched: float | None) -> Telemetry | None:
    """Turns cumulative counters into the rows and the ledger that the agent keeps."""
    if not samples:
        return None
    # Counters that only rise vouch for the order, even where the clock stepped back.
    if any(new.bytes_out < old.bytes_out or new.bytes_in < old.bytes_in for old, new in pairwise(samples)):
        samples = sorted(samples, key=lambda sample: sample.time)
    rows, old = [], samples[0]
    outbound, inbound = (
        [UNKNOWN_PAST if launched is None else unwatched(max(0, old.time - launched), total)]
        for total in (old.bytes_out, old.bytes_in)
    )
    for new in samples[1:]:
        milliseconds = round((new.time - old.time) * 1000)
        if 0 <= milliseconds < snapshot.SHORTEST_STEP_MS:
            continue
        sent, received = new.bytes_out - old.bytes_out, new.bytes_in - old.bytes_in
        if milliseconds > 0 and sent >= 0 and received >= 0:
            limited = snapshot.rise(old.limited_out, new.limited_out), snapshot.rise(old.limited_in, new.limited_in)
            rows.append(Row(milliseconds, sent // 1000, received // 1000, *limited))
            outbound.append(watched(milliseconds / 1000, sent, limited[0]))
            inbound.append(watched(milliseconds / 1000, received, limited[1]))
        elif milliseconds > 0:  # the counters began again
            outbound.append(unwatched(milliseconds / 1000, new.bytes_out))
            inbound.append(unwatched(milliseconds / 1000, new.bytes_in))
        old = new
    ledger = {"out": History(tuple(outbound)), "in": History(tuple(inbound))}
    return replace(snapshot.telemetry(samples[-1].time, rows), ledger=ledger)
