"""`artifactsFrom`. A builder can't list or read the bucket, so a phase's artifacts travel as one archive."""

from collections.abc import Callable

from phasegate.agent.home import files
from phasegate.agent.home.plain import ARTIFACTS, Home
from phasegate.agent.transfer import archives, storage
from phasegate.protocol import Archive, Task


def give(home: Home, task: Task, builder: str, now: float, abandon: Callable[[], bool]) -> Archive:
    key = storage.object_key("artifacts", builder, task) + ".tar.gz"
    return archives.upload(home.start(files.bundle, patterns=task["artifacts"]), task["bucket"], key, now, abandon)


def take(home: Home, task: Task, abandon: Callable[[], bool]) -> None:
    sources = task["artifactsFrom"]
    home.ask(files.lay_out, folder=ARTIFACTS, empty=list(sources))
    for name, link in sources.items():
        try:
            if link == "missing":
                raise OSError("they were not packed when it ran")
            if link != "none":
                archives.unpack(home, link, abandon, paths=["."], folder=f"{ARTIFACTS}/{name}")
        except OSError as error:
            raise OSError(f"the artifacts of {name} can't be fetched: {error}") from None
