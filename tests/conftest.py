"""Keeps every test off the network and away from real credentials."""

import ipaddress
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.audit.evidence import save_evidence
from tests.e2e.harness import Cloud

for name in [name for name in os.environ if name.startswith(("AWS_", "PHASEGATE_", "NETWORK_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "", None)


def refuse_other_sockets(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    if not is_loopback(host):
        raise RuntimeError(f"tests may only use loopback, not {host!r}")


sys.addaudithook(refuse_other_sockets)


def pytest_configure(config):
    """Workers inherit the folder of the end-to-end tests' cloud from the process that starts them."""
    if not hasattr(config, "workerinput"):
        os.environ["E2E_SESSION_CLOUD"] = tempfile.mkdtemp(prefix="phasegate-e2e-")
        # A script's background job ignores SIGINT, and the commands that tests interrupt would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        folder = Path(os.environ["E2E_SESSION_CLOUD"])
        cloud = Cloud(folder)
        try:
            if os.environ.get("E2E_EVIDENCE") and cloud.local.is_running():
                save_evidence(cloud, Path(os.environ["E2E_EVIDENCE"]))
        finally:
            cloud.local.stop()
            shutil.rmtree(folder, ignore_errors=True)
