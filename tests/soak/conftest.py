"""Most long tests are live tests with larger inputs, and need their fixtures."""

from tests.live.conftest import make_pool, pytest_runtest_makereport  # noqa: F401
