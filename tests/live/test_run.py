"""`run` and `history` as an administrator meets them."""

import json
import os
import shlex
import socket
import subprocess
import time
from signal import SIGHUP, SIGKILL

import psutil

from tests.support import ghosts, processes, programs
from tests.support.databases import column, query
from tests.support.ports import free_port
from tests.support.product import COMMAND, findings_of, subjects
from tests.support.receiver import Receiver
from tests.support.waiting import TIMEOUT, wait_for

OPEN_PHANTOMS = "SELECT subject FROM findings WHERE check_name = 'phantom_job' AND resolved IS NULL"


def history_for_another_user(database):
    """The reader cannot write the directory, so SQLite cannot make files there for it."""
    as_nobody = []
    if os.geteuid() == 0:
        # It may write nothing, and read anything, since Python may be installed in root's home.
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        as_nobody += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    database.parent.chmod(0o555)
    try:
        command = [COMMAND, "history", "--database", database, "--check", "phantom_job", "--json"]
        done = subprocess.run([*as_nobody, *command], capture_output=True)
    finally:
        database.parent.chmod(0o755)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["findings"]


def family_of(service):
    return psutil.Process(service.process.pid).children(recursive=True)


def is_asking(service, daemon):
    port = int(daemon.address.split("?")[0].split(":")[1])
    try:
        connections = [each for child in family_of(service) for each in child.net_connections()]
    except psutil.Error:
        return False
    return any(each.raddr and each.raddr.port == port for each in connections)


