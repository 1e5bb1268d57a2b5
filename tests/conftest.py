import os

import hypothesis
import pytest

from tests.support import condor_config, programs
from tests.support.ports import free_port

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")


def _forget_this_machines_pool():
    """HTCondor reads its configuration on import, so this runs before any test is collected."""
    for name in [name for name in os.environ if name.upper().startswith("_CONDOR_")]:
        del os.environ[name]
    settings = condor_config.LOOPBACK_ONLY | condor_config.NOTHING_FROM_THIS_MACHINE
    settings["COLLECTOR_HOST"] = f"127.0.0.1:{free_port()}"  # Nothing listens there.
    os.environ["CONDOR_CONFIG"] = "ONLY_ENV"
    os.environ.update({f"_CONDOR_{name}": str(value) for name, value in settings.items()})


_forget_this_machines_pool()


@pytest.fixture(autouse=True, scope="session")
def _private_state_directory(tmp_path_factory):
    """Keeps a test that names no database or settings away from the user's and the service's."""
    os.environ["HTCONDOR_RECONCILER_ROOT"] = str(tmp_path_factory.mktemp("root"))
    os.environ.pop("STATE_DIRECTORY", None)
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_terminal_summary(terminalreporter):
    """Says which HTCondor ran, since Debian's version moves."""
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    if any(report.nodeid.startswith(("tests/live/", "tests/soak/")) for report in reports):
        terminalreporter.write_line(f"The pools ran {programs.htcondor_name()}.")
