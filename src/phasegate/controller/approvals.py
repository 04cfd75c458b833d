"""Holds a phase for a person's decision.

The token and the decision are under the partition `approval#<runId>`, so that IAM says who may decide. The callback
only wakes the run: what counts is the decision's row, which is written once.
"""

from contextlib import suppress
from functools import partial
from typing import Any

from phasegate.aws.table import Conflict, Table
from phasegate.controller import closing, endings, notices
from phasegate.controller.analysis import current_analysis
from phasegate.controller.step import Reply, Step
from phasegate.pipeline.plan import LEVELS, Phase

PARTITION, TOKEN, DECISION = "approval#", "token#", "decision#"


def why_needed(step: Step, phase: Phase) -> str | None:
    """An approval lasts for one execution, so a resume or a rerun asks again."""
    if not phase["approval"] or phase["name"] in step.activity.approved:
        return None
    lowest, analysis = phase["approval"]["whenRiskAtLeast"], current_analysis(step)
    if lowest is None:
        return "the phase always needs approval"
    if analysis is None:
        return "there is no current impact analysis"
    if LEVELS.index(analysis["level"]) >= LEVELS.index(lowest):
        return f"the change's risk is {analysis['level']} (score {analysis['score']:g})"
    return None


def request(step: Step, phase: Phase, why: str) -> Reply:
    assert phase["approval"]
    run, name, seconds = step.run, phase["name"], phase["approval"]["timeoutSeconds"]
    factors = (current_analysis(step) or {}).get("factors", [])
    step.activity.approval, step.activity.checked = step.new_id(), None
    step.journal("approval_requested", name=name, reason=why, factors=factors)
    step.event("Approval Requested", phase=name, reason=why, factors=factors, timeoutSeconds=seconds)
    lines = [
        f"Run {run.id} of the pipeline {run.pipeline} waits before {name}, because {why}.",
        *(["", "Top factors:", *(f"- {factor}" for factor in factors)] if factors else []),
        "",
        *(
            f"{verb.title() + ':':9}{notices.command(step.services, verb, run.id)}"
            for verb in ("status", "approve", "reject")
        ),
        "",
        f"With no decision in {seconds} s, the run stops.",
    ]
    step.afterwards.append(partial(notices.notify, step.services, f"{run.pipeline} needs approval ({run.id})", lines))
    task = {
        "pk": PARTITION + run.id,
        "sk": TOKEN + step.activity.approval,
        "expiresAt": str(int(step.now) + seconds + 15 * 86400),
        "timeoutSeconds": seconds,
    }
    return step.await_("approval", "Approval", task=task)


def decide(table: Table, run_id: str, approval: str, decision: dict[str, Any]) -> dict[str, Any]:
    """Returns the decision that stands, which is the first that was written."""
    pk, sk = PARTITION + run_id, DECISION + approval
    with suppress(Conflict):
        table.put({"pk": pk, "sk": sk, "body": decision}, {"sk": None})
    body = (table.get(pk, sk) or {}).get("body")
    return body if isinstance(body, dict) else {}


def on_answer(step: Step) -> None:
    activity, phase = step.activity, step.run.next_phase()
    assert activity.approval and phase
    standing = decide(step.table, step.run.id, activity.approval, {"decision": "timed_out"})
    decision = {key: str(standing[key])[:500] for key in ("decision", "by", "comment") if standing.get(key)}
    activity.approval = None
    step.journal("approval", name=phase, **decision)
    if decision.get("decision") == "approved":
        activity.approved.append(phase)
        step.note(f"{phase} was approved by {decision.get('by')}.")
    elif decision.get("decision") == "rejected":
        comment = f": {decision['comment']}" if "comment" in decision else "."
        closing.end(
            step, endings.STOPPED, f"{phase} was rejected by {decision.get('by')}{comment}", "approval_rejected"
        )
    else:
        closing.end(step, endings.STOPPED, f"Nobody approved {phase} in time.", "approval_timeout")
