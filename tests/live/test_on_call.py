"""`silence` and `forget`, beside a `run` that is told nothing."""

import shlex

from tests.support import ghosts
from tests.support.databases import column
from tests.support.product import findings_of, subjects
from tests.support.receiver import Receiver


def test_a_silence_ends_an_alert_survives_a_restart_and_gives_way_again(pool):
    def heard():
        return receiver.alerts(alertname="ghost_ad")

    ghost = ghosts.add(pool, "gone")
    with Receiver() as receiver:
        service = pool.run_daemon(ghosts.SETTINGS, args=["--webhook", receiver.url])
        database = "--database", service.database
        [fired] = service.wait_for(heard)

        assert pool.cli(*shlex.split(fired["annotations"]["silence"])[1:], *database).exit_code == 0
        ended = service.wait_for(lambda: heard()[1:])[0]
        assert ended["status"] == "resolved"
        assert ended["annotations"]["silenced"].endswith("looking into it")

        checked = pool.check(ghosts.SETTINGS, args=database)
        assert checked.exit_code == 0, checked
        explained = pool.cli("explain", ghost, "--json", *database, config=ghosts.SETTINGS)
        assert service.stop() == 0
        service.start()
        service.wait_cycles(2)
        for result in checked, explained, service:
            [finding] = findings_of(result, "ghost_ad")
            assert finding["ignored"] == "looking into it"
        assert [each["status"] for each in heard()].count("firing") == 1

        assert pool.cli("silence", "--end", 1, *database).exit_code == 0
        again = service.wait_for(lambda: heard()[-1]["status"] == "firing" and heard()[-1])
        assert "silenced" not in again["annotations"]
    assert "another program" not in service.log


def test_a_forgotten_daemon_is_not_missed_until_it_has_come_back(pool):
    def forgotten():
        return column(service.database, "SELECT name FROM forgotten")

    pool.add_schedd("ap2")
    names = {f"ap2@{pool.domain}", f"ep2.{pool.domain}"}
    service = pool.run_daemon()
    service.wait_cycles(2)
    for host in "ap2", "ep2":
        pool.crash(host)
    service.wait_for(lambda: subjects(service, "unreachable_daemon") == names)

    assert pool.cli("forget", "ap2", "ep2", "--database", service.database).exit_code == 0
    # The collector still lists both.
    service.wait_for(lambda: service.findings() == [])
    service.wait_cycles(2)
    document = service.get("/api/findings").json()
    assert (document["verdict"], document["findings"]) == ("clean", [])
    assert set(forgotten()) == names
    outcomes = "SELECT outcome FROM findings WHERE check_name = 'unreachable_daemon'"
    assert column(service.database, outcomes) == ["expired", "expired"]

    for host in "ap2", "ep2":
        pool.restart(host)
    service.wait_for(lambda: not forgotten())
    pool.crash("ap2")
    service.wait_for(lambda: subjects(service, "unreachable_daemon") == {f"ap2@{pool.domain}"})


def test_repair_spares_what_was_silenced_before_the_fault(pool):
    spared, cured = pool.run_jobs(1, on="ep1"), pool.run_jobs(1, on="ep2")
    service = pool.run_daemon()
    database = "--database", service.database
    assert pool.cli("silence", "ep1", "--for", "1h", "--reason", "disks", *database).exit_code == 0
    for host in "ep1", "ep2":
        pool.crash_and_restart(host)
    service.wait_for(lambda: subjects(service, "phantom_job") == spared | cured)

    repaired = pool.cli(
        "repair", "--yes", "--json", "--check", "phantom_job", "--settle", 1, *database
    )
    outcomes = {each["subject"]: each["outcome"] for each in repaired.json["actions"]}
    assert outcomes == dict.fromkeys(cured, "cured"), repaired
    service.wait_cycles(2)
    assert subjects(service, "phantom_job") >= spared
    assert "another program" not in service.log
