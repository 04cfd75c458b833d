"""Saves a workspace's checkpoint paths to S3, and brings a workspace to a pinned checkpoint."""

from collections.abc import Callable
from functools import partial

from phasegate.agent.home import files
from phasegate.agent.transfer import archives, storage
from phasegate.agent.workspace import Workspace
from phasegate.protocol import Checkpoint, Link, Task

FORMAT = 1
REUSE_SECONDS = 86400
"""An older checkpoint is saved again although nothing changed, so that it doesn't expire under a live run."""


def save(workspace: Workspace, task: Task, builder: str, now: float, abandon: Callable[[], bool]) -> Checkpoint:
    paths, last, mark = task["checkpointPaths"], task["checkpoint"], workspace.mark()
    fingerprint = workspace.home.ask(files.fingerprint, paths=paths)["fingerprint"]
    unchanged = last and (mark.get("checkpoint"), mark.get("fingerprint")) == (last["id"], fingerprint)
    if not (last and unchanged and now - last["createdAt"] < REUSE_SECONDS):
        key = storage.object_key("checkpoints", builder, task) + ".tar.gz"
        saved = archives.upload(workspace.home.start(files.pack, paths=paths), task["bucket"], key, now, abandon)
        last = {"format": FORMAT, "id": task["id"], "paths": paths, **saved}
    workspace.set_mark(checkpoint=last["id"], fingerprint=fingerprint, dirty=False)
    return last


def restore(workspace: Workspace, checkpoint: Checkpoint, url: str, abandon: Callable[[], bool]) -> None:
    """The workspace is touched only after the whole archive has been unpacked beside it and its checksum has held."""
    if checkpoint["format"] > FORMAT:
        raise OSError(f"it has format {checkpoint['format']}. Upgrade this builder's agent")
    link, forget = Link(url=url, sha256=checkpoint["sha256"]), partial(workspace.set_mark, checkpoint=None, cached={})
    fingerprint = archives.unpack(workspace.home, link, abandon, forget, paths=checkpoint["paths"])["fingerprint"]
    workspace.set_mark(checkpoint=checkpoint["id"], fingerprint=fingerprint, dirty=False)
