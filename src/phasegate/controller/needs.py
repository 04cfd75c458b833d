"""What the last successful attempts of each phase transferred, and how long they took."""

import zlib
from dataclasses import astuple
from statistics import median

from phasegate import codec
from phasegate.aws.table import Put, Table
from phasegate.health.estimate import Need

PARTITION, SLOT = "needs#", "slot#"
SLOTS = 8
"""Runs that end together write to different rows, and the partition never grows."""
NEWEST, KEPT_DAYS = 3, 90


def remembering(pipeline: str, phase: str, need: Need, run_id: str, now: float) -> Put:
    key = {"pk": f"{PARTITION}{pipeline}#{phase}", "sk": f"{SLOT}{zlib.crc32(run_id.encode()) % SLOTS}"}
    return Put(key | {"expiresAt": int(now) + KEPT_DAYS * 86400, "body": codec.dump(need)})


def learned(table: Table, pipeline: str, phase: str) -> Need | None:
    """The median of the newest few, so that one odd run misleads no later one."""
    rows = sorted(table.query(f"{PARTITION}{pipeline}#{phase}", SLOT), key=lambda row: row["expiresAt"])[-NEWEST:]
    figures = [astuple(codec.load(Need, row["body"])) for row in rows]
    return Need(*map(median, zip(*figures, strict=True))) if figures else None
