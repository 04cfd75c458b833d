"""Reads an attempt's output from CloudWatch Logs. No failure of that service leaves this module."""

import time
from collections.abc import Callable

from phasegate.aws.clients import AWS_ERRORS, client, error_code
from phasegate.aws.failures import describe
from phasegate.views.story import Attempt
from phasegate.views.text import output_lines

LAG_SECONDS = 3
"""How long after its result an attempt's last lines may reach the log."""
RETRY_SECONDS = 10


class Stream:
    def __init__(self, group: str, attempt: Attempt, show: Callable[[list[str]], None]) -> None:
        self._request = {"logGroupName": group, "logStreamName": attempt.stream, "startFromHead": True}
        self.attempt, self._show = attempt, show
        self._token: str | None = None
        self._ending = ""
        self._retry_at = 0.0
        self.problem: str | None = None

    def pump(self, seconds: float) -> bool:
        """Shows what is new, for about that long at most. Returns whether more is waiting."""
        deadline = time.monotonic() + seconds
        while time.monotonic() >= self._retry_at and self._page():
            if time.monotonic() > deadline:
                return True
        return False

    def finish(self, seconds: float) -> str | None:
        """Shows the rest of an attempt that is over, from the record where the log lacks it. Returns a remark."""
        tail, (_, end) = output_lines(self.attempt.tail), self.attempt.span
        age = max(0, time.time() - (self.attempt.reported_at or end or 0))
        deadline = time.monotonic() + LAG_SECONDS - age
        while not (more := self.pump(seconds)) and not self.problem and not self._is_whole():
            if time.monotonic() > deadline:
                break
            time.sleep(0.2)
        if more:
            cause = "there is too much output to follow"
        elif self.problem:
            cause = f"the log can't be read. {self.problem}"
        elif self._is_whole():
            return None
        else:
            cause = "the log lacks the end of the output" if self._ending else "the log is empty or has expired"
        self._show(tail)
        return f"{self.attempt.name}: {cause.rstrip('.')}." + " The last lines are from the run's record." * bool(tail)

    def _is_whole(self) -> bool:
        return self._ending.endswith(_ending(self.attempt.tail))

    def _page(self) -> bool:
        """The end of a stream is a token that stays the same. A page may be empty before that."""
        try:
            more = {"nextToken": self._token} if self._token else {}
            page = client("logs", timeout=3, attempts=2).get_log_events(**self._request, **more)
        except AWS_ERRORS as error:
            missing = error_code(error) == "ResourceNotFoundException"  # the first line makes the stream
            self.problem = None if missing else describe(error)
            self._retry_at = 0 if missing else time.monotonic() + RETRY_SECONDS
            return False
        messages = [event["message"] for event in page["events"]]
        self._ending = _ending(self._ending + "".join(messages))
        self._show([line for message in messages for line in output_lines(message)])
        before, self._token, self.problem = self._token, page.get("nextForwardToken"), None
        return self._token not in (None, before)


def _ending(output: str) -> str:
    """What the log and the record's tail have in common. They break lines, and so characters, in different places."""
    return "".join(output.replace("\ufffd", "").split())[-200:]
