"""Process groups, and telling a process from a later one with the same id."""

import os
import signal
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")


def signal_group(group: int, number: int) -> bool:
    """Whether there was anyone to signal."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def group_is_alive(group: int) -> bool:
    """Zombies don't count: in a container nobody may ever reap them."""
    if not signal_group(group, 0):
        return False
    if not PROC.is_dir():
        return True
    stats = (stat_of(name) for name in os.listdir(PROC) if name.isdigit())
    return any(stat and stat[0] != "Z" and int(stat[2]) == group for stat in stats)


def start_mark(pid: int) -> list[str | None]:
    """The boot, and the process's start within it. Either is None where it can't be known."""
    boot, stat = None, stat_of(str(pid))
    with suppress(OSError):
        boot = (PROC / "sys/kernel/random/boot_id").read_text().strip()
    return [boot, stat[19] if stat else None]


def is_same_group(group: int, mark: list[str | None]) -> bool:
    """While a group has members its id isn't given out again, so a group without its leader is still the same."""
    boot, start = start_mark(group)
    return boot == mark[0] and start in (None, mark[1]) and group_is_alive(group)


def kill_marked(mark: bytes) -> bool:
    """Kills each process whose environment holds `mark`. Returns whether there was one."""
    found = False
    for folder in (PROC / name for name in os.listdir(PROC) if name.isdigit()):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                os.kill(int(folder.name), signal.SIGKILL)
                found = True
    return found


def stat_of(pid: str) -> list[str] | None:
    try:
        return (PROC / pid / "stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return None
