"""One run at a time per builder. A lease names an execution, and holds while that execution is running."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from botocore.exceptions import ClientError

from phasegate.aws.clients import AWS_ERRORS, client, error_code
from phasegate.aws.table import Conflict, Table
from phasegate.fleet.builders import BuilderRef

PARTITION = "lease"
LASTING_ERRORS = ("AccessDenied", "ValidationError")
"""For a group that is not tagged as ours, and for an instance that is leaving its group."""
log = logging.getLogger("phasegate")


@dataclass(frozen=True)
class Lease:
    builder: BuilderRef
    run_id: str
    execution: str
    since: float


def execution_status(arn: str, age: float) -> str:
    """DescribeExecution is eventually consistent, so an execution that is young and unknown counts as running."""
    try:
        return str(client("stepfunctions").describe_execution(executionArn=arn)["status"])
    except ClientError as error:
        if error_code(error) != "ExecutionDoesNotExist":
            raise
        return "RUNNING" if age < 60 else "GONE"


def all_leases(table: Table) -> Iterator[Lease]:
    return (Lease(**row["body"]) for row in table.query(PARTITION, "builder#"))


def holder(table: Table, key: str) -> Lease | None:
    row = table.get(PARTITION, f"builder#{key}")
    return Lease(**row["body"]) if row else None


def take(table: Table, lease: Lease) -> bool:
    row = {"pk": PARTITION, "sk": f"builder#{lease.builder['key']}", "execution": lease.execution, "body": vars(lease)}
    try:
        table.put(row, {"execution": None})
    except Conflict:
        return False
    return True


def release(table: Table, builder: BuilderRef, execution: str) -> None:
    """Protection goes first, while the lease still keeps the next run from setting it."""
    if builder["autoScaling"] and (lease := holder(table, builder["key"])) and lease.execution == execution:
        error = set_protection(builder, False)
        if error and error_code(error) not in LASTING_ERRORS:
            return  # the sweep finds the lease, and tries again
    with suppress(Conflict):
        table.delete(PARTITION, f"builder#{builder['key']}", {"execution": execution})


def set_protection(builder: BuilderRef, protected: bool) -> Exception | None:
    """Protects a builder of an Auto Scaling group from scale-in, or ends that. Returns what went wrong."""
    if not builder["autoScaling"]:
        return None
    scaling, ids = client("autoscaling", builder["region"], timeout=3, attempts=3), [builder["id"]]
    try:
        for member in scaling.describe_auto_scaling_instances(InstanceIds=ids)["AutoScalingInstances"]:
            group = member["AutoScalingGroupName"]
            scaling.set_instance_protection(InstanceIds=ids, AutoScalingGroupName=group, ProtectedFromScaleIn=protected)
    except AWS_ERRORS as error:
        log.warning("the scale-in protection of %s could not be changed: %s", builder["id"], error)
        failure: Exception = error
        return failure
    return None
