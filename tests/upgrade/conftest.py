from tests.e2e.conftest import builder, cloud, new_builder  # noqa: F401
