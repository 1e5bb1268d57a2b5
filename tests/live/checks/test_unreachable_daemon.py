from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

CHECK = "unreachable_daemon"


def reasons(findings):
    return {f["subject"]: (f["severity"], f["evidence"]["reason"]) for f in findings}


def test_schedds_that_are_dead_frozen_or_deny_us(make_pool):
    pool = make_pool(startds=1, slots=1, schedds=4)
    pool.run_job()
    pool.crash("ap1", children=False)
    pool.freeze("ap2")
    pool.deny_read("ap3")
    quickly = "deadlines.schedd = 4\n"

    result = pool.check(quickly + "checks.unreachable_daemon.grace = 0")

    assert result.exit_code == 2
    assert reasons(result.findings) == {
        "ap1@pool.test": ("critical", "connection refused"),
        "ap2@pool.test": ("critical", "timed out"),
        "ap3@pool.test": ("warning", "denied"),
    }

    pool.thaw("ap2")
    pool.reconfigure("ap3", DENY_READ="")
    within_the_grace = pool.check()
    [finding] = within_the_grace.findings
    assert (within_the_grace.exit_code, finding["severity"]) == (1, "warning")
    assert "whether the daemon is running" in finding["summary"]
    assert pool.shell(finding["remedy"], check=False).returncode

    pool.restart("ap1", same_address=True)
    pool.shell(finding["remedy"])
    assert findings_of(pool.check(), CHECK) == []


def test_under_run_only_a_startd_that_went_dark_is_unreachable(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("dark", slots=1)
    pool.add_startd("retired", slots=2, partitionable=True)
    pool.add_startd("private", slots=1, deny_read=True)
    pool.run_job(on="retired")
    run = pool.run_daemon(settle=3)
    assert run.findings() == []
    assert [(s["name"], s["reason"]) for s in run.sources() if s["state"] == "failed"] in (
        [("private.pool.test", "denied")],
        [],  # By its third cycle, one that never answered is asked only hourly.
    )

    pool.stop("retired")
    pool.crash("dark")
    [opened] = run.wait_for(lambda: findings_of(run, CHECK))
    assert reasons([opened]) == {"dark.pool.test": ("warning", "connection refused")}

    pool.invalidate("slot1@dark.pool.test")
    run.wait_cycles(3)
    assert [(f["subject"], f["since"]) for f in findings_of(run, CHECK)] == [
        ("dark.pool.test", opened["since"])
    ]

    pool.restart("dark")
    run.wait_for(lambda: not subjects(run, CHECK))
    history = pool.cli("history", "--json", "--database", run.database).findings
    assert {(f["check"], f["subject"]) for f in history} == {(CHECK, "dark.pool.test")}


def test_a_pool_whose_only_startd_hangs_is_not_clean(make_pool):
    pool = make_pool(startds=1, slots=1)
    pool.run_job()
    pool.freeze_machine("ep1")
    quickly = "deadlines.startd = 3\n"

    result = pool.cli("check", "--settle", 0, config=quickly, env={"COLUMNS": "500"})

    assert result.exit_code == 1
    assert "The startd ep1.pool.test has not answered" in result.stdout
    assert "although it takes connections" in result.stdout
    assert "direct = false" in result.stdout

    pool.crash("ep1")
    dead = pool.check()
    assert (dead.exit_code, dead.json["verdict"]) == (3, "unknown")


def test_a_schedd_that_shuts_down_is_missed_only_if_it_had_jobs_or_is_expected(make_pool):
    pool = make_pool(startds=1, slots=1, schedds=4)
    pool.submit_job(schedd="ap3", hold=True)
    pool.reconfigure("ap3")
    wait_for(lambda: pool.ads("schedd", "TotalJobAds > 0"))
    run = pool.run_daemon(
        'scope.expected_schedds = ["ap4@pool.test"]\nchecks.unreachable_daemon.grace = 0', settle=3
    )

    for host in ("ap2", "ap3", "ap4"):
        pool.stop(host)
    wait_for(lambda: len(pool.ads("schedd")) == 1)
    run.wait_cycles(3)

    assert {f["subject"]: f["severity"] for f in run.findings()} == {
        "ap3@pool.test": "critical",
        "ap4@pool.test": "critical",
    }
    history = pool.cli("history", "--json", "--database", run.database)
    assert "ap2@pool.test" not in subjects(history, CHECK)


def test_an_expected_schedd_that_reports_only_to_another_pool(make_pool):
    pool = make_pool(startds=0)
    pool.add_collector("other")
    pool.add_schedd("ap2", collectors=["other"])

    [finding] = pool.check('scope.expected_schedds = ["ap2@pool.test"]').findings

    assert "no collector lists it" in finding["summary"]
    assert "reports only to another pool" in finding["summary"]
