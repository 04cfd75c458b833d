"""Builds the guest's disk: Debian 12 with systemd and both container engines, and with no AWS CLI."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cdk.bundles import agent_files
from tests.e2e.harness import ROOT

CACHE = ROOT / ".phasegate/vm"
PACKAGES = (
    "systemd-sysv,udev,dbus,linux-image-cloud-amd64,iproute2,procps,ethtool,curl,git,python3,python3-venv,"
    "podman,crun,uidmap,docker.io,busybox-static"
)
TOOLS = {
    "mmdebstrap": "mmdebstrap",
    "qemu-system-x86_64": "qemu-system-x86",
    "mkfs.ext4": "e2fsprogs",
    "socat": "socat",
}
OVERLAY = Path(__file__).with_name("root")


def what_is_missing():
    if absent := [package for tool, package in TOOLS.items() if not shutil.which(tool)]:
        return f"the virtual machine needs: apt-get install --no-install-recommends {' '.join(absent)}"
    return "the virtual machine's disk can be built only by root" if os.geteuid() else None


def build():
    """Returns the kernel, its initrd and the disk. Each stage is kept until what goes into it changes."""
    tree, disk, requirements = CACHE / "tree", CACHE / "disk.img", agent_files()["impact-requirements.txt"]
    overlay = [(path.name, path.read_bytes()) for path in sorted(OVERLAY.rglob("*")) if path.is_file()]
    if not is_current("tree", PACKAGES):
        subprocess.run(["rm", "-rf", "--one-file-system", CACHE], check=True)
        CACHE.mkdir(parents=True)
        options = ["--variant=minbase", f"--include={PACKAGES}", "--dpkgopt=force-unsafe-io"]
        subprocess.run(["mmdebstrap", *options, "bookworm", tree], check=True)
        stamp("tree", PACKAGES)
    if not is_current("disk", (requirements, overlay)):
        # The guest reaches no package index, so pip there is given just what the agent's archive asks for.
        shutil.rmtree(tree / "srv/wheels", ignore_errors=True)
        (CACHE / "requirements.txt").write_bytes(requirements)
        wanted = ["-r", CACHE / "requirements.txt", "--only-binary=:all:", "--python-version=3.11"]
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", *wanted, "-d", tree / "srv/wheels"], check=True)
        shutil.copytree(OVERLAY, tree, dirs_exist_ok=True)
        (tree / "etc/resolv.conf").write_text("")
        services = [
            "docker.service",
            "docker.socket",
            "containerd.service",
            "apt-daily.timer",
            "podman-restart.service",
        ]
        subprocess.run(["chroot", tree, "systemctl", "--quiet", "disable", *services], check=True)
        subprocess.run(["chroot", tree, "systemctl", "--quiet", "enable", "test-shell.socket", "test-net"], check=True)
        disk.unlink(missing_ok=True)
        subprocess.run(["mkfs.ext4", "-q", "-d", tree, disk, "6G"], check=True)
        stamp("disk", (requirements, overlay))
    return max(tree.glob("boot/vmlinuz-*")), max(tree.glob("boot/initrd.img-*")), disk


def is_current(stage, inputs):
    return (CACHE / f"{stage}.stamp").exists() and (CACHE / f"{stage}.stamp").read_text() == digest(inputs)


def stamp(stage, inputs):
    (CACHE / f"{stage}.stamp").write_text(digest(inputs))


def digest(inputs):
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


if __name__ == "__main__":
    if problem := what_is_missing():
        sys.exit(problem)
    build()
