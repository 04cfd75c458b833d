"""The controller alone, on moto and a clock of our own, for what would take the local cloud hours."""

import json
from dataclasses import asdict
from pathlib import Path

import boto3
import pytest
from moto import mock_aws
from phasegate.controller.start import start

from phasegate import protocol
from phasegate.aws.clients import forget_clients
from phasegate.aws.table import NewerFormat, Table
from phasegate.controller import flow, notices, tasks
from phasegate.controller.record import load_run, read_journal
from phasegate.controller.services import Services
from phasegate.controller.sweep import sweep
from phasegate.controller.trust import read_result
from phasegate.fleet import leases
from phasegate.health.messages import unavailable
from phasegate.pipeline.file import load_plans
from phasegate.pipeline.plan import digest

BUILDER = "i-0123456789abcdef0"
KEY = f"arn:aws:ec2:us-east-1:123456789012:instance/{BUILDER}"


class Controller:
    """Calls the controller as the state machine would, and plays the builder."""

    def __init__(self, folder):
        self.folder, self.now, self.statuses, self.table = folder, 1.8e9, {}, Table("table")
        self.services = Services(
            "PhaseGate", self.table, "bucket", "logs", "topic", folder, lambda *_: None, lambda: self.now
        )

    def deploy(self, phases=("a", "b"), **keys):
        pipeline = {"phases": [{"name": name, "run": "true"} for name in phases], **keys}
        (self.folder / "p.yaml").write_text(json.dumps({"pipelines": {"build": pipeline}}))
        plan = load_plans(self.folder / "p.yaml", {})["build"]
        self.plan = digest(plan)
        (self.folder / f"{self.plan}.json").write_text(json.dumps(plan))

    def register(self):
        body = {"state": "ready", "seenAt": self.now, "pool": "default"}
        self.table.put({"pk": KEY, "sk": "agent", "list": "builder", "order": f"{BUILDER}#default", "body": body})

    def start(self, name, **given):
        self.register()
        self.execution = name
        return start(self.services, self.plan, {"Id": name, "Name": name, "Input": given or {"instanceId": BUILDER}})

    def proceed(self, state, **fields):
        self.now += state.get("seconds", 0)
        self.register()
        return flow.proceed(self.services, state | fields, self.execution, 0)

    def finish(self, state, **result):
        sk = state["task"]["sk"].replace(protocol.TASK, protocol.ATTEMPT)
        self.table.update(KEY, sk, {"state": "done", "result": {"status": "succeeded", **result}}, {"state": "pending"})
        return self.proceed(state)


@pytest.fixture
def controller(tmp_path, monkeypatch):
    def keys(*names):
        return [{"AttributeName": name, "KeyType": kind} for name, kind in zip(names, ("HASH", "RANGE"), strict=True)]

    with mock_aws():
        forget_clients()
        boto3.client("s3").create_bucket(Bucket="bucket")
        boto3.client("dynamodb").create_table(
            TableName="table",
            BillingMode="PAY_PER_REQUEST",
            KeySchema=keys("pk", "sk"),
            AttributeDefinitions=[
                {"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk", "list", "order")
            ],
            GlobalSecondaryIndexes=[
                {
                    "IndexName": "lists",
                    "KeySchema": keys("list", "order"),
                    "Projection": {"ProjectionType": "KEYS_ONLY"},
                }
            ],
        )
        made = Controller(tmp_path)
        made.messages = []
        monkeypatch.setattr(leases, "execution_status", lambda arn, _age: made.statuses.get(arn, "RUNNING"))
        monkeypatch.setattr(notices, "notify", lambda _services, subject, _lines: made.messages.append(subject))
        yield made
    forget_clients()


def test_a_week_in_the_queue_stays_far_from_the_history_limit(controller):
    controller.deploy(queueSeconds=7 * 86400)
    controller.start("first")
    began, state = controller.now, controller.start("second")
    while state["next"] == "Pause":
        state = controller.proceed(state)
    assert json.loads(state["cause"])["stoppedReason"] == "queue_timeout"
    assert controller.now - began >= 7 * 86400 and state["step"] * 9 < 3000


def test_a_week_of_rechecks_backs_off_and_stays_far_from_it_too(controller):
    controller.deploy(onDegraded="wait", waitSeconds=7 * 86400)
    verdict = unavailable("") | {"shouldStop": True, "reason": "network_throughput_degraded", "warning": None}
    state, pauses = controller.start("run"), []
    while state["next"] != "GracefulStop":
        pauses += [state["seconds"]] if "seconds" in state else []
        state = controller.proceed(state, checked={"verdict": verdict})
    assert pauses[:4] == [30, 60, 120, 240] and sum(pauses) == 7 * 86400 and state["step"] < 150


def test_an_execution_stops_before_its_history_is_full(controller, monkeypatch):
    monkeypatch.setattr(flow, "MAX_STEPS", 1)
    controller.deploy(networkHealthCheck=False)
    assert json.loads(controller.finish(controller.start("run"))["cause"])["stoppedReason"] == "history_limit"


def test_the_largest_run_fits_the_limits_of_step_functions_and_dynamodb(controller):
    names = [f"{number:03}{'x' * 57}" for number in range(100)]
    controller.deploy(names, networkHealthCheck=False, params=dict.fromkeys("ABC", "p" * 16000))
    state = controller.start("run")
    for _ in range(99):
        assert len(json.dumps(state)) < 1024
        state = controller.finish(
            state, outputs={"K": "v" * 16000}, exitCode=0, startedAt=0, endedAt=1, warnings=[state["next"] * 9]
        )
    state = controller.finish(state, status="failed", error="é" * 9999)
    summary = json.loads(state["cause"])
    assert (
        len(state["cause"]) <= 32768 and list(summary["results"]) == names and summary["outputs"] == {"K": "v" * 16000}
    )
    assert len(json.dumps(controller.table.get("run#run", "head"))) < 300_000


