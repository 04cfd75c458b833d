"""Reads the fields of a JSON object, and names the one that is wrong."""

import re
from functools import lru_cache

from phasegate.health.history.values import moment, number, shown


@lru_cache(maxsize=1024)
def plain(key: str) -> str:
    """`baselineGbps`, `baseline_gbps` and `Baseline Gbps` are one key."""
    return re.sub(r"[\s_-]", "", key).lower()


class Fields:
    """`path` says where the object is, for messages. A null or empty field counts as absent."""

    def __init__(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise ValueError(f"{path or 'the value'} is {shown(value)}, but must be a JSON object")
        self._values = {plain(key): item for key, item in value.items() if item is not None and item != ""}
        self._prefix = f"{path}." if path else ""

    def __contains__(self, key: str) -> bool:
        return plain(key) in self._values

    def require(self, key: str) -> object:
        if key not in self:
            raise ValueError(f"{self._prefix}{key} is missing")
        return self._values[plain(key)]

    def text(self, key: str) -> str:
        return str(self._values.get(plain(key), "")).strip()

    def number(self, key: str) -> float:
        return number(self.require(key), self._prefix + key)

    def optional_number(self, key: str) -> float | None:
        return self.number(key) if key in self else None

    def moment(self, key: str) -> float:
        return moment(self.require(key), self._prefix + key)

    def flag(self, key: str) -> bool | None:
        word = self.text(key).lower()
        if word not in ("", "true", "yes", "1", "false", "no", "0"):
            raise ValueError(f"{self._prefix}{key} is {shown(self.require(key))}, but must be true or false")
        return word in ("true", "yes", "1") if word else None

    def items(self, key: str) -> list[object]:
        value = self._values.get(plain(key), [])
        if not isinstance(value, list):
            raise ValueError(f"{self._prefix}{key} is {shown(value)}, but must be a list")
        return value

    def objects(self, key: str) -> list["Fields"]:
        return [Fields(item, f"{self._prefix}{key}[{index}]") for index, item in enumerate(self.items(key))]
