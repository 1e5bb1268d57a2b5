"""Faults of our own: the disk, a worker, a check and the clock."""

import contextlib
import shlex
import sqlite3
import time
from pathlib import Path
from signal import SIGHUP

import psutil
import pytest

from tests.support import altered, ghosts, programs
from tests.support.databases import query, recovered_copy
from tests.support.product import COMMAND, findings_of, subjects
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

QUICKLY = {"interval": 0.3, "settle": 0}


def on_a_small_disk(disk):
    """A command that sees a file system of 4 MB there, in a mount namespace of its own."""
    disk.mkdir()
    script = f'mount -t tmpfs -o size=4m none {shlex.quote(str(disk))} && exec "$0" "$@"'
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(COMMAND)]
    command = disk.with_name("on-a-small-disk")
    command.write_text(f'#!/bin/sh\nexec {shlex.join(unshare)} "$@"\n')
    command.chmod(0o755)
    return command


@contextlib.contextmanager
def disk_full(database):
    with contextlib.suppress(OSError), database.with_name("filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))
    yield
    database.with_name("filler").unlink()


@contextlib.contextmanager
def locked(database):
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def read_only(database):
    database.chmod(0o444)
    yield
    database.chmod(0o644)


@pytest.mark.parametrize(
    ("fault", "cause"), [(disk_full, "is full"), (locked, "is locked"), (read_only, "is read-only")]
)
def test_a_failing_database_stops_nothing_and_is_caught_up(make_pool, tmp_path, fault, cause):
    pool = make_pool(startds=0, negotiator=False)
    database = tmp_path / "disk" / "reconciler.db"
    command = on_a_small_disk(database.parent) if fault is disk_full else COMMAND
    before = ghosts.add(pool, "before")
    with Receiver() as receiver:
        hook = ["--webhook", receiver.url]
        service = pool.run_daemon(
            ghosts.SETTINGS, args=hook, database=database, command=command, **QUICKLY
        )
        ghosts.wait_for_exactly(service, before)
        if fault is disk_full:
            database = Path(f"/proc/{service.process.pid}/root{database}")

        with fault(database):
            # Enough to make the file grow, since a full disk stops nothing else.
            lasting = [ghosts.add(pool, f"lasting{number}") for number in range(8)]
            service.wait_for(lambda: service.metric("store_failed") == 1)
            health = service.get("/healthz")
            assert health.status == 503
            assert b"database" in health.data
            during = ghosts.add(pool, "during")
            ghosts.wait_for_exactly(service, before, during, *lasting)
            served = {each["subject"]: each["since"] for each in service.findings()}
            receiver.wait_for_alerts("firing", daemon="during.pool.test")
            ghosts.remove(pool, before)
            ghosts.remove(pool, during)
            ghosts.wait_for_exactly(service, *lasting)
            assert service.metric("findings", check="ghost_ad") == 8
            assert service.metric("store_failed") == 1
            assert cause in service.log

        service.wait_for(lambda: service.get("/healthz").status == 200)
        assert service.metric("store_failed") == 0
    psutil.Process(service.process.pid).suspend()
    copy = recovered_copy(database, tmp_path / "scratch")
    assert query(copy, "PRAGMA integrity_check") == [("ok",)]
    assert set(query(copy, "SELECT subject, since, outcome FROM findings")) == {
        (before, served[before], "resolved"),
        (during, served[during], "resolved"),
        *((each, served[each], None) for each in lasting),
    }


def test_a_worker_that_crashes_or_hangs_costs_only_its_source(make_pool):
    pool = make_pool(startds=1)
    lost = pool.run_job(on="ep1")
    pool.crash_and_restart("ep1")
    service = pool.run_daemon(ghosts.SETTINGS + "[deadlines]\nschedd = 3", **QUICKLY)
    service.wait_for(lambda: subjects(service, "phantom_job") == {lost})
    [phantom] = findings_of(service, "phantom_job")
    port = int(pool.daemon("ap1").address.split("?")[0].split(":")[1])

    def schedd_fails_with(reason, harm):
        for child in psutil.Process(service.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if any(each.raddr and each.raddr.port == port for each in child.net_connections()):
                    harm(child)
        return [s for s in service.sources() if s["kind"] == "schedd" and s.get("reason") == reason]

    # A frozen schedd keeps the worker still for long enough to be hit.
    pool.freeze("ap1")
    crashed = "the worker that read it crashed"
    service.wait_for(lambda: schedd_fails_with(crashed, psutil.Process.kill), every=0.02)
    ghost = ghosts.add(pool, "meanwhile")
    service.wait_for(lambda: schedd_fails_with("timed out", psutil.Process.suspend), every=0.02)
    assert service.metric("source_up", kind="schedd") == 0
    assert service.metric("source_up", kind="collector") == 1
    service.wait_for(lambda: ghost in subjects(service, "ghost_ad"))

    pool.thaw("ap1")
    service.wait_for(lambda: service.metric("source_up", kind="schedd") == 1)
    phantoms = "SELECT subject, since, resolved FROM findings WHERE check_name = 'phantom_job'"
    assert query(service.database, phantoms) == [(lost, phantom["since"], None)]
    family = psutil.Process(service.process.pid).children(recursive=True)
    for child in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            assert child.status() != psutil.STATUS_STOPPED


def test_a_check_that_raises_or_hangs(make_pool, tmp_path, request):
    request.addfinalizer((receiver := Receiver()).stop)
    pool, switch = make_pool(startds=0, negotiator=False), tmp_path / "switch"
    old = ghosts.add(pool, "old")
    command = altered.with_faulty_check(tmp_path, "ghost_ad", switch)
    hook = ["--webhook", receiver.url]
    service = pool.run_daemon(ghosts.SETTINGS, args=hook, command=command, **QUICKLY)
    ghosts.wait_for_exactly(service, old)

    switch.write_text("raise")
    service.wait_for(lambda: service.metric("check_failed", check="ghost_ad") == 1)
    ghosts.remove(pool, old)
    new = ghosts.add(pool, "new")
    pool.crash("ap1")
    service.wait_for(lambda: subjects(service, "unreachable_daemon"))
    assert subjects(service, "ghost_ad") == {old}
    assert "ZeroDivisionError" in service.get("/api/findings").json()["failed_checks"]["ghost_ad"]
    assert service.get("/healthz").status == 200
    receiver.wait_for_alerts("firing", alertname="ReconcilerCheckFails")
    assert service.log.count("Traceback") == 1

    switch.unlink()
    ghosts.wait_for_exactly(service, new)

    # With such deadlines, the slowest legal cycle is a fraction of a second.
    switch.write_text("hang")
    kinds = ("startd", "collector", "schedd", "direct_queries")
    service.config_file.write_text("[deadlines]\n" + "".join(f"{kind} = 0.01\n" for kind in kinds))
    service.signal(SIGHUP)
    service.wait_for(lambda: service.metric("stalled") == 1)
    assert service.get("/healthz").status == 503
    receiver.wait_for_alerts("firing", alertname="ReconcilerStalled", severity="critical")
    assert service.stop(timeout=10) == 0


def test_our_clock_steps_and_the_host_sleeps(make_pool, tmp_path):
    pool, clock = make_pool(startds=1), tmp_path / "clock"
    pool.run_job(on="ep1")

    def set_clock(offset):
        (tmp_path / "next").write_text(f"{offset:+}\n")
        (tmp_path / "next").replace(clock)

    def keeps_pace():
        first, began = service.metric("cycles_total"), time.monotonic()
        service.wait_cycles(3)
        # No burst of cycles makes up for the hour.
        assert service.metric("cycles_total") - first <= (time.monotonic() - began) / 0.5 + 3

    def our_hours_ahead():
        return round((service.metric("last_success_timestamp_seconds") - time.time()) / 3600)

    set_clock(0)
    faked = {"LD_PRELOAD": str(programs.libfaketime()), "FAKETIME_TIMESTAMP_FILE": str(clock)}
    faked |= dict.fromkeys(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC"], "1")
    faked |= dict.fromkeys(["FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"], "1")
    with Receiver() as receiver:
        service = pool.run_daemon(interval=0.5, args=["--webhook", receiver.url], env=faked)
        for hours in (-1, 0, 1):
            set_clock(hours * 3600)
            keeps_pace()
            assert our_hours_ahead() == hours

        # A sleeping host runs nothing, and wakes to a later wall clock.
        process = psutil.Process(service.process.pid)
        wait_for(lambda: len(process.children(recursive=True)) > 1, "a query", every=0.001)
        process.suspend()
        asleep = [process, *process.children(recursive=True)]
        for step in (psutil.Process.suspend, lambda _: set_clock(9 * 3600), psutil.Process.resume):
            for each in asleep:
                with contextlib.suppress(psutil.NoSuchProcess):
                    step(each)
        keeps_pace()
        assert our_hours_ahead() == 9

        assert service.get("/healthz").status == 200
        assert query(service.database, "SELECT summary FROM findings") == []
        assert receiver.requests == []
