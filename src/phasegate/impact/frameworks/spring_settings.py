"""What Spring Boot's `application.properties` says about URLs. Apart from `spring.py`, which needs a grammar."""

import re
from contextlib import suppress

from phasegate.impact.languages import config

FILE = re.compile(r"(?:^|/)application(?:-prod\w*)?\.(?:properties|ya?ml)$")
PREFIX_KEYS = ("server.servlet.context-path", "spring.mvc.servlet.path", "spring.webflux.base-path")


def context_path(path: str, text: str) -> str:
    with suppress(ValueError):  # The configuration surface says that it does not parse.
        values = (item.value for key, item in config.settings(path, text).items() if key.endswith(PREFIX_KEYS))
        return "".join(value.strip("'").rstrip("/") for value in values)
    return ""
