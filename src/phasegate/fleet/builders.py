"""The builders whose agents have registered."""

import re
from dataclasses import dataclass
from typing import Any, TypedDict

from phasegate import protocol
from phasegate.aws.table import Table
from phasegate.health.messages import one_line
from phasegate.pipeline.plan import POOL_PATTERN
from phasegate.pipeline.request import BUILDER_PATTERN, REGION_PATTERN

LIVE_SECONDS = 3 * protocol.REGISTER_SECONDS + 5
_KEY = re.compile(rf"(?:arn:[\w-]+:ec2:({REGION_PATTERN}):\d{{12}}:instance/)?(?:{BUILDER_PATTERN})")


class BuilderRef(TypedDict):
    """What a run remembers of a builder."""

    key: str
    id: str
    region: str | None
    instanceType: str | None
    pool: str
    autoScaling: bool


@dataclass(frozen=True)
class Builder:
    key: str
    id: str
    region: str | None
    instance_type: str | None
    zone: str | None
    pool: str
    auto_scaling: bool
    version: str | None
    state: str | None
    drain_reason: str | None
    seen_at: float
    telemetry: Any
    features: frozenset[str] = frozenset()
    engine: str | None = None
    isolation_problem: str | None = None

    def is_live(self, now: float) -> bool:
        return self.state != "stopped" and abs(now - self.seen_at) <= LIVE_SECONDS

    def is_ready(self, now: float) -> bool:
        return self.is_live(now) and self.state == "ready"

    def ref(self) -> BuilderRef:
        return {
            "key": self.key,
            "id": self.id,
            "region": self.region,
            "instanceType": self.instance_type,
            "pool": self.pool,
            "autoScaling": self.auto_scaling,
        }


def read_builder(table: Table, key: str) -> Builder | None:
    """Identity comes from the key, which IAM vouches for. The rest is the builder's own word, and may be anything."""
    shape = _KEY.fullmatch(key)
    row = table.get(key, protocol.AGENT) if shape else None
    if not shape or not row or not isinstance(body := row.get("body"), dict):
        return None

    def word(name: str) -> str | None:
        value = body.get(name)
        return value if isinstance(value, str) and re.fullmatch(r"[\w.+-]{1,64}", value) else None

    seen_at, features, problem = body.get("seenAt"), body.get("features"), body.get("isolationProblem")
    return Builder(
        key=key,
        id=protocol.builder_id(key),
        region=shape[1],
        instance_type=word("instanceType"),
        zone=word("zone"),
        pool=word("pool") or protocol.DEFAULT_POOL,
        auto_scaling=body.get("autoScaling") is True,
        version=word("version"),
        state=word("state"),
        drain_reason=word("drainReason"),
        seen_at=seen_at if isinstance(seen_at, int | float) and 0 < seen_at < 1e11 else 0,
        telemetry=body.get("telemetry"),
        features=frozenset(map(str, features[:50] if isinstance(features, list) else ())),
        engine=word("engine"),
        isolation_problem=one_line(problem) if isinstance(problem, str) else None,
    )


def find_builder(table: Table, builder_id: str, region: str | None = None) -> Builder | None:
    found = [
        b for b in _registered(table, builder_id) if b.id == builder_id and (not region or b.region in (region, None))
    ]
    return max(found, key=lambda builder: builder.seen_at, default=None)


def list_builders(table: Table, pool: str | None = None) -> list[Builder]:
    return _registered(table, "", pool)


def _registered(table: Table, prefix: str, pool: str | None = None) -> list[Builder]:
    """An agent's `order` is `<id>#<pool>`, so that the index alone narrows a search."""
    rows = table.listed(protocol.BUILDER_LIST, prefix and f"{prefix}#")
    keys = dict.fromkeys(row["pk"] for row in rows if pool is None or row["order"].endswith(f"#{pool}"))
    return [builder for key in keys if (builder := read_builder(table, key)) and pool in (None, builder.pool)]


def pool_names(table: Table) -> set[str]:
    names = {row["order"].rpartition("#")[2] for row in table.listed(protocol.BUILDER_LIST)}
    return {name for name in names if re.fullmatch(POOL_PATTERN, name)}
