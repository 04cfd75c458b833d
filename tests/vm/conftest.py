"""One guest serves every test, in the order of the file: it is a plain builder first, and then an isolated one."""

import os
from pathlib import Path

import pytest

from tests.e2e.harness import Cloud
from tests.vm.guest import Guest

collect_ignore_glob = [] if os.environ.get("TEST_VM") else ["test_*.py"]


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vm")
    cloud = Cloud(folder / "cloud")
    try:
        cloud.start(Path(__file__).with_name("pipelines.yaml"), owned=True)
        cloud.client("ssm").put_parameter(Name="/vm/token", Value="the-secret-token", Type="SecureString")
        with Guest(cloud, folder) as found:
            yield found
    finally:
        cloud.local.stop()


@pytest.fixture(autouse=True)
def journal(guest):
    """pytest shows it if the test fails."""
    yield
    print(guest.run("journalctl --no-pager -n 60 -u 'phasegate*' | cut -c 1-300"))