def test_a_phantom_from_opening_to_its_remedy(pool):
    database = pool.directory / "state" / "reconciler.db"
    lost, healthy = pool.run_job(on="ep1"), pool.run_job(on="ep2")
    service = pool.run_daemon(database=database)
    assert service.findings() == []
    assert service.metric("findings", check="phantom_job") == 0
    for view in ("jobs", "collector_slots", "startd_slots"):
        jobs = f"SELECT job FROM {view} WHERE job != ''"
        service.wait_for(lambda jobs=jobs: set(column(database, jobs)) == {lost, healthy})

    pool.crash_and_restart("ep1")
    # The cycle under way may have looked before the fault. The next one must find it.
    service.wait_cycles(2)
    assert service.metric("findings", check="phantom_job", confidence="confirmed") == 1
    assert column(database, OPEN_PHANTOMS) == [lost]
    lint = [programs.find("promtool"), "check", "metrics"]
    done = subprocess.run(lint, input=service.get("/metrics").data, capture_output=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")

    [opened] = findings_of(service, "phantom_job")
    [while_writing] = history_for_another_user(database)
    assert while_writing.keys() >= opened.keys()
    assert (while_writing["since"], while_writing["resolved"]) == (opened["since"], None)
    assert service.stop() == 0
    assert [each["subject"] for each in history_for_another_user(database)] == [lost]

    service.start()
    service.wait_cycles(1)
    [after_restart] = findings_of(service, "phantom_job")
    assert after_restart["since"] == opened["since"]

    assert pool.paste_repair(after_restart["remedy"]).exit_code == 0
    service.wait_for(lambda: not subjects(service, "phantom_job"))
    assert service.metric("findings", check="phantom_job") == 0
    [entry] = findings_of(pool.cli("history", "--database", database, "--json"), "phantom_job")
    assert (entry["since"], entry["outcome"]) == (opened["since"], "resolved")
    assert entry["resolved"] >= entry["since"]

    events = [dict(p.split("=", 1) for p in shlex.split(line)) for line in service.log.splitlines()]
    of_phantom = [each["event"] for each in events if each.get("check") == "phantom_job"]
    assert of_phantom == ["findings opened", "findings resolved"]


def test_what_keeps_it_from_starting_is_one_plain_message(make_pool, tmp_path):
    pool = make_pool(startds=0, negotiator=False)

    def refusal(*args, listen=None, **options):
        result = pool.cli("run", "--listen", listen or f"127.0.0.1:{free_port()}", *args, **options)
        assert (result.exit_code, result.stdout) == (3, ""), result
        assert result.stderr.startswith("Error: "), result
        assert "Traceback" not in result.stderr
        return result.stderr

    assert "connection refused" in refusal("--pool", f"127.0.0.1:{free_port()}")
    assert "--pool" in refusal(env={"_CONDOR_COLLECTOR_HOST": ""})
    assert "did you mean interval?" in refusal(config="intervall = 5")
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert "already in use" in refusal(listen=f"127.0.0.1:{port}")
    (tmp_path / "file").touch()
    assert "Cannot write the database" in refusal("--database", tmp_path / "file" / "db")

    first = pool.run_daemon()
    (tmp_path / "link").symlink_to(first.database)
    assert f"process {first.process.pid} " in refusal("--database", tmp_path / "link")
    first.wait_cycles(1)
    assert first.get("/healthz").status == 200

    pool.deny_read("cm1")
    assert "ALLOW_READ" in refusal()


def test_a_start_that_fails_keeps_the_pending_messages(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    ghosts.add(pool, "gone")
    down = ["--webhook", f"http://127.0.0.1:{free_port()}/"]
    service = pool.run_daemon(ghosts.SETTINGS, settle=0, args=down)
    pending = service.wait_for(lambda: column(service.database, "SELECT memory FROM outbox"))
    service.stop()
    with socket.create_server(("127.0.0.1", port := free_port())):
        result = pool.cli("run", "--database", service.database, "--listen", f"127.0.0.1:{port}")
    assert result.exit_code == 3
    assert column(service.database, "SELECT memory FROM outbox") == pending


def test_it_outlives_an_outage_and_a_restart_during_one(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    service = pool.run_daemon(interval=0.5, settle=0)
    assert service.metric("source_up") == 2

    pool.crash("cm1")
    pool.crash("ap1")
    service.wait_for(lambda: len(subjects(service, "unreachable_daemon")) == 2)
    assert service.metric("source_up") == 0
    last_success = service.metric("last_success_timestamp_seconds")
    service.wait_cycles(1)
    assert service.metric("last_success_timestamp_seconds") == last_success > 0
    before = {each["subject"]: each["since"] for each in service.findings()}

    assert service.stop() == 0
    service.start()
    service.wait_cycles(2)
    assert service.get("/healthz").status == 200
    assert service.metric("source_up", kind="collector") == 0
    assert service.metric("source_up", kind="schedd") == 0
    assert {each["subject"]: each["since"] for each in service.findings()} == before

    pool.restart("cm1")
    pool.restart("ap1")
    service.wait_for(lambda: service.metric("source_up") == 2 and not service.findings())


def test_a_frozen_daemon_holds_up_neither_metrics_nor_the_end(make_pool):
    pool = make_pool(startds=1, negotiator=False)
    service = pool.run_daemon("[deadlines]\nstartd = 600")
    pool.freeze("ep1")
    service.wait_for(lambda: is_asking(service, pool.daemon("ep1")))
    cycles = service.metric("cycles_total")
    for _ in range(5):
        assert service.get("/healthz").status == 200
        assert service.metric("cycles_total") == cycles
    assert is_asking(service, pool.daemon("ep1"))

    family = family_of(service)
    assert service.stop(timeout=5) == 0
    assert "event=stopped" in service.log
    wait_for(lambda: not any(map(processes.is_alive, family)), timeout=5)

    # After a kill nobody is left to end the worker, and the library would wait a minute.
    service.config_file.write_text("[deadlines]\nstartd = 3")
    service.start()
    service.wait_for(lambda: is_asking(service, pool.daemon("ep1")), every=0.05)
    family = family_of(service)
    service.stop(SIGKILL)
    wait_for(lambda: not any(map(processes.is_alive, family)), timeout=3 + 5)


def test_sighup_takes_good_settings_and_refuses_bad_ones(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    ghost = ghosts.add(pool, "gone")
    named, no_default = f'collectors = ["{pool.address()}"]\n', {"_CONDOR_COLLECTOR_HOST": ""}
    service = pool.run_daemon(named, interval=0.3, settle=0, env=no_default)
    assert service.findings() == []

    def reload(text, collectors=named):
        service.config_file.write_text(collectors + text)
        service.signal(SIGHUP)

    reload(ghosts.SETTINGS)
    ghosts.wait_for_exactly(service, ghost)

    reload("[checks.ghost_ad]\nenabeld = false")
    service.wait_for(lambda: service.metric("reload_failed") == 1)
    assert "did you mean enabled?" in service.log
    reload("", collectors="")
    service.wait_for(lambda: "No collector to ask" in service.log)
    service.wait_cycles(2)
    assert subjects(service, "ghost_ad") == {ghost}
    assert "Traceback" not in service.log

    reload("[checks.ghost_ad]\nenabled = false")
    ghosts.wait_for_exactly(service)
    assert service.metric("reload_failed") == 0
    assert query(service.database, "SELECT subject, outcome FROM findings") == [(ghost, "expired")]


def test_the_watch_clock_runs_between_cycles(make_pool):
    """Graces are measured on it, so it must not stand still while `run` waits its turn."""
    service = make_pool(startds=0, negotiator=False).run_daemon(interval=1.5)
    [before], began = column(service.database, "SELECT clock FROM last_cycle"), time.monotonic()
    service.wait_cycles(2)
    [after] = column(service.database, "SELECT clock FROM last_cycle")
    assert after - before > (time.monotonic() - began) / 2


def test_an_outage_that_ends_between_two_looks_gets_a_row_and_no_alert(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    with Receiver() as receiver:
        service = pool.run_daemon(interval=600, args=["--webhook", receiver.url])
        service.stop()
        pool.crash("cm1")
        # Standing in for the collector tells when the first look comes.
        with socket.create_server(("127.0.0.1", pool.daemon("cm1").port)) as stand_in:
            service.start(wait=False)
            stand_in.settimeout(TIMEOUT)
            with stand_in.accept()[0]:
                # Held still, it cannot look again before the collector is back.
                (process := psutil.Process(service.process.pid)).suspend()
        pool.restart("cm1")
        process.resume()
        service.wait_for(lambda: service.metric("cycles_total"))

        history = pool.cli("history", "--database", service.database, "--json")
        [outage] = findings_of(history, "unreachable_daemon")
        assert (outage["evidence"]["kind"], outage["outcome"]) == ("collector", "resolved")
        assert outage["since"] < outage["resolved"]
        assert receiver.requests == []
