"""Has the release write the files in its folder here: python -m tests.upgrade.record. They are never edited."""

import base64
import json
import tempfile
import time
from pathlib import Path

from tests.upgrade.release import STORED, Release
from tests.upgrade.runs import artifacts, status


def record(release):
    cloud, env = release.cloud, release.env
    shown = {
        run_id: {
            "status": status(cloud, run_id, env=env),
            "artifacts": sorted(artifacts(cloud, run_id, release.folder / run_id, env=env)),
        }
        for run_id in release.runs
    }
    s3, bucket = cloud.client("s3"), cloud.outputs["BucketName"]
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    rows = cloud.client("dynamodb").scan(TableName=cloud.outputs["TableName"])["Items"]
    return {
        "rows": sorted(rows, key=lambda row: (row["pk"]["S"], row["sk"]["S"])),
        "objects": {
            key: base64.b64encode(s3.get_object(Bucket=bucket, Key=key)["Body"].read()).decode() for key in keys
        },
        "shown": {"at": int(time.time()), "runs": shown},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Release(Path(scratch)) as release:
        release.stage()
        for name, content in record(release).items():
            (STORED / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