def test_a_timed_out_execution_is_closed_and_its_task_revoked(controller):
    controller.deploy(networkHealthCheck=False)
    controller.start("run")
    controller.statuses["run"] = "TIMED_OUT"
    sweep(controller.services)
    assert (load_run(controller.table, "run").status, controller.messages) == ("broken", ["build failed (run)"])
    assert leases.holder(controller.table, KEY) is None
    assert "pending" not in [
        row["state"] for row in controller.table.query(KEY, protocol.ATTEMPT) if row["body"]["kind"] == "phase"
    ]


def lose_the_builder(controller):
    """Returns the state of a run whose first phase was claimed and then fell silent, and that attempt's row."""
    controller.deploy(networkHealthCheck=False, onDegraded="move", checkpoint="none")
    state = controller.start("run")
    sk = state["task"]["sk"].replace(protocol.TASK, protocol.ATTEMPT)
    controller.table.update(KEY, sk, {"state": "claimed"}, {"state": "pending"})
    return controller.proceed(state, error={"Error": "States.Timeout"}), sk


def test_a_failure_that_is_reported_late_is_not_retried(controller):
    state, sk = lose_the_builder(controller)
    controller.table.update(KEY, sk, {"state": "done", "result": {"status": "failed"}}, {"state": "claimed"})
    assert (state["next"], controller.proceed(state)["next"]) == ("Pause", "PhaseFailed")


def test_a_success_that_is_reported_as_the_fence_ends_is_adopted(controller, monkeypatch):
    state, sk = lose_the_builder(controller)
    controller.now += 5
    state = controller.proceed(state)

    def report_now(*_):
        controller.table.update(KEY, sk, {"state": "done", "result": {"status": "succeeded"}}, {"state": "claimed"})

    monkeypatch.setattr(tasks, "is_busy", report_now)
    controller.now += 600
    assert (state["next"], controller.proceed(state)["next"]) == ("Pause", "Run b")


def test_a_lease_stays_until_scale_in_protection_could_be_lifted(controller, monkeypatch):
    lease = leases.Lease({"key": KEY, "autoScaling": True}, "run", "execution", 0)
    leases.take(controller.table, lease)
    for error, left in ((TimeoutError(), lease), (None, None)):
        monkeypatch.setattr(leases, "set_protection", lambda *_, error=error: error)
        leases.release(controller.table, lease.builder, "execution")
        assert leases.holder(controller.table, KEY) == left


def test_a_run_keeps_its_plan_through_a_redeployment(controller):
    controller.deploy(networkHealthCheck=False)
    state = controller.start("run")
    (controller.folder / f"{controller.plan}.json").unlink()
    controller.services._plans.clear()
    assert controller.finish(state)["next"] == "Run b"


def test_a_builder_cant_register_as_another(controller):
    controller.deploy(networkHealthCheck=False)
    body = {"state": "ready", "seenAt": controller.now + 1}
    controller.table.put(
        {"pk": "ext-rogue", "sk": "agent", "list": "builder", "order": f"{BUILDER}#default", "body": body}
    )
    assert controller.start("run")["task"]["pk"] == KEY


@pytest.mark.parametrize("raw", [None, [], {"status": ["succeeded"]}, {"status": "fine"}])
def test_a_result_that_cant_be_read_is_a_failure(raw):
    assert read_result(raw, BUILDER, "run", "task")["status"] == "failed"


def test_a_result_cant_name_another_runs_objects():
    checkpoint = {
        "format": 1,
        "id": "t",
        "key": f"checkpoints/u/{BUILDER}/other/t.tar.gz",
        "sha256": "0" * 64,
        "bytes": 1,
        "paths": [],
        "createdAt": 1,
    }
    raw = {"status": "succeeded", "checkpoint": checkpoint, "artifactPrefix": "artifacts/", "exitCode": float("nan")}
    assert read_result(raw, BUILDER, "run", "t").keys() == {"status", "warnings"}
    assert "checkpoint" in read_result(raw, BUILDER, "other", "t")


def test_a_record_in_format_1_opens_whole_and_resumes(controller):
    """formats/record-1.json is what a release stored. It must never be edited."""
    rows = json.loads(Path(__file__).with_name("formats").joinpath("record-1.json").read_text())
    for row in rows:
        boto3.client("dynamodb").put_item(TableName="table", Item=row)
    run = load_run(controller.table, "kept")
    stored = json.loads(next(row for row in rows if row["sk"]["S"] == "head")["body"]["S"])
    assert asdict(run) == asdict(run) | stored | {"activity": asdict(run.activity) | stored["activity"]}
    assert stored.keys() <= asdict(run).keys() and read_journal(controller.table, "kept")[-1]["status"] == "stopped"

    controller.now = run.updated_at + 60
    controller.deploy(checkpoint=["data"], networkHealthCheck=False)
    state = controller.start("later", runId="kept", instanceId=BUILDER)
    task = controller.table.query(KEY, protocol.ATTEMPT)[0]["body"]
    assert (state["next"], task["outputs"], task["checkpoint"]) == ("Run b", {"K": "V"}, run.checkpoint)

    controller.table.put({"pk": "run#new", "sk": "head", "schemaVersion": 2, "body": {}})
    with pytest.raises(NewerFormat, match="Upgrade"):
        load_run(controller.table, "new")
