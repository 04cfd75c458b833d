"""The names of the metrics, shared by the code that emits them and the dashboard that reads them.

Each is emitted by Stack, and by Stack and Pipeline. QueuedRuns has Pool in place of Pipeline.
"""

NAMESPACE = "PhaseGate"

RUNS_STARTED = "RunsStarted"
RUNS_SUCCEEDED = "RunsSucceeded"
RUNS_FAILED = "RunsFailed"
RUNS_STOPPED = "RunsStopped"
RUNS_REFUSED = "RunsRefused"
RUNS_CANCELLED = "RunsCancelled"
RUNS_MOVED = "RunsMoved"
BUILDERS_LOST = "BuildersLost"
GATE_UNAVAILABLE = "GateUnavailable"
PHASE_SECONDS = "PhaseSeconds"
QUEUED_RUNS = "QueuedRuns"
