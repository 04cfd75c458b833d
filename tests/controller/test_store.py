"""formats/record-1.json is what a release stored. It must never be edited."""

import json
from pathlib import Path

import pytest

from phasegate.aws.table import NewerFormat
from phasegate.controller import journal
from tests.controller.modelled import Model, plan_of


def test_a_record_in_format_1_opens_whole_and_resumes():
    model = Model()
    for item in json.loads(Path(__file__).with_name("formats").joinpath("record-1.json").read_text()):
        row = {name: value.get("S") or int(value["N"]) for name, value in item.items()}
        model.onlooker.put(row | {"body": json.loads(row["body"])})
    run, stored = model.record("kept"), model.onlooker.get("run#kept", "head")["body"]
    assert (run.summary, run.checkpoint, run.outputs) == (stored["summary"], stored["checkpoint"], stored["outputs"])
    assert model.entries(journal.Closed, "kept")[-1].status == "stopped"

    model.clock.now = run.updated_at + 60
    plan = plan_of(["a", "b"], checkpoint=["data"], networkHealthCheck=False)
    model.plan = lambda _: plan
    model.run(plan, "kept", instanceId=model.fleet[0].id)
    (task,) = (command.task for command in model.commands)
    assert (task["name"], task["outputs"], task["checkpoint"]) == ("b", {"K": "V"}, run.checkpoint)


def test_a_record_in_a_later_format_says_to_upgrade():
    model = Model()
    model.onlooker.put({"pk": "run#new", "sk": "head", "schemaVersion": 3, "body": {}})
    with pytest.raises(NewerFormat, match="Upgrade"):
        model.record("new")
