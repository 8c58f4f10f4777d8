import gc
import os

import hypothesis
import pytest
from django.conf import settings
from django.db import connection

from support import servers

# Files about locks, or about SQL that differs between the two.
ON_BOTH_DATABASES = ("concurrency", "events", "sweeps")

gc.set_threshold(50_000)  # every test module is in memory, which makes collections slow

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped under CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`: a file stays in one process, as do all tests that share the cluster or the product."""
    for item in items:
        shared = next((name for name in ("cluster", "running") if name in item.fixturenames), None)
        item.add_marker(pytest.mark.xdist_group(shared or item.path.stem))
        if "ray" in item.fixturenames:
            item.add_marker(pytest.mark.real_ray)
        if item.path.stem.removeprefix("test_") in ON_BOTH_DATABASES:
            item.add_marker(pytest.mark.both_databases)


def pytest_report_header():
    return f"database: {connection.vendor}"


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    if connection.vendor != "postgresql":
        yield
        return
    with servers.postgresql() as port:
        settings.DATABASES["default"].update(HOST="127.0.0.1", PORT=port)
        yield


@pytest.fixture
def site():
    from support.site import Site  # needs Django loaded

    return Site()
