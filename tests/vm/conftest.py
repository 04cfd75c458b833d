"""Each file has a guest of its own, which serves its tests in their order."""

import os

import pytest

from tests.vm.guest import booted

collect_ignore_glob = [] if os.environ.get("TEST_VM") else ["test_*.py"]
pytest.register_assert_rewrite("tests.vm.runs")


@pytest.fixture(scope="module")
def guest(request, tmp_path_factory):
    with booted(tmp_path_factory.mktemp("vm"), getattr(request.module, "WITH_IMPACT", False)) as found:
        yield found


@pytest.fixture(autouse=True)
def journal(guest):
    """pytest shows it if the test fails."""
    yield
    print(guest.run("journalctl --no-pager -n 60 -u 'phasegate*' | cut -c 1-300"))
