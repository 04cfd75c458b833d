"""Streams a gzipped tar between a run's home and S3, with a checksum."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from phasegate.agent.home import files
from phasegate.agent.home.channel import CHUNK_BYTES, Broken, Channel, Message
from phasegate.agent.home.plain import Home
from phasegate.agent.transfer import storage
from phasegate.protocol import Archive, Link


def upload(packing: Channel, bucket: str, key: str, now: float, abandon: Callable[[], bool]) -> Archive:
    with packing, storage.Upload(bucket, key) as target:
        packing.answer(target.write, abandon)
    return Archive(key=key, sha256=target.sha256.hexdigest(), bytes=target.size, createdAt=now)


def unpack(
    home: Home, link: Link, abandon: Callable[[], bool], verified: Callable[[], object] = bool, **where: Any
) -> Message:
    """`where` is for `files.restore`. Nothing is touched before the checksum has held and `verified` was called."""

    def consume(source: storage.Download) -> Message:
        with home.start(files.restore, **where) as unpacking:
            with suppress(Broken):  # it has given up, and its answer says why
                while chunk := source.read(CHUNK_BYTES):
                    unpacking.send(chunk)
                unpacking.send({})
                if source.sha256.hexdigest() != link["sha256"]:
                    raise OSError("it is corrupt (its SHA-256 is not the recorded one)")
                verified()
                unpacking.send({})
            return unpacking.answer()

    return storage.download(link["url"], abandon, consume)
