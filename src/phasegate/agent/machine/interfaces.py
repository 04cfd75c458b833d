"""Reads the machine's network counters: bytes from sysfs, and ENA's allowance counters from ethtool."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SYSFS_NET = Path("/sys/class/net")
ETHTOOL_TIMEOUT = 1
_ALLOWANCE = re.compile(rb"^\s*bw_(in|out)_allowance_exceeded:\s*(\d+)\s*$", re.MULTILINE)


class Counters(NamedTuple):
    bytes_out: int
    bytes_in: int
    limited_out: int | None
    limited_in: int | None


def read_counters(net: Path) -> dict[str, Counters]:
    """By interface. Bridges, VLANs and veth pairs repeat a device's bytes, so they count only where there is none."""
    try:
        folders = [folder for folder in net.iterdir() if folder.name != "lo"]
        folders = [folder for folder in folders if (folder / "device").exists()] or folders
    except OSError:
        return {}
    totals = {}
    for folder in folders:
        with suppress(OSError, ValueError):  # detached since the listing, or no interface at all
            sent, received = (int((folder / "statistics" / name).read_bytes()) for name in ("tx_bytes", "rx_bytes"))
            totals[folder.name] = (sent, received)
    # A service's PATH often lacks the folders that hold ethtool.
    ethtool = shutil.which("ethtool", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    return {name: Counters(*total, *_allowances(ethtool, name)) for name, total in totals.items()}


def _allowances(ethtool: str | None, interface: str) -> tuple[int | None, int | None]:
    found: dict[bytes, int] = {}
    if ethtool:
        with suppress(OSError, subprocess.SubprocessError):
            command = [ethtool, "-S", interface]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=ETHTOOL_TIMEOUT)
            found = {direction: int(count) for direction, count in _ALLOWANCE.findall(done.stdout)}
    return found.get(b"out"), found.get(b"in")
