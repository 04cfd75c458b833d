"""The report as text, Markdown, JSON or YAML."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from phasegate.impact.text import printable

Entry = dict[str, Any]


class Row(NamedTuple):
    tag: str
    title: str
    details: list[str]


# The heading of each list of impacts, and the title of an entry in it.
IMPACTS: dict[str, tuple[str, Callable[[Entry], str]]] = {
    "concerns": ("Security and privacy", lambda item: str(item["type"])),
    "api_endpoints": ("Endpoints", lambda item: f"{item['ref']}{', breaking' * (item['compatibility'] == 'breaking')}"),
    "exports": ("Exports", lambda item: f"{item['symbol'] or 'module'}, {item['compatibility'].replace('_', '-')}"),
    "stores": ("Data", lambda item: f"{item['operation']} {item['entity']} ({item['store']})"),
    "dependencies": (
        "External",
        lambda item: f"{item['service']} ({item['interaction']}): {', '.join(item['failure_modes'])}",
    ),
    "items": ("Configuration", lambda item: f"{item['key']}: {item['impact']}"),
    "performance": ("Performance", lambda item: str(item["risk"])),
    "availability": ("Availability", lambda item: str(item["risk"])),
    "direct": ("Code, direct", lambda item: f"{item['evidence'][0]} ({item['relation']})"),
    "transitive": ("Code, transitive", lambda item: f"{item['evidence'][0]} (depth {item['depth']})"),
}


def impact_rows(name: str, items: list[Entry]) -> Iterator[Row]:
    for item in items:
        doubt = f" [confidence {item['confidence']}]" if item["confidence"] < 0.7 else ""
        details = [] if name in ("direct", "transitive") else item["evidence"]
        yield Row(item["risk_level"], IMPACTS[name][1](item) + doubt, details)


def sections(report: Entry) -> Iterator[tuple[str, list[Row]]]:
    factors, plan = report["risk_assessment"]["applied_factors"], report["recommended_verification"]
    hazards = report["risk_assessment"].get("hazards", ())
    yield "Hazards", [Row(item["level"], item["summary"], item["evidence"]) for item in hazards]
    yield "Score", [Row(f"+{item['contribution']}", item["factor"], item["evidence"][:1]) for item in factors]
    entities = [(target["role_in_change"], target["entity"]) for target in report["targets"]]
    yield (
        "Targets",
        [Row(role, f"{e['location']}: {e['symbol'] or 'the file'} ({e['kind']})", []) for role, e in entities],
    )
    impacts = {name: items for section in report["impacts"].values() for name, items in section.items()}
    for name, (heading, _) in IMPACTS.items():
        yield heading, list(impact_rows(name, impacts[name]))
    yield (
        "Tests to run",
        [Row(test["priority"], f"{test['ref']}: {test['purpose']}", []) for test in plan["tests_to_run"]],
    )
    yield (
        "Tests to add or update",
        [Row(t["action"], f"{t['ref']}: {t['reason']}", []) for t in plan["tests_to_add_or_update"]],
    )
    yield "Rollout", [Row("", f"{item['reason']} {item['measure']}", []) for item in plan["rollout_and_safety"]]
    watched = [(kind, item) for kind, items in report["observation_plan"].items() for item in items]
    yield "Watch", [Row(item["status"], f"{kind}: {item['signal']}", item["evidence"]) for kind, item in watched]
    for key, lines in report["unknowns_and_assumptions"].items():
        yield key.replace("_", " ").capitalize(), [Row("", line, []) for line in lines]
    yield "Notes", [Row("", note, []) for note in report["meta"]["confidence"]["notes"]]


def lead(report: Entry) -> str:
    """The gravest hazard, in one sentence; "" if there is none."""
    return next((str(hazard["summary"]) for hazard in report["risk_assessment"].get("hazards", ())), "")


def headline(report: Entry) -> str:
    overall, overview = report["risk_assessment"]["overall"], report["change_overview"]
    return (
        f"Risk: {overall['level']} ({overall['score']} of 100), confidence {report['meta']['confidence']['overall']}. "
        f"Type: {overview['change_type'].replace('_', ' ')}. Blast radius: {overview['blast_radius_hint']}."
    )


def as_text(report: Entry) -> Iterator[str]:
    if hazard := lead(report):
        yield printable(hazard)
    yield headline(report)
    yield printable(report["change_overview"]["summary"])
    for heading, rows in sections(report):
        if rows:
            yield from ("", heading)
        width = max((len(row.tag) + 2 for row in rows if row.tag), default=0)
        for row in rows:
            yield printable(f"  {row.tag:{width or ''}}{row.title}")
            yield from (printable(f"  {'':{width + 2}}{detail}") for detail in row.details)


def code_span(text: str) -> str:
    """Inside a code span, no name can become a link, a mention or HTML."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{printable(text)}{padding}{fence}"


def as_markdown(report: Entry) -> Iterator[str]:
    yield from ("## Change impact", "")
    if hazard := lead(report):
        kind, _, rest = hazard.partition(": ")
        yield from (f"**{kind}:** {code_span(rest)}", "")
    yield from (f"**{headline(report)}**", "", code_span(report["change_overview"]["summary"]))
    for heading, rows in sections(report):
        if rows:
            yield from ("", f"### {heading}", "")
        for row in rows:
            yield f"- {f'**{row.tag}** ' if row.tag else ''}{code_span(row.title)}"
            yield from (f"  - {code_span(detail)}" for detail in row.details)


def render(document: Entry, form: str) -> str:
    if form == "json":
        text = json.dumps(document, indent=2, ensure_ascii=False)
        return "\n".join(line if line.isprintable() else escaped(line) for line in text.split("\n")) + "\n"
    if form == "yaml":
        import yaml  # Slow to import.

        text = json.dumps(document, ensure_ascii=False)  # The round trip unshares lists, which would become anchors.
        return yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=text.isprintable(), width=120)
    return "".join(
        line + "\n" for line in {"text": as_text, "markdown": as_markdown}[form](document["impact_analysis"])
    )


def escaped(line: str) -> str:
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in line)
