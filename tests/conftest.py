import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests import stand_ins
from tests.support import Cli, asset, require_linux_x86_64

# A shell starts its background jobs with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything that any test needs, so a skip there means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def native_runtime():
    """A real runtime with the classic C API."""
    return asset("liblitert-lm.so")


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    require_linux_x86_64()
    return stand_ins.build(tmp_path_factory.mktemp("plugin") / "libstand_in.so", "delegate.c")


@pytest.fixture(scope="session")
def needy_plugin(tmp_path_factory):
    """The same delegate, which now needs a library from another folder and a variable: (plug-in, that folder)."""
    require_linux_x86_64()
    folder = tmp_path_factory.mktemp("needy")
    companion = stand_ins.build(folder / "vendor's libs" / "libcompanion.so", "companion.c")
    return stand_ins.build(
        folder / "lib needy.so", "delegate.c", companion, flags=["-DWITH_COMPANION"]
    ), companion.parent
