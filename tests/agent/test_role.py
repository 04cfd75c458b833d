import sys
from datetime import UTC, datetime, timedelta

import pytest
from botocore.exceptions import ClientError

from phasegate.agent.process import role

ARN = "arn:aws:iam::111122223333:role/deploy"
WATCH = """
import boto3, os, time, urllib.error, urllib.request
seen = set()
while len(seen) < 2:
    found = boto3.Session().get_credentials()
    seen.add(found.get_frozen_credentials())
    time.sleep(0.2)
print(found.method, *(part for credentials in seen for part in credentials[:3]))
print(os.environ["AWS_CONTAINER_AUTHORIZATION_TOKEN"], os.environ["AWS_REGION"])
try:
    urllib.request.urlopen(os.environ["AWS_CONTAINER_CREDENTIALS_FULL_URI"])
except urllib.error.HTTPError as error:
    print(error.code)
"""


class Sts:
    """Gives credentials that are due for renewal in a second."""

    def __init__(self):
        self.calls, self.denied = [], False

    def assume_role(self, **request):
        if self.denied:
            raise ClientError({"Error": {"Code": "AccessDenied"}}, "AssumeRole")
        self.calls.append(request)
        keys = {name: f"{name}-{len(self.calls)}" for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")}
        return {"Credentials": keys | {"Expiration": datetime.now(UTC) + timedelta(hours=1)}}


@pytest.fixture
def sts(monkeypatch, rig):
    found = Sts()
    monkeypatch.setattr(role, "client", lambda service: found)
    rig.machine.clock.offset = 3597
    return found


def test_an_sdk_finds_the_role_before_the_builders_profile_and_gets_it_renewed_and_masked(rig, sts, monkeypatch):
    (rig.out / ".aws").mkdir()
    (rig.out / ".aws/credentials").write_text("[default]\naws_access_key_id=builder\naws_secret_access_key=builder\n")
    monkeypatch.setenv("HOME", str(rig.out))
    env = {"AWS_EC2_METADATA_DISABLED": "true"}
    task = rig.task(WATCH, {"role": ARN, "shell": sys.executable, "env": env})
    assert rig.attempt(task)["tail"] == f"container-role{' ***' * 6}\n*** us-east-1\n403\n"
    assert sts.calls[-1] == {"RoleArn": ARN, "RoleSessionName": "run", "DurationSeconds": 3600}
    assert not rig.folder(task).credentials.path.exists()


def test_a_role_that_cant_be_assumed_runs_nothing(rig, sts):
    sts.denied = True
    result = rig.run('touch "$OUT/ran"', {"role": ARN})
    assert f"{ARN} can't be assumed: AccessDenied" in result["error"] and not (rig.out / "ran").exists()
