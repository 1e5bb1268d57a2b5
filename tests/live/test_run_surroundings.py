"""Nothing around `run` can stop its cycles: the log, the temporary folder, or web clients."""

import contextlib
import os
import resource
import shlex
import shutil
import socket

import psutil
import pytest

from tests.support import ghosts, processes
from tests.support.pool import Pool
from tests.support.product import COMMAND
from tests.support.receiver import Receiver

QUICKLY = {"interval": 0.3, "settle": 0}


@pytest.fixture(scope="module")
def pool():
    with Pool(startds=0, negotiator=False) as shared:
        yield shared


@pytest.fixture
def run(pool, tmp_path):
    """Starts `run` after a line of bash. What it returns must go on finding and alerting."""
    with contextlib.ExitStack() as cleanup:
        receiver = cleanup.enter_context(Receiver())

        def start(prelude=""):
            command = tmp_path / "command"
            # Without a buffer, a failed write would leave nothing behind to fail again.
            lines = "#!/bin/bash", "unset PYTHONUNBUFFERED", prelude
            command.write_text("\n".join([*lines, f'exec {shlex.quote(str(COMMAND))} "$@"']))
            command.chmod(0o755)
            hook = ["--webhook", receiver.url]
            service = pool.run_daemon(ghosts.SETTINGS, args=hook, command=command, **QUICKLY)
            cleanup.callback(service.close)
            return service

        def assert_it_goes_on(service):
            ghost = ghosts.add(pool, "gone")
            try:
                service.wait_for(lambda: receiver.alerts("firing", alertname="ghost_ad"))
                assert service.get("/api/findings").json()["verdict"] == "warning"
            finally:
                ghosts.remove(pool, ghost)

        yield start, assert_it_goes_on


@pytest.mark.parametrize(
    "redirection", ["2>/dev/full", "2> >(true)", "2>&-"], ids=["full", "broken pipe", "closed"]
)
def test_a_log_that_takes_nothing(run, redirection):
    start, assert_it_goes_on = run
    service = start(f"exec >/dev/full {redirection}")
    assert_it_goes_on(service)
    assert service.stop() == 0


def test_a_log_whose_reader_hangs(run, tmp_path):
    start, assert_it_goes_on = run
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as filler:
        while filler.write(b"x" * 512):
            pass
        service = start(f"exec 2>{shlex.quote(str(pipe))}")
        assert_it_goes_on(service)
        assert service.stop() == 0


def test_the_temporary_folder_is_cleaned_away_and_then_its_children_are_killed(run, tmp_path):
    start, assert_it_goes_on = run
    (temporary := tmp_path / "temporary").mkdir()
    service = start(f"export TMPDIR={shlex.quote(str(temporary))}")
    shutil.rmtree(temporary)
    service.wait_cycles(2)
    assert "crashed" not in service.log

    processes.kill(psutil.Process(service.process.pid).children(recursive=True))
    assert_it_goes_on(service)


@pytest.mark.parametrize("descriptors", [1024, 128])
def test_more_silent_connections_than_descriptors(run, descriptors):
    start, assert_it_goes_on = run
    service = start(f"ulimit -n {descriptors}")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as silent:
        for _ in range(descriptors + 76):
            silent.enter_context(socket.create_connection(("127.0.0.1", service.port)))
        assert_it_goes_on(service)
        assert service.get("/healthz").status == 200
        sockets = psutil.Process(service.process.pid).net_connections()
        clients = [each for each in sockets if each.raddr and each.laddr.port == service.port]
        assert 0 < len(clients) <= min(100, descriptors // 8)
    assert "level=error" not in service.log


def test_descriptors_run_out_for_a_while(run):
    start, assert_it_goes_on = run
    process = psutil.Process((service := start()).process.pid)
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    process.rlimit(psutil.RLIMIT_NOFILE, (3, limits[1]))
    service.wait_for(lambda: "the cycle crashed" in service.log)
    process.rlimit(psutil.RLIMIT_NOFILE, limits)
    assert_it_goes_on(service)
