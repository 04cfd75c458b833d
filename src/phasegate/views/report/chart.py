"""Draws a stretch of a run as SVG: a lane for each phase, over a panel of throughput for each builder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from phasegate.controller.record import Entry
from phasegate.health.evidence import HOUR, PERIOD
from phasegate.views import narration
from phasegate.views.printer import style_of
from phasegate.views.report.markup import tag
from phasegate.views.report.traffic import Series, Traffic
from phasegate.views.story import FINALLY, SETUP, Attempt, Story
from phasegate.views.text import utc, words

WIDTH, LEFT, RIGHT = 1040, 150, 20
LANE, PANEL, PANEL_TITLE, AXIS = 22, 130, 34, 26
LABEL_CHARACTERS = 19
IDLE_SECONDS = 2 * HOUR
_TICKS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR, 24 * HOUR)


@dataclass(frozen=True)
class Window:
    start: float
    end: float

    def x(self, at: float) -> float:
        share = (at - self.start) / (self.end - self.start)
        return LEFT + min(1, max(0, share)) * (WIDTH - LEFT - RIGHT)

    def holds(self, at: float) -> bool:
        return self.start <= at <= self.end

    def ticks(self) -> range:
        rough = (self.end - self.start) / 9
        step = next((step for step in _TICKS if step >= rough), math.ceil(rough / _TICKS[-1]) * _TICKS[-1])
        return range(math.ceil(self.start / step) * step, math.floor(self.end) + 1, step)


def windows(story: Story, now: float) -> list[Window]:
    """A run that lay for hours before it was resumed gets a chart for each stretch, or its phases would be slivers."""
    spans: list[list[float]] = []
    for entry in story.entries:
        if not spans or (entry["type"] == "started" and entry["at"] - spans[-1][1] > IDLE_SECONDS):
            spans.append([entry["at"], entry["at"]])
        spans[-1][1] = max(spans[-1][1], entry["at"])
    spans[-1][1] = max(spans[-1][1], story.ended_at or now)
    margins = (max(end - start, 2) / 40 for start, end in spans)
    return [Window(start - margin, end + margin) for (start, end), margin in zip(spans, margins, strict=True)]


def timeline(story: Story, traffic: Sequence[Traffic], window: Window, now: float) -> Element:
    attempts = [attempt for attempt in story.attempts.values() if window.holds(attempt.dispatched_at)]
    checks = [entry for entry in story.of_type("check") if window.holds(entry["at"])]
    waits = [wait for wait in _approval_waits(story, now) if window.holds(wait[1])]
    shown = {attempt.name for attempt in attempts} | {e["name"] for e in checks} | {name for name, _, _ in waits}
    order = dict.fromkeys([SETUP, *story.run.order, *sorted(shown - {FINALLY}), FINALLY])
    lanes = {name: 6 + index * LANE for index, name in enumerate(name for name in order if name in shown)}
    marks = []
    for name, y in lanes.items():
        label = name if len(name) <= LABEL_CHARACTERS else name[: LABEL_CHARACTERS - 1] + "…"
        marks.append(tag("text", label, tag("title", name), x=LEFT - 10, y=y + 15, class_="lane"))
    for name, start, end in waits:
        marks.append(_bar(window, start, end, lanes[name], "held", f"{name}: waiting for approval"))
    for attempt in attempts:
        text = f"{narration.title(attempt)}: {words(attempt.status)} {narration.outcome(attempt)}"
        bar = _bar(window, *_span(attempt, now), lanes[attempt.name], f"attempt {style_of(attempt.status)}", text)
        marks.append(bar)
    marks += [_verdict(window, entry, lanes[entry["name"]] + LANE / 2) for entry in checks]

    top = 6.0 + len(lanes) * LANE
    used = {entry["builder"] for entry in story.of_type("placed") if window.holds(entry["at"])}
    for found in (found for found in traffic if found.builder in used):
        bands = [_span(attempt, now) for attempt in attempts if attempt.builder == found.builder]
        stops = [e["at"] for e in checks if e["builder"] == found.builder and e["verdict"]["shouldStop"]]
        marks.append(_panel(found, window, top, bands, stops))
        top += PANEL_TITLE + PANEL
    return _figure(window, top, marks, "The run's phases and checks over its builders' throughput")


def hour_before(traffic: Traffic, stop: float) -> Element:
    window = Window(stop - HOUR, stop + 60)
    panel = _panel(traffic, window, 0, [], [stop])
    return _figure(window, PANEL_TITLE + PANEL, [panel], "Throughput in the hour before the stop")


def _figure(window: Window, height: float, marks: list[Element], label: str) -> Element:
    ticks = window.ticks()
    pattern = "%H:%M:%S" if ticks.step < 60 else "%H:%M" if window.end - window.start < 24 * HOUR else "%m-%d %H:%M"
    axis = []
    for at in ticks:
        axis.append(tag("line", x1=window.x(at), x2=window.x(at), y1=0, y2=height + 4, class_="grid"))
        axis.append(tag("text", utc(at, pattern), x=window.x(at), y=height + 18, class_="tick"))
    day = tag("text", f"{utc(window.start, '%Y-%m-%d')} UTC", x=0, y=height + 18, class_="quiet")
    return tag("svg", *axis, day, *marks, viewBox=f"0 0 {WIDTH} {height + AXIS:g}", role="img", aria_label=label)


def _panel(
    traffic: Traffic, window: Window, top: float, bands: Sequence[tuple[float, float]], stops: Sequence[float]
) -> Element:
    series = {
        name: [(at, gbps) for at, gbps in points if window.start - PERIOD < at < window.end]
        for name, points in (("out", traffic.outbound), ("in", traffic.inbound))
    }
    rates = [gbps for points in series.values() for _, gbps in points]
    ceiling = _round_up(max([traffic.baseline or 0, *rates]) or 1)
    floor = top + PANEL_TITLE + PANEL
    scale = PANEL / ceiling
    name = traffic.builder + (f" ({traffic.instance_type})" if traffic.instance_type else "")
    marks = [tag("text", name, x=LEFT, y=top + PANEL_TITLE - 8, class_="builder")]
    for start, end in bands:
        x = window.x(start)
        marks.append(tag("rect", x=x, y=floor - PANEL, width=window.x(end) - x, height=PANEL, class_="band"))
    for level in (0, ceiling / 2, ceiling) if rates or traffic.baseline else (0,):
        y = floor - level * scale
        marks.append(tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y, y2=y, class_="grid"))
        marks.append(tag("text", f"{level:g} Gbit/s", x=LEFT - 10, y=y + 4, class_="level"))
    marks += [
        tag("path", d=_steps(points, window, floor, scale), class_=key) for key, points in series.items() if points
    ]
    if traffic.baseline:
        y = floor - traffic.baseline * scale
        marks.append(tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y, y2=y, class_="baseline"))
        label = f"baseline {traffic.baseline:g} Gbit/s"
        marks.append(tag("text", label, x=WIDTH - RIGHT, y=top + PANEL_TITLE - 8, class_="baseline-label"))
    if not rates:
        marks.append(tag("text", "no throughput data", x=(LEFT + WIDTH) / 2, y=floor - PANEL / 2 - 6, class_="tick"))
    marks += [tag("line", x1=window.x(at), x2=window.x(at), y1=floor - PANEL, y2=floor, class_="halt") for at in stops]
    return tag("g", *marks, class_="panel")


def _steps(points: Series, window: Window, floor: float, scale: float) -> str:
    """Each average is level for its period. Where a period has no point, the line breaks."""
    path, joined = [], False
    for index, (at, gbps) in enumerate(points):
        if not joined:
            path.append(f"M{window.x(at):.1f},{floor:g}")
        path.append(f"V{floor - gbps * scale:.1f}H{window.x(at + PERIOD):.1f}")
        joined = index + 1 < len(points) and points[index + 1][0] <= at + PERIOD
        if not joined:
            path.append(f"V{floor:g}")
    return "".join(path)


def _round_up(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10, 12) if step * power >= value)


def _bar(window: Window, start: float, end: float, y: float, classes: str, text: str) -> Element:
    x = window.x(start)
    return tag(
        "rect", tag("title", text), x=x, y=y + 4, width=max(2, window.x(end) - x), height=14, rx=2, class_=classes
    )


def _verdict(window: Window, entry: Entry, y: float) -> Element:
    verdict, x = narration.verdict_of(entry["verdict"]), window.x(entry["at"])
    title = tag("title", f"{verdict}: {entry['verdict'].get('explanation', '')}")
    if verdict == "stop":
        return tag("path", title, d=f"M{x:.1f},{y - 8:g}l8,8l-8,8l-8,-8z", class_="verdict stop")
    return tag("circle", title, cx=x, cy=y, r=4.5, class_=f"verdict {verdict}")


def _span(attempt: Attempt, now: float) -> tuple[float, float]:
    start, end = attempt.span
    return start, end or (now if attempt.active else start)


def _approval_waits(story: Story, now: float) -> Iterator[tuple[str, float, float]]:
    entries = story.of_type("approval_requested", "approval", "ended")
    for entry, following in zip(entries, [*entries[1:], {"at": now}], strict=False):
        if entry["type"] == "approval_requested":
            yield entry["name"], entry["at"], following["at"]
