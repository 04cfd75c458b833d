"""`logs`: the output of a run's attempts, oldest first."""

import math
import sys
import time

from phasegate.aws import failures
from phasegate.aws.clients import AWS_ERRORS
from phasegate.errors import UserError
from phasegate.pipeline.values import show, suggest
from phasegate.views import narration
from phasegate.views.follow import OUTAGE_SECONDS
from phasegate.views.printer import warn
from phasegate.views.stack import Stack
from phasegate.views.story import FINALLY, SETUP, Story, tell
from phasegate.views.streams import FOLLOWING, READING, Budget, Stream

POLL_SECONDS = 1


def print_logs(stack: Stack, run_id: str, phase: str | None, *, follow: bool) -> None:
    story = tell(stack.table, stack.run(run_id))
    name = _attempt_name(story, phase) if phase else None
    streams: dict[str, Stream | None] = {}
    budget = Budget(FOLLOWING if follow and not story.summary else READING)
    while True:
        for attempt in (a for a in story.attempts.values() if name in (None, a.name)):
            if attempt.task not in streams:
                print(f"==> {narration.title(attempt)} on {attempt.builder} <==", flush=True)
                streams[attempt.task] = Stream(stack.deployment.log_group, attempt, _write, budget)
            if not (stream := streams[attempt.task]):
                continue
            if follow and attempt.status == "running":
                known = stream.problem
                stream.poll()
                if stream.problem and not known:
                    warn(f"the log can't be read for now. {stream.problem}")
                break
            if remark := stream.finish(math.inf):
                warn(remark)
            streams[attempt.task] = None
        if not follow or story.summary:
            break
        story = _later(stack, story)
    if follow or not streams:
        nothing = "" if streams else f" {name or 'A phase'} has not started, so there is no output."
        warn(f"{narration.headline(story.run.id, story.status)}.{nothing}")


def _later(stack: Stack, story: Story) -> Story:
    began = time.monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        try:
            return tell(stack.table, stack.run(story.run.id), story)
        except AWS_ERRORS as error:
            if not failures.may_pass(error) or time.monotonic() - began > OUTAGE_SECONDS:
                raise


def _attempt_name(story: Story, phase: str) -> str:
    names = {"setup": SETUP, "finally": FINALLY}
    names |= {name: name for name in (*story.run.order, *(attempt.name for attempt in story.attempts.values()))}
    if phase not in names:
        known = [name for name in names if not name.startswith("(")]
        raise UserError(f"--phase: run {story.run.id} has no phase {show(phase)}. {suggest(phase, known)}")
    return names[phase]


def _write(lines: list[str]) -> None:
    sys.stdout.write("".join(f"{line}\n" for line in lines))
    sys.stdout.flush()
