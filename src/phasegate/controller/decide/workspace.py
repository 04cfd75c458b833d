"""Whether the run's work can go on with another builder."""

from phasegate.controller.decide.draft import Draft
from phasegate.controller.record import Progress
from phasegate.protocol import Checkpoint


def progress(draft: Draft, phase: str | None) -> Progress | None:
    """What a `resumable` phase had done when it last moved, if that still counts."""
    found = draft.run.progress
    return found if found and (found.phase, found.params) == (phase, draft.run.params_digest) else None


def pinned(draft: Draft) -> Checkpoint | None:
    """The checkpoint from which the line goes on."""
    found = progress(draft, draft.next_phase())
    return (found and found.checkpoint) or draft.run.checkpoint


def why_tied(draft: Draft) -> str | None:
    """Why only the builder that has the workspace can go on, if that is so."""
    run, plan = draft.run, draft.plan
    if run.workspace_on is None or plan["checkpoint"] == []:
        return None
    if run.checkpoint:
        expired = draft.now - run.checkpoint["createdAt"] > (plan["retentionDays"] + 1) * 86400
        cause = f"its checkpoint is past its retention of {plan['retentionDays']} days" if expired else None
    elif plan["checkpoint"] is None:
        cause = "the pipeline has no 'checkpoint' (list the paths to carry over, or say 'checkpoint: none')"
    else:
        cause = "its last finished phase has no checkpoint"
    return cause and f"The run's work is on {run.workspace_on.id} only, because {cause}."


def refusal(draft: Draft) -> str | None:
    """Why the run can't go on where its input says."""
    target, there, tied = draft.run.target, draft.run.workspace_on, why_tied(draft)
    if tied and there and (target.instance_id not in (None, there.id) or target.pool not in (None, there.pool)):
        return f"{tied} Resume it there, or start over with rerunFrom set to {draft.run.order[0]}."
    return None


def may_spread(draft: Draft) -> bool:
    """Whether a group's branches can use other builders of the pool."""
    return bool(draft.run.target.pool) and draft.plan["checkpoint"] is not None and not why_tied(draft)
