"""All that is known of one run: its record, checked against its execution and its builders' rows. It writes nothing."""

import time
from dataclasses import dataclass, field
from typing import Any

from phasegate.aws.clients import AWS_ERRORS
from phasegate.aws.failures import describe
from phasegate.aws.table import Table
from phasegate.controller import tasks
from phasegate.controller.record import RUNNING, Entry, Run, load_run, read_journal
from phasegate.fleet import leases
from phasegate.protocol import Result
from phasegate.views import executions

UNREPORTED = "unreported"
SETUP, FINALLY = "(setup)", "(finally)"
CLOCK_SLACK_SECONDS = 300


@dataclass
class Attempt:
    """One task that was given to a builder: a phase, `(setup)` or `(finally)`."""

    task: str
    name: str
    number: int
    builder: str
    stream: str
    dispatched_at: float
    result: Result | None = None
    reported_at: float | None = None
    active: bool = False

    @property
    def status(self) -> str:
        return self.result["status"] if self.result else RUNNING if self.active else UNREPORTED

    @property
    def is_hook(self) -> bool:
        """Hooks run once for each execution and builder, so a second one is no retry."""
        return self.name in (SETUP, FINALLY)

    @property
    def span(self) -> tuple[float, float | None]:
        """By the builder's clock where that agrees with the controller's."""
        times: dict[str, Any] = dict(self.result or {})
        start, end = times.get("startedAt", 0), times.get("endedAt", 0)
        latest = (self.reported_at or time.time()) + CLOCK_SLACK_SECONDS
        if self.dispatched_at - CLOCK_SLACK_SECONDS <= start <= end <= latest:
            return start, end
        return self.dispatched_at, self.reported_at

    @property
    def tail(self) -> str:
        return self.result.get("tail", "") if self.result else ""

    @property
    def error(self) -> str | None:
        return self.result.get("error") if self.result else None


@dataclass
class Story:
    run: Run
    entries: list[Entry] = field(default_factory=list)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    """By task id, oldest first."""
    summary: dict[str, Any] | None = None
    """None while the run is running."""
    gaps: list[str] = field(default_factory=list)
    """What could not be read."""

    @property
    def status(self) -> str:
        return str(self.summary["status"]) if self.summary else RUNNING

    @property
    def ended_at(self) -> float | None:
        """None until the record is closed."""
        return self.of_type("ended")[-1]["at"] if self.run.status != RUNNING else None

    def of_type(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["type"] in kinds]

    def attempts_at(self, name: str) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.name == name]

    def absorb(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry["type"] == "dispatched":
            facts = (entry[key] for key in ("task", "name", "attempt", "builder", "logStream", "at"))
            self.attempts[entry["task"]] = Attempt(*facts)
        elif entry["type"] == "result" and (attempt := self.attempts.get(entry["task"])):
            attempt.result, attempt.reported_at = entry["result"], entry["at"]

    def waiting_for(self) -> str | None:
        """What a running run does while no builder works for it."""
        activity = self.run.activity
        if self.summary:
            return None
        if activity.approval:
            return f"waiting for approval of {self.run.next_phase()}"
        if activity.awaiting == "check":
            return f"checking the builder before {self.run.next_phase()}"
        return activity.reply.get("why")

    def phase_status(self, name: str) -> str:
        run, flight = self.run, self.run.flight
        if flight and flight["name"] == name and flight["adopt"] and flight["task"] in self.attempts:
            return self.attempts[flight["task"]].status
        if name == run.next_phase() and not self.summary and self.waiting_for():
            return "waiting"
        if name in run.phases:
            return str(run.phases[name]["status"])
        return "pending" if name in run.chosen() else "not_selected"


def tell(table: Table, run: Run, earlier: Story | None = None) -> Story:
    """With `earlier`, only the journal's new entries are read."""
    run, summary, gap = standing(table, run)
    story = advance(table, run, earlier)
    story.summary, story.gaps = summary, [gap] if gap else []
    for flight in run.unreported():
        attempt = story.attempts[flight["task"]]
        attempt.active = attempt.active and summary is None
        try:
            attempt.result = attempt.result or tasks.result_of(table, run.id, flight)
        except AWS_ERRORS as error:
            story.gaps.append(f"{attempt.name} may have a result that can't be read: {describe(error)}")
    return story


def advance(table: Table, run: Run, earlier: Story | None) -> Story:
    """The story as the record alone has it, up to `run`'s revision."""
    story, seen = earlier or Story(run), earlier.run.revision if earlier else 0
    for entry in read_journal(table, run.id, seen + 1, run.revision) if run.revision > seen else ():
        story.absorb(entry)
    story.run, story.summary = run, run.summary
    flying = {flight["task"] for flight in run.unreported() if flight["silentAt"] is None}
    for attempt in story.attempts.values():
        attempt.active = attempt.task in flying
    return story


def standing(table: Table, run: Run) -> tuple[Run, dict[str, Any] | None, str | None]:
    """The run, its summary if it is over, and what kept us from knowing.

    A record says "running" until the sweep closes it, which is up to a minute after its execution was cut off.
    """
    if run.status != RUNNING:
        return run, run.summary, None
    arn = run.activity.execution
    try:
        status = leases.execution_status(arn, time.time() - run.updated_at)
        if status == "RUNNING":
            return run, None, None
        described = {"status": status} if status == "GONE" else executions.describe(arn)
    except AWS_ERRORS as error:
        return run, None, f"The record says running, but its execution can't be read: {describe(error)}"
    newer = load_run(table, run.id) or run
    if newer.revision != run.revision:
        return standing(table, newer)
    return run, executions.summary_of(described, run.id, run), None
