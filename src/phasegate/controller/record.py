"""A run's record: a head row with where the run stands, and a journal of what happened.

Both are under the partition `run#<runId>`, which no builder can reach, and neither expires.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypedDict

from phasegate.aws.table import Row, Table, require_known_format
from phasegate.fleet.builders import BuilderRef
from phasegate.protocol import OUTPUTS_LIMIT, Checkpoint, Kind

OPEN_LIST, CLOSED_LIST = "open-run", "closed-run"
RUNNING = "running"
RAN = ("succeeded", "inconclusive")
"""The statuses of a phase that ran to its end, and so doesn't run again."""
_PARTITION, _HEAD, _JOURNAL = "run#", "head", "journal#"

Entry = dict[str, Any]


class Flight(TypedDict):
    """A task that was dispatched, and whose result the record doesn't have yet."""

    task: str
    kind: Kind
    name: str
    attempt: int
    builder: BuilderRef
    params: str
    adopt: bool
    fenceSeconds: int
    silentAt: float | None


@dataclass
class Activity:
    """The state of the execution that has the run, or had it last."""

    execution: str
    started_at: float
    step: int = 0
    reply: dict[str, Any] = field(default_factory=dict)
    awaiting: str | None = None
    held: BuilderRef | None = None
    candidate: BuilderRef | None = None
    tried: list[str] = field(default_factory=list)
    displaced: dict[str, Any] | None = None
    """Why and when the run had to give up a builder, while it looks for the next."""
    session: str | None = None
    set_up: bool = False
    dispatched: bool = False
    checked: str | None = None
    health: dict[str, Any] | None = None
    degraded: dict[str, Any] | None = None
    timers: dict[str, float] = field(default_factory=dict)
    queue_ticket: str | None = None
    failures: int = 0
    forced: list[str] = field(default_factory=list)
    """The phases that the input's `rerun` named. They run whatever their `when` says."""
    approval: str | None = None
    approved: list[str] = field(default_factory=list)
    ending: dict[str, Any] | None = None
    final: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Run:
    id: str
    pipeline: str
    created_at: float
    activity: Activity
    plan: str = ""
    status: str = RUNNING
    revision: int = 0
    updated_at: float = 0
    order: list[str] = field(default_factory=list)
    target: dict[str, str] = field(default_factory=dict)
    selection: dict[str, Any] = field(default_factory=dict)
    overrides: dict[str, Any] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    redo: list[str] = field(default_factory=list)
    phases: dict[str, dict[str, Any]] = field(default_factory=dict)
    attempts: dict[str, int] = field(default_factory=dict)
    outputs: dict[str, dict[str, str]] = field(default_factory=dict)
    builder: BuilderRef | None = None
    """The builder that the run had last."""
    worked_on: str | None = None
    """The key of the builder that was last given a task in the workspace."""
    home: BuilderRef | None = None
    """The builder on which a phase last finished."""
    checkpoint: Checkpoint | None = None
    impact: dict[str, Any] | None = None
    flight: Flight | None = None
    closing: list[Flight] = field(default_factory=list)
    summary: dict[str, Any] | None = None

    def has_run(self, phase: str) -> bool:
        return self.phases.get(phase, {}).get("status") in RAN

    def chosen(self) -> list[str]:
        """The phases that the run is to do, finished or not."""
        only, start = self.selection.get("phase", "all"), self.selection.get("startPhase")
        chosen = [only] if only != "all" else self.order[self.order.index(start) if start in self.order else 0 :]
        return [name for name in self.order if name in chosen or name in self.redo]

    def next_phase(self) -> str | None:
        return next((name for name in self.chosen() if not self.phases.get(name, {}).get("success")), None)

    def all_outputs(self) -> dict[str, str]:
        """Where two phases set one name, the later in the pipeline wins."""
        return {key: value for name in self._output_order() for key, value in self.outputs[name].items()}

    def set_outputs(self, phase: str, outputs: dict[str, str]) -> None:
        """Values that a later phase replaced are kept for a rerun, until they would crowd the row."""
        self.outputs[phase] = outputs
        if len(json.dumps(self.outputs)) > 4 * OUTPUTS_LIMIT:
            setter = {key: name for name in self._output_order() for key in self.outputs[name]}
            self.outputs = {n: {k: v for k, v in kept.items() if setter[k] == n} for n, kept in self.outputs.items()}

    def _output_order(self) -> list[str]:
        return sorted(self.outputs, key=lambda name: self.order.index(name) if name in self.order else -1)

    def unreported(self) -> list[Flight]:
        return [*([self.flight] if self.flight else []), *self.closing]


def load_run(table: Table, run_id: str) -> Run | None:
    row = table.get(_PARTITION + run_id, _HEAD)
    if row is None:
        return None
    require_known_format(row)
    body = _known(Run, row["body"])
    body["activity"] = Activity(**_known(Activity, body["activity"]))
    return Run(**body)


def save_run(table: Table, run: Run, entries: list[Entry], others: list[Row], now: float) -> None:
    """Writes the head, the journal's new entries and `others` together. Raises Conflict if the head has changed."""
    loaded, pk = run.revision, _PARTITION + run.id
    run.revision, run.updated_at = loaded + 1, now
    head = {
        "pk": pk,
        "sk": _HEAD,
        "revision": run.revision,
        "list": OPEN_LIST if run.status == RUNNING or _expects_results(run, now) else CLOSED_LIST,
        "order": f"{run.activity.started_at:017.3f}",
        "body": asdict(run),
    }
    journal = [{"pk": pk, "sk": f"{_JOURNAL}{run.revision:08d}", "body": entries}] if entries else []
    table.put_all(head, {"revision": loaded or None}, [*journal, *others])


def read_journal(table: Table, run_id: str, first: int = 1, last: int = 99_999_999) -> list[Entry]:
    """The entries that were saved with the revisions `first` to `last`."""
    rows = table.between(_PARTITION + run_id, f"{_JOURNAL}{first:08d}", f"{_JOURNAL}{last:08d}")
    return [entry for row in rows for entry in row["body"]]


def listed_runs(table: Table, name: str) -> Iterator[str]:
    """The ids on a list, the latest started first."""
    keys = (row["pk"] for row in table.listed(name, descending=True))
    return (key.removeprefix(_PARTITION) for key in keys if key.startswith(_PARTITION))


def is_overdue(flight: Flight, now: float) -> bool:
    """After a day the sweep stops looking for a result. A resume still looks."""
    return flight["silentAt"] is not None and now - flight["silentAt"] > 86400


def _expects_results(run: Run, now: float) -> bool:
    return any(not is_overdue(flight, now) for flight in run.unreported())


def _known(kind: Any, body: dict[str, Any]) -> dict[str, Any]:
    """A release may add a field within a format, and an older CLI must still read the record."""
    return {f.name: body[f.name] for f in fields(kind) if f.name in body}
