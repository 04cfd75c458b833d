"""The words for what happened to a run. `execute`, `status` and `report` all take them from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phasegate.controller import endings
from phasegate.controller.record import Entry
from phasegate.views.stack import Stack
from phasegate.views.story import Attempt, Story
from phasegate.views.text import duration, words

_HEADLINES = {
    "running": "is running",
    "lost": "lost its builder",
    "cancelled": "was cancelled",
    "refused": "was refused",
    "broken": "broke off",
}


@dataclass(frozen=True)
class Remark:
    label: str
    """A status, or a kind of event. It chooses the colour."""
    text: str


def verdict_of(verdict: Mapping[str, Any]) -> str:
    return "stop" if verdict["shouldStop"] else "go" if verdict.get("available") else "unknown"


def outcome(attempt: Attempt) -> str:
    start, end = attempt.span
    return " ".join(
        [*([f"after {duration(end - start)}"] if end else []), *([f"({e})"] if (e := attempt.error) else [])]
    )


def title(attempt: Attempt) -> str:
    return attempt.name + (f", attempt {attempt.number}" if attempt.number > 1 and not attempt.is_hook else "")


def narrate(story: Story, entry: Entry) -> Remark | None:
    """None for an entry that says nothing new to a person, or that a later release added."""
    match entry["type"]:
        case "started":
            return Remark(
                "resumed" if entry["resumed"] else "started", f"execution {entry['execution'].split(':')[-1]}"
            )
        case "placed":
            facts = ", ".join(entry[key] for key in ("instanceType", "region") if entry[key])
            return Remark("builder", entry["builder"] + (f" ({facts})" if facts else ""))
        case "moved":
            return Remark("moved", f"from {entry['source']} to {entry['builder']}: {words(entry['reason'])}")
        case "check":
            explanation = entry["verdict"].get("explanation", "")
            return Remark(verdict_of(entry["verdict"]), f"{entry['builder']} before {entry['name']}: {explanation}")
        case "dispatched":
            return Remark("began", f"{title(story.attempts[entry['task']])} on {entry['builder']}")
        case "result" if attempt := story.attempts.get(entry["task"]):
            return Remark(attempt.status, f"{title(attempt)} {outcome(attempt)}")
        case "skipped":
            return Remark("skipped", f"{entry['name']}: {entry['reason']}")
        case "approval_requested":
            return Remark("held", f"{entry['name']} needs approval, because {entry['reason']}")
        case "approval":
            by, comment = (
                f"{lead}{entry[key]}" if key in entry else "" for key, lead in (("by", " by "), ("comment", ": "))
            )
            return Remark(entry.get("decision", "timed_out"), f"{entry['name']}{by or ' had no decision'}{comment}")
        case "waiting":
            return Remark("waiting", entry["text"].removeprefix("waiting "))
        case "note" | "warning" if not _is_told(story, entry):
            return Remark(entry["type"], entry["text"])
        case "ended":
            return Remark(entry["status"], entry["error"] or "every phase finished or was skipped")
    return None


def _is_told(story: Story, remark: Entry) -> bool:
    """The controller repeats some of a verdict or a decision as a warning or a note, for the summary's sake."""
    for entry in story.entries:
        if entry["at"] != remark["at"]:
            continue
        if entry["type"] == "check" and remark["text"] in entry["verdict"].get("explanation", ""):
            return True
        if entry["type"] == "approval" and remark["text"].startswith(f"{entry['name']} was approved by"):
            return True
    return False


def headline(run_id: str | None, status: str) -> str:
    return f"{f'Run {run_id}' if run_id else 'The run'} {_HEADLINES.get(status, status)}"


def why(summary: Mapping[str, Any]) -> str | None:
    """The verdict behind a stop. The error's figure can be 0.0%: a builder held at its baseline shows no drop."""
    health = summary.get("health") or {}
    stopped_by_it = health.get("shouldStop") and health.get("reason") == summary.get("stoppedReason")
    return health.get("explanation") if stopped_by_it else None


def resume_command(stack: Stack, run_id: str, status: str) -> str | None:
    return None if status in ("running", endings.SUCCEEDED.status) else stack.command("resume", run_id)
