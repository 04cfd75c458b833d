from tests.health.conftest import cloud, server  # noqa: F401
