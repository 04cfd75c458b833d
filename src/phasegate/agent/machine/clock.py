"""AWS's time. The controller judges a builder's age by what the builder wrote, and its clock may be wrong."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

TOLERANCE = 3.0
"""A Date header has whole seconds and is a little late, so a smaller difference says nothing."""


class Clock:
    def __init__(self) -> None:
        self.offset = 0.0

    def now(self) -> float:
        return time.time() + self.offset

    def observe(self, http_response: Any, **_: Any) -> None:
        """A listener for botocore's `after-call` event."""
        with suppress(KeyError, TypeError, ValueError):
            difference = parsedate_to_datetime(http_response.headers["date"]).timestamp() + 0.5 - time.time()
            self.offset = difference if abs(difference) > TOLERANCE else 0.0
