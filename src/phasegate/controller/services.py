"""The parts of the stack that the controller works with."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from phasegate.aws.clients import client
from phasegate.aws.table import Table
from phasegate.pipeline.plan import Plan

MetricSink = Callable[[str, float, dict[str, str]], None]


@dataclass
class Services:
    stack: str
    table: Table
    bucket: str
    log_group: str
    topic: str
    bundled_plans: Path
    metric: MetricSink
    clock: Callable[[], float] = time.time
    _plans: dict[str, Plan] = field(default_factory=dict)
    _kept: set[str] = field(default_factory=set)

    @classmethod
    def from_environment(cls, bundled_plans: Path, metric: MetricSink) -> Self:
        env = os.environ
        return cls(
            env["STACK"], Table(env["TABLE"]), env["BUCKET"], env["LOG_GROUP"], env["TOPIC"], bundled_plans, metric
        )

    def plan(self, digest: str) -> Plan:
        """An execution keeps its plan through a redeployment, which replaces the bundled ones."""
        if digest not in self._plans:
            bundled = self.bundled_plans / f"{digest}.json"
            found = json.loads(bundled.read_bytes()) if bundled.exists() else self.read_json(f"plans/{digest}.json")
            self._plans[digest] = found
        return self._plans[digest]

    def keep_plan(self, digest: str) -> None:
        if digest not in self._kept:
            body = json.dumps(self.plan(digest)).encode()
            client("s3").put_object(Bucket=self.bucket, Key=f"plans/{digest}.json", Body=body)
            self._kept.add(digest)

    def read_json(self, key: str, limit: int = 32 * 1024 * 1024) -> Any:
        return json.loads(client("s3").get_object(Bucket=self.bucket, Key=key)["Body"].read(limit))

    def presign(self, key: str) -> str:
        params = {"Bucket": self.bucket, "Key": key}
        return str(client("s3").generate_presigned_url("get_object", Params=params, ExpiresIn=3600))
