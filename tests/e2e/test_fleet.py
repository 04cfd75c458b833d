"""Taking builders out of service, and a group that the controller sizes."""

import json
from contextlib import closing

from tests.e2e.elastic import Elastic
from tests.e2e.harness import hold_until, key_of, until


def test_a_drained_builder_finishes_its_run_and_takes_no_other_until_it_is_put_back(cloud, new_pool, out):
    pool, (builder,) = new_pool(1)
    first = cloud.execute("plain", pool=pool, params=out.params(ONE=hold_until("go")))
    until(out.lines)
    second = cloud.execute("plain", pool=pool, params=out.params(), phase="two")
    assert f"finishes the run {first.name}" in cloud.cli("drain", builder.id.upper()).stdout
    out.touch("go")
    assert first.wait().status == "SUCCEEDED"
    assert "undrain" in cloud.run("plain", instanceId=builder.id, params=out.params()).summary["error"]
    (row,) = [row for row in json.loads(cloud.cli("builders", "--json").stdout) if row["pool"] == pool]
    assert (row["status"], row["drainReason"], out.lines()) == ("draining", "builder_drained", ["one", "two", "three"])
    assert "takes runs again" in cloud.cli("undrain", builder.id).stdout
    assert second.wait().status == "SUCCEEDED"
    unknown = cloud.cli("drain", "i-0000000000000dead")
    assert unknown.returncode == 2 and "no agent has registered" in unknown.stderr


def test_a_group_grows_from_zero_for_a_burst_of_runs_and_shrinks_back(cloud, tmp_path):
    with closing(Elastic(cloud, tmp_path)) as fleet:
        assert fleet.group()["DesiredCapacity"] == 0
        runs = [fleet.cloud.execute("job") for _ in range(4)]
        assert [run.wait().status for run in runs] == ["SUCCEEDED"] * 4 and fleet.most == 2
        fleet.cloud.sweep()
        assert fleet.group()["DesiredCapacity"] == 2

        def is_empty_once_they_have_been_idle():
            for builder in list(fleet.builders.values()):
                fleet.cloud.client("dynamodb").update_item(
                    TableName=fleet.cloud.outputs["TableName"],
                    Key={"pk": {"S": f"seat#{key_of(builder)}"}, "sk": {"S": "seat"}},
                    UpdateExpression="SET since = :long_ago",
                    ExpressionAttributeValues={":long_ago": {"N": "1"}},
                )
            fleet.cloud.sweep()
            return (fleet.group()["DesiredCapacity"], fleet.group()["Instances"]) == (0, [])

        until(is_empty_once_they_have_been_idle, 30)
