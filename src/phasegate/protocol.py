"""What the controller and an agent say to each other, through the builder's partition of the table.

| Sort key       | Written by                    | Holds                                                 |
| -------------- | ----------------------------- | ----------------------------------------------------- |
| `agent`        | the agent, every 10 s         | a Registration                                        |
| `attempt#<id>` | the controller, then the agent | a Task, its `state`, and in the end its Result       |
| `task#<id>`    | the state machine             | the task token; the agent deletes it when it is done  |
| `yield#<id>`   | the controller                | nothing: the phase is to end, and go on elsewhere     |

An attempt's `state` goes from pending to revoked, or to claimed and then done, each by a conditional write.
Agents outlive deployments, so a later release may add fields here but not change one.
"""

from typing import Any, Final, Literal, NotRequired, TypedDict

from phasegate.pipeline.plan import Secret

AGENT, ATTEMPT, TASK, YIELD = "agent", "attempt#", "task#", "yield#"
PENDING, CLAIMED, DONE, REVOKED = "pending", "claimed", "done", "revoked"
BUILDER_LIST = "builder"
REGISTER_SECONDS = 10
DEFAULT_POOL = "default"
FEATURES = ("shell", "image", "role", "parallel", "cache", "artifactsFrom", "allowFailure", "artifacts")
IMPACT_FILES = {
    "report.json": "PHASEGATE_IMPACT_REPORT",
    "tests.txt": "PHASEGATE_IMPACT_TESTS",
    "likely-tests.txt": "PHASEGATE_IMPACT_LIKELY_TESTS",
}
FAILED, HALTED = "PhaseGate.PhaseFailed", "PhaseGate.Halted"
"""The errors with which the agent and the controller end a task's state."""
DOORBELL_SOURCE = "phasegate.agent"
"""Of the event with which an agent asks the controller to look at its rows. The bus has the table's name."""
OUTPUTS_LIMIT = 16 * 1024
"""For all of a run's outputs, as JSON. They must fit in a summary, which Step Functions limits to 32 KiB."""

Kind = Literal["setup", "phase", "finally"]
Status = Literal[
    "succeeded", "failed", "timed_out", "interrupted", "aborted", "unprepared", "restore_failed", "yielded"
]
YIELDED: Final = "yielded"


class Registration(TypedDict):
    version: str
    pool: str
    instanceType: str | None
    zone: str | None
    autoScaling: bool
    state: Literal["ready", "draining", "stopped"]
    drainReason: str | None
    seenAt: float
    telemetry: dict[str, Any]
    features: NotRequired[list[str]]
    """What this agent can do beyond the first release's. It gets no task that needs more."""
    link: NotRequired[list[Any] | None]
    """That of its last task, for whoever wants its credit and has no pipeline at hand."""
    engine: NotRequired[str | None]
    isolationProblem: NotRequired[str | None]


class Checkpoint(TypedDict):
    """Format 1 is a gzipped POSIX tar of `paths`, relative to the workspace."""

    format: int
    id: str
    key: str
    sha256: str
    bytes: int
    paths: list[str]
    createdAt: float


class Archive(TypedDict):
    """A gzipped tar in the bucket, in a checkpoint's format: a cache's entry, or a phase's artifacts."""

    key: str
    sha256: str
    bytes: int
    createdAt: float


class Link(TypedDict):
    url: str
    sha256: str


class CacheOrder(TypedDict):
    """It has a `key` once an earlier task has reported one. `entry` and `save` hold only for that key."""

    name: str
    paths: list[str]
    keyFiles: list[str]
    key: NotRequired[str]
    entry: NotRequired[Link]
    save: NotRequired[bool]


class CacheReport(TypedDict, total=False):
    key: str
    restore: Literal["done", "occupied", "failed"]
    saved: Archive


class Command(TypedDict):
    run: str | None
    timeoutSeconds: int
    params: dict[str, str]
    env: dict[str, str]
    secrets: dict[str, Secret]
    logStream: str
    shell: NotRequired[str]
    image: NotRequired[str]
    role: NotRequired[str]


class Opening(TypedDict):
    """How a session's first task readies the workspace."""

    checkpointUrl: str | None
    impactUrls: dict[str, str]
    required: bool
    moved: bool


class Task(TypedDict):
    """A session is one execution's stay on one builder. It begins with an `opening` and ends with a `finally`."""

    id: str
    kind: Kind
    name: str
    runId: str
    session: str
    command: Command
    closing: Command
    opening: Opening | None
    impact: dict[str, str] | None
    impactId: str | None
    checkpoint: Checkpoint | None
    checkpointPaths: list[str]
    artifacts: list[str]
    expectedArtifacts: NotRequired[list[str]]
    """Those of `artifacts` for which matching nothing deserves a warning."""
    outputs: dict[str, str]
    heartbeatSeconds: int
    graceSeconds: int
    retentionDays: int
    bucket: str
    logGroup: str
    mayFail: NotRequired[bool]
    """The run goes on even if it fails, so what it leaves is stored as after a success."""
    caches: NotRequired[list[CacheOrder]]
    artifactsFrom: NotRequired[dict[str, Link | Literal["none", "missing"]]]
    """By phase. One that had artifacts but gave no archive of them is `missing`."""
    bundle: NotRequired[bool]
    """A later phase wants its artifacts."""
    isolated: NotRequired[bool]
    link: NotRequired[list[Any]]
    """The builder's `Link`, by which its agent tells a throttle."""
    resumable: NotRequired[bool]
    """The controller may call the phase away."""
    branch: NotRequired[bool]
    """It gives outputs and artifacts. Its other changes to the workspace are dropped, and no checkpoint is saved."""


class Usage(TypedDict):
    """The whole builder's traffic, from the start of a command to the end of its uploads."""

    sentGB: float
    receivedGB: float
    throttledSeconds: float | None
    directions: NotRequired[list[str]]
    """Those that were throttled."""


class Throttle(TypedDict):
    """What an agent rings about while a phase is throttled. Only that builder knows the task's id."""

    runId: str
    task: str
    usage: Usage
    seconds: float
    checkpointGB: NotRequired[float]


class Result(TypedDict):
    status: Status
    error: NotRequired[str]
    reason: NotRequired[str]
    exitCode: NotRequired[int]
    startedAt: NotRequired[float]
    endedAt: NotRequired[float]
    tail: NotRequired[str]
    outputs: NotRequired[dict[str, str]]
    checkpoint: NotRequired[Checkpoint]
    artifactPrefix: NotRequired[str]
    artifactCount: NotRequired[int]
    bundle: NotRequired[Archive]
    caches: NotRequired[dict[str, CacheReport]]
    usage: NotRequired[Usage]
    impact: NotRequired[dict[str, Any]]
    warnings: NotRequired[list[str]]


def builder_id(key: str) -> str:
    """A builder's partition key is its instance ARN, or `ext-NAME`."""
    return key.rpartition("/")[2]


def object_path(builder: str, run_id: str, task_id: str) -> str:
    """An S3 key is `<area>/<the builder's aws:userid>/` and then this, which ties it to one attempt."""
    return f"{builder}/{run_id}/{task_id}"
