"""`logs`: the output of a run's attempts, oldest first. Followed branches are interleaved, each line under its name."""

import math
import sys
import time
from functools import partial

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
    names = _attempt_names(story, phase) if phase else None
    streams: dict[str, Stream | None] = {}
    budget = Budget(FOLLOWING if follow and not story.summary else READING)
    while True:
        live = []
        for attempt in (a for a in story.attempts.values() if not names or a.name in names):
            if attempt.task not in streams:
                print(f"==> {narration.title(attempt)} on {attempt.builder} <==", flush=True)
                prefix = f"{attempt.label} | " if follow and attempt.branch and phase != attempt.name else ""
                streams[attempt.task] = Stream(stack.deployment.log_group, attempt, partial(_write, prefix), budget)
            if not (stream := streams[attempt.task]):
                continue
            if follow and attempt.status == "running":
                live.append(stream)
                continue
            if remark := stream.finish(math.inf):
                warn(remark)
            streams[attempt.task] = None
        if not follow or story.summary:
            break
        if live:
            _poll(live)
        story = _later(stack, story)
    if follow or not streams:
        nothing = "" if streams else f" {phase or 'A phase'} has not started, so there is no output."
        warn(f"{narration.headline(story.run.id, story.status)}.{nothing}")


def _poll(streams: list[Stream]) -> None:
    """They take turns, so that many branches cost no more calls than one phase."""
    known, stream = any(stream.problem for stream in streams), min(streams, key=lambda stream: stream.read_at)
    stream.poll()
    if stream.problem and not known:
        warn(f"the log can't be read for now. {stream.problem}")


def _later(stack: Stack, story: Story) -> Story:
    began = time.monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        try:
            return tell(stack.table, stack.run(story.run.id), story)
        except AWS_ERRORS as error:
            if not failures.may_pass(error) or time.monotonic() - began > OUTAGE_SECONDS:
                raise


def _attempt_names(story: Story, phase: str) -> list[str]:
    names = {"setup": [SETUP], "finally": [FINALLY], **story.run.aliases}
    names |= {name: [name] for name in (*story.run.order, *(attempt.name for attempt in story.attempts.values()))}
    if phase not in names:
        known = [name for name in names if not name.startswith("(")]
        raise UserError(f"--phase: run {story.run.id} has no phase {show(phase)}. {suggest(phase, known)}")
    return names[phase]


def _write(prefix: str, lines: list[str]) -> None:
    sys.stdout.write("".join(f"{prefix}{line}\n" for line in lines))
    sys.stdout.flush()
