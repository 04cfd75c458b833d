"""Tells the world about a run: an event for programs, and a message for people. Both are best effort."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from phasegate.aws.clients import AWS_ERRORS, client
from phasegate.controller import endings
from phasegate.controller.services import Services

SOURCE = "phasegate"
log = logging.getLogger("phasegate")


def publish_event(services: Services, detail_type: str, pipeline: str, detail: Mapping[str, Any]) -> None:
    body = json.dumps({"schemaVersion": 1, "stack": services.stack, "pipeline": pipeline, **detail})
    try:
        entry = {"Source": SOURCE, "DetailType": detail_type, "Detail": body}
        answer = client("events", timeout=3, attempts=3).put_events(Entries=[entry])
        if answer.get("FailedEntryCount"):
            log.warning("the event %r was not published: %s", detail_type, answer["Entries"][0].get("ErrorCode"))
    except AWS_ERRORS as error:
        log.warning("the event %r was not published: %s", detail_type, error)


def notify(services: Services, subject: str, lines: list[str]) -> None:
    try:
        sns = client("sns", timeout=3, attempts=3)
        sns.publish(TopicArn=services.topic, Subject=f"phasegate: {subject}"[:99], Message="\n".join(lines))
    except AWS_ERRORS as error:
        log.warning("the message %r was not sent: %s", subject, error)


def command(services: Services, verb: str, run_id: str) -> str:
    return f"phasegate {verb} {run_id} --stack {services.stack}"


def announce_ending(services: Services, pipeline: str, execution: str, summary: Mapping[str, Any]) -> None:
    ending, run_id = endings.ENDINGS[summary["status"]], summary["runId"]
    if ending.metric:
        services.metric(ending.metric, 1, {"Pipeline": pipeline})
    publish_event(services, ending.event, pipeline, {"runId": run_id, "executionArn": execution, "summary": summary})
    if ending in (endings.SUCCEEDED, endings.CANCELLED):
        return
    verb = ending.event.removeprefix("Run ").lower()
    lines = [
        f"Run {run_id} of the pipeline {pipeline} {'was ' * (ending is endings.REFUSED)}{verb}.",
        "",
        summary["error"],
    ]
    if summary.get("health", {}).get("shouldStop"):
        lines.append(f"Why: {summary['health']['explanation']}")
    done = [name for name, result in summary["results"].items() if result["success"]]
    lines += ["", f"Builder: {summary['instanceId'] or 'none'}", f"Finished phases: {', '.join(done) or 'none'}"]
    lines.append(f"Execution: {execution}")
    if ending is not endings.REFUSED:
        lines += [
            "",
            f"Look:   {command(services, 'status', run_id)}",
            f"Resume: {command(services, 'resume', run_id)}",
        ]
    notify(services, f"{pipeline} {verb} ({run_id})", lines)
