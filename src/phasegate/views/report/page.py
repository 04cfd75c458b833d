"""Lays out the report. It has no script, and loads nothing."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from phasegate import __version__
from phasegate.health.evidence import HOUR
from phasegate.views import narration, status
from phasegate.views.printer import Part, marked, style_of
from phasegate.views.report import chart
from phasegate.views.report.markup import tag
from phasegate.views.report.traffic import Traffic
from phasegate.views.story import Story
from phasegate.views.text import output_lines, utc, words

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
MOST_CLOSE_UPS = 3
_LEGEND = {
    "green": "succeeded",
    "red": "failed",
    "yellow": "cut off",
    "cyan": "running",
    "held": "held for approval",
    "go": "check: go",
    "stop": "check: stop",
    "unknown": "check: unknown",
    "out": "out",
    "in": "in",
    "baseline": "baseline",
}


def render(story: Story, traffic: Sequence[Traffic], next_steps: Sequence[Sequence[str]], now: float) -> str:
    run, headline = story.run, narration.headline(story.run.id, story.status)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", headline),
        tag("style", files(__package__).joinpath("page.css").read_text(encoding="utf-8")),
    )
    error = (story.summary or {}).get("error")
    advice: list[list[Part]] = [*map(list[Part], status.situation(story))]
    advice += [[label, (command, "command")] for label, command in next_steps]
    body = tag(
        "body",
        tag(
            "header",
            tag("p", f"Pipeline {run.pipeline}", class_="quiet"),
            tag("h1", headline),
            tag("p", error, class_="error") if error else None,
            _table(advice) if advice else None,
            class_=style_of(story.status),
        ),
        _section("timeline", "Timeline", *_charts(story, traffic, now)),
        _section("verdicts", "Verdicts", _verdicts(story)),
        _section("phases", "Phases", _table(status.phase_rows(story))),
        _section("impact", "Impact analysis", *_impact(story)) if run.impact else None,
        _section("output", "Last output", *_outputs(story)),
        _section("history", "History (UTC)", _table(status.history_rows(story))),
        _section("details", "Details", _table(status.details(story))),
        tag("footer", f"Written by phasegate {__version__} at {utc(now)} UTC.", class_="quiet"),
    )
    return "<!DOCTYPE html>\n" + tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html") + "\n"


def _charts(story: Story, traffic: Sequence[Traffic], now: float) -> Iterator[Element]:
    windows = chart.windows(story, now)
    for window in windows:
        yield tag("figure", chart.timeline(story, traffic, window, now))
    yield tag("ul", *(tag("li", tag("i", class_=key), text) for key, text in _LEGEND.items()), class_="legend")
    yield from (tag("p", f"{found.builder}: {found.problem}", class_="quiet") for found in traffic if found.problem)
    measured = {found.builder: found for found in traffic if found.outbound}
    stops = {(e["builder"], e["name"]): e for e in story.of_type("check") if e["verdict"]["shouldStop"]}
    for stop in list(stops.values())[-MOST_CLOSE_UPS:]:
        in_view = any(window.holds(stop["at"]) and window.holds(stop["at"] - HOUR / 2) for window in windows)
        if stop["builder"] in measured and not in_view:
            caption = tag("figcaption", f"The hour before the check that held back {stop['name']}")
            yield tag("figure", caption, chart.hour_before(measured[stop["builder"]], stop["at"]))


def _verdicts(story: Story) -> Element:
    rows: list[list[Part]] = []
    for entry in story.of_type("check"):
        verdict = marked(narration.verdict_of(entry["verdict"]))
        rows.append(
            [utc(entry["at"]), entry["name"], entry["builder"], verdict, entry["verdict"].get("explanation", "")]
        )
    if not rows:
        return tag("p", "No check was made.", class_="quiet")
    return _table(rows, ("Time (UTC)", "Before", "Builder", "Verdict", "Why"))


def _impact(story: Story) -> list[Element]:
    first, *factors = status.impact_lines(story.run.impact or {})
    return [tag("p", first), tag("ul", *(tag("li", factor.removeprefix("- ")) for factor in factors))]


def _outputs(story: Story) -> Iterator[Element]:
    """What didn't succeed is unfolded."""
    for attempt in story.attempts.values():
        state = tag("span", words(attempt.status), class_=f"badge {style_of(attempt.status)}")
        summary = tag("summary", f"{narration.title(attempt)} ", state, f" {narration.outcome(attempt)}")
        lines = output_lines(attempt.tail)
        absent = "It printed nothing." if attempt.result else "There is no result yet. `phasegate logs` has the output."
        output = tag("pre", "\n".join(lines)) if lines else tag("p", absent, class_="quiet")
        yield tag("details", summary, output, **({} if attempt.status == "succeeded" else {"open": ""}))
    if not story.attempts:
        yield tag("p", "No phase has started.", class_="quiet")


def _section(name: str, title: str, *content: Element) -> Element:
    return tag("section", tag("h2", title), *content, id=name)


def _table(rows: Sequence[Sequence[Part]], header: Sequence[str] = ()) -> Element:
    titles = tag("tr", *(tag("th", title) for title in header)) if header else None
    return tag("div", tag("table", titles, *(tag("tr", *map(_cell, row)) for row in rows)), class_="scroll")


def _cell(part: Part) -> Element:
    if isinstance(part, str):
        return tag("td", part)
    text, style = part
    return tag("td", tag("code", text) if style == "command" else tag("span", text, class_=f"badge {style}"))
