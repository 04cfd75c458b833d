import sys

import pytest


def test_the_suite_refuses_all_but_loopback():
    """Raises the events that a socket would, and opens none."""
    sys.audit("socket.connect", None, ("127.0.0.1", 1))
    with pytest.raises(RuntimeError, match="loopback"):
        sys.audit("socket.connect", None, ("192.0.2.1", 80))
    with pytest.raises(RuntimeError, match="loopback"):
        sys.audit("socket.getaddrinfo", "example.invalid", 443)
