"""Real attempts, with their supervisors and commands, and moto in place of AWS."""

import secrets

import boto3
import pytest
from moto import mock_aws

from phasegate.agent.attempt import Attempt, Machine
from phasegate.agent.folder import TaskFolder
from phasegate.agent.housekeeping import Housekeeper
from phasegate.agent.machine.clock import Clock
from phasegate.agent.machine.drain import Drain
from phasegate.agent.machine.traffic import Traffic
from phasegate.agent.transfer.logship import LogShipper
from phasegate.aws.clients import client, forget_clients


@pytest.fixture(scope="module")
def aws():
    with mock_aws():
        forget_clients()
        boto3.client("s3").create_bucket(Bucket="bucket")
        boto3.client("logs").create_log_group(logGroupName="group")
        yield client
    forget_clients()


class Rig:
    """One run on one builder. Commands find the test's folder as $OUT."""

    def __init__(self, folder):
        self.out, workdir, clock = folder, folder / "work", Clock()
        workdir.mkdir()
        logs, housekeeper = LogShipper(workdir / "tasks", clock.now), Housekeeper(workdir, False)
        traffic = Traffic(workdir, clock.now, "ext-rig", None, net=folder / "net")
        self.machine = Machine("ext-rig", workdir, False, clock, Drain(0), logs, housekeeper, traffic)
        self.workspace, self._opened = workdir / "runs/run/workspace", False

    def task(self, run, command=(), **fields):
        name = secrets.token_hex(6)
        defaults = {"timeoutSeconds": 60, "params": {}, "env": {"OUT": str(self.out)}, "secrets": {}}
        command = {"run": run, "logStream": name, **defaults, **dict(command)}
        opening = {"checkpointUrl": None, "impactUrls": {}, "required": False, "moved": False}
        task = {
            "id": name,
            "kind": "phase",
            "name": "one",
            "runId": "run",
            "session": "session",
            "command": command,
            "closing": command,
            "opening": None if self._opened else opening,
            "impact": None,
            "impactId": None,
            "checkpoint": None,
            "checkpointPaths": [],
            "artifacts": [],
            "outputs": {},
            "heartbeatSeconds": 60,
            "graceSeconds": 1,
            "retentionDays": 1,
            "bucket": "bucket",
            "logGroup": "group",
        }
        self._opened = True
        return task | fields

    def folder(self, task):
        return TaskFolder(self.machine.workdir / "tasks" / task["id"])

    def attempt(self, task):
        return Attempt(self.machine, task, self.folder(task), None).run()

    def run(self, run, command=(), **fields):
        return self.attempt(self.task(run, command, **fields))

    def read(self, name):
        return (self.out / name).read_text().strip() if (self.out / name).exists() else ""


@pytest.fixture
def rig(aws, tmp_path):
    return Rig(tmp_path)
