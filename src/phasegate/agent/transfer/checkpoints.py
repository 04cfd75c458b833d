"""Saves a workspace's checkpoint paths to S3, and brings a workspace to a pinned checkpoint."""

from collections.abc import Callable
from contextlib import suppress

from phasegate.agent.home import files
from phasegate.agent.home.channel import CHUNK_BYTES, Broken
from phasegate.agent.transfer import storage
from phasegate.agent.workspace import Workspace
from phasegate.protocol import Checkpoint, Task

FORMAT = 1
REUSE_SECONDS = 86400
"""An older checkpoint is saved again although nothing changed, so that it doesn't expire under a live run."""


def save(workspace: Workspace, task: Task, builder: str, now: float, abandon: Callable[[], bool]) -> Checkpoint:
    paths, last, mark = task["checkpointPaths"], task["checkpoint"], workspace.mark()
    fingerprint = workspace.home.ask(files.fingerprint, paths=paths)["fingerprint"]
    unchanged = last and (mark.get("checkpoint"), mark.get("fingerprint")) == (last["id"], fingerprint)
    if not (last and unchanged and now - last["createdAt"] < REUSE_SECONDS):
        key = storage.object_key("checkpoints", builder, task) + ".tar.gz"
        with storage.Upload(task["bucket"], key) as upload, workspace.home.start(files.pack, paths=paths) as packing:
            packing.answer(upload.write, abandon)
        digest = upload.sha256.hexdigest()
        last = Checkpoint(
            format=FORMAT, id=task["id"], key=key, sha256=digest, bytes=upload.size, paths=paths, createdAt=now
        )
    workspace.set_mark(checkpoint=last["id"], fingerprint=fingerprint, dirty=False)
    return last


def restore(workspace: Workspace, checkpoint: Checkpoint, url: str, abandon: Callable[[], bool]) -> None:
    """The workspace is touched only after the whole archive has been unpacked beside it and its checksum has held."""
    if checkpoint["format"] > FORMAT:
        raise OSError(f"it has format {checkpoint['format']}. Upgrade this builder's agent")

    def unpack(source: storage.Download) -> str:
        with workspace.home.start(files.restore, paths=checkpoint["paths"]) as unpacking:
            with suppress(Broken):  # it has given up, and its answer says why
                while chunk := source.read(CHUNK_BYTES):
                    unpacking.send(chunk)
                unpacking.send({})
                if source.sha256.hexdigest() != checkpoint["sha256"]:
                    raise OSError("it is corrupt (its SHA-256 is not the recorded one)")
                workspace.set_mark(checkpoint=None)
                unpacking.send({})
            return str(unpacking.answer()["fingerprint"])

    fingerprint = storage.download(url, abandon, unpack)
    workspace.set_mark(checkpoint=checkpoint["id"], fingerprint=fingerprint, dirty=False)
