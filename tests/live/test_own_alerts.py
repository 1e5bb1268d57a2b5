"""`run` reports its own faults: in its verdict, to its receivers, and by a heartbeat that stops."""

import os
import socket
from pathlib import Path
from signal import SIGKILL

import pytest

from tests.support import altered, ghosts
from tests.support.databases import column
from tests.support.pool import Pool
from tests.support.receiver import Receiver

QUICKLY = {"interval": 0.3, "settle": 0}


@pytest.fixture(scope="module")
def pool():
    with Pool(startds=0, negotiator=False) as shared:
        yield shared


@pytest.fixture
def receiver():
    with Receiver() as up:
        yield up


@pytest.fixture
def switch():
    """A dead man's switch."""
    with Receiver() as up:
        yield up


@pytest.fixture
def run(pool, receiver, request):
    def start(config="", **options):
        config += f'[[alerts.webhooks]]\nname = "up"\nurl = "{receiver.url}"\n'
        service = pool.run_daemon(ghosts.SETTINGS + config, **QUICKLY | options)
        request.addfinalizer(service.close)
        return service

    return start


def heartbeat_to(switch):
    return f'[alerts.heartbeat]\nurl = "{switch.url}"\n'


def wait_for_a_beat(switch):
    switch.wait_for_requests(len(switch.requests) + 1)


def test_cycles_that_crash_page_once_even_across_a_restart(run, receiver, switch, tmp_path):
    fault = tmp_path / "fault"
    service = run(heartbeat_to(switch), command=altered.with_crashing_cycle(tmp_path, fault))
    wait_for_a_beat(switch)

    fault.touch()
    [alert] = receiver.wait_for_alerts("firing", alertname="ReconcilerStalled")
    beats = len(switch.requests)
    assert alert["labels"]["severity"] == "critical"
    assert "ZeroDivisionError: made to fail" in alert["annotations"]["summary"]
    assert service.get("/api/findings").json()["verdict"] == "unknown"
    assert (service.metric("verdict"), service.get("/healthz").status) == (3, 503)
    assert service.get(alert["generatorURL"].removeprefix(service.url)).status == 200

    assert service.stop() == 0
    assert service.log.count("Traceback") == 1
    assert 'event="an error came again" error="the cycle crashed: ZeroDivisionError"' in service.log
    service.start()
    service.wait_for(lambda: service.metric("stalled") == 1)
    assert len(switch.requests) == beats

    fault.unlink()
    receiver.wait_for_alerts("resolved", alertname="ReconcilerStalled")
    assert [each["status"] for each in receiver.alerts()] == ["firing", "resolved"]
    wait_for_a_beat(switch)


def test_a_receiver_and_a_database_that_stay_down(pool, run, receiver):
    with Receiver(up=False) as down:
        service = run(f'[[alerts.webhooks]]\nname = "down"\nurl = "{down.url}"\n')
        ghost = ghosts.add(pool, "gone")
        service.database.chmod(0o444)
        [unsaved] = receiver.wait_for_alerts("firing", alertname="ReconcilerStoreFailing")
        [untold] = receiver.wait_for_alerts("firing", alertname="ReconcilerAlertsUndelivered")
        assert "is read-only" in unsaved["annotations"]["summary"]
        assert unsaved["labels"]["daemon"] == socket.gethostname()
        assert untold["labels"]["daemon"] == "down"
        assert "connection refused" in untold["annotations"]["summary"]

        service.database.chmod(0o644)
        ghosts.remove(pool, ghost)
        down.start()
        down.wait_for_alerts("resolved", alertname="ghost_ad")
        service.wait_for(lambda: not receiver.firing() and not down.firing())
        assert not down.alerts(alertname="ReconcilerAlertsUndelivered")


def test_the_heartbeat_stops_while_nobody_could_be_told(pool, run, receiver, switch):
    # The ghost is this pool's only startd. Asked and silent, it would leave the verdict unknown.
    service = run(heartbeat_to(switch) + "[scope]\ndirect = false\n")

    def misses_beats():
        beats = len(switch.requests)
        service.wait_cycles(4)
        return len(switch.requests) == beats

    ghost = ghosts.add(pool, "gone")
    receiver.wait_for_alerts("firing")
    wait_for_a_beat(switch)

    receiver.status = 503
    ghosts.remove(pool, ghost)
    service.wait_for(misses_beats)
    receiver.status = 200
    wait_for_a_beat(switch)

    service.database.chmod(0o444)
    service.wait_for(misses_beats)
    service.database.chmod(0o644)
    wait_for_a_beat(switch)

    pool.crash("cm1")
    service.wait_for(misses_beats)
    pool.restart("cm1")


def test_an_emptied_database_is_noticed_and_filled_again(make_pool, receiver):
    pool = make_pool(startds=0, negotiator=False)
    ghost = ghosts.add(pool, "gone")
    service = pool.run_daemon(ghosts.SETTINGS, args=["--webhook", receiver.url], **QUICKLY)
    receiver.wait_for_alerts("firing", alertname="ghost_ad")

    os.truncate(service.database, 0)
    receiver.wait_for_alerts("firing", alertname="ReconcilerHistoryLost")
    assert "the database was emptied" in service.log
    service.wait_cycles(2)
    service.stop(SIGKILL)
    service.start()
    service.wait_cycles(1)
    assert column(service.database, "SELECT subject FROM findings") == [ghost]


def test_a_second_run_is_refused_when_the_lock_file_is_deleted(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    first = pool.run_daemon(interval=600)
    Path(f"{first.database}.lock").unlink()

    second = pool.run_daemon(database=first.database, wait=False)
    first.wait_for(lambda: second.process.poll() or "event=started" in second.log)
    assert second.process.poll() == 3
    assert "Another `htcondor-reconciler run` is using" in second.log
