"""Saves a workspace's checkpoint paths to S3, and brings a workspace to a pinned checkpoint."""

import gzip
import os
import tarfile
import zlib
from collections.abc import Callable
from typing import IO, cast

from phasegate.agent.transfer import archive, storage
from phasegate.agent.workspace import Workspace
from phasegate.protocol import Checkpoint, Task

FORMAT = 1
REUSE_SECONDS = 86400
"""An older checkpoint is saved again although nothing changed, so that it doesn't expire under a live run."""


def save(workspace: Workspace, task: Task, builder: str, now: float, abandon: Callable[[], bool]) -> Checkpoint:
    paths, last, mark = task["checkpointPaths"], task["checkpoint"], workspace.mark()
    fingerprint = archive.fingerprint(workspace.path, paths)
    unchanged = last and (mark.get("checkpoint"), mark.get("fingerprint")) == (last["id"], fingerprint)
    if not (last and unchanged and now - last["createdAt"] < REUSE_SECONDS):
        key = storage.object_key("checkpoints", builder, task) + ".tar.gz"
        with (
            storage.Upload(task["bucket"], key, abandon) as upload,
            gzip.GzipFile(filename="", fileobj=upload, mode="wb", compresslevel=1, mtime=0) as packed,
        ):
            archive.pack(workspace.path, paths, cast(IO[bytes], packed))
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
    staging = workspace.root / "restoring"

    def unpack(source: storage.Download) -> list[tuple[str, int, float]]:
        archive.remove(staging)
        staging.mkdir()
        try:
            with gzip.GzipFile(fileobj=source, mode="rb") as packed:
                folders = archive.unpack(cast(IO[bytes], packed), staging)
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise OSError(f"it is corrupt ({error})") from None
        while source.read(1 << 18):
            pass
        if source.sha256.hexdigest() != checkpoint["sha256"]:
            raise OSError("it is corrupt (its SHA-256 is not the recorded one)")
        return folders

    try:
        folders = storage.download(url, abandon, unpack)
        moves = [(archive.inside(staging, path), archive.inside(workspace.path, path)) for path in checkpoint["paths"]]
        workspace.set_mark(checkpoint=None)
        for source, target in moves:
            archive.remove(target)
            if os.path.lexists(source):
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
        workspace.path.mkdir(exist_ok=True)
        archive.finish_folders(workspace.path, folders)
    finally:
        archive.remove(staging)
    fingerprint = archive.fingerprint(workspace.path, checkpoint["paths"])
    workspace.set_mark(checkpoint=checkpoint["id"], fingerprint=fingerprint, dirty=False)
