from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

SLOT = "slot1@ep1.pool.test"
EAGER = "checks.phantom_job.grace = 0"


def let_report(pool, host):
    """Has one of the two overwrite the ad that they share."""
    pool.reconfigure(host)
    pool.wait_until_ready(host)


def test_a_job_on_the_overwritten_startd_reveals_it_and_is_no_phantom(make_pool):
    pool = make_pool(startds=1, slots=1)
    twin = pool.add_startd("twin", slots=1, same_name_as="ep1", START=False)
    wait_for(lambda: pool.ads("startd", "time() - DaemonStartTime > 3"))
    let_report(pool, "ep1")
    job = pool.submit_job()
    wait_for(lambda: pool.ads("startd", 'Activity == "Busy"'))
    let_report(pool, "twin")

    result = pool.check(EAGER)

    [finding] = result.findings
    assert result.exit_code == 1
    assert (finding["check"], finding["subject"]) == ("duplicate_name", SLOT)
    assert len(finding["evidence"]["addresses"]) == 2
    assert pool.check(f"{EAGER}\nscope.direct = false").findings == []

    told = pool.shell(finding["remedy"]).stdout
    assert str(twin.directory) in told
    assert str(pool.daemon("ep1").directory) in told

    # Two startds on one host, each with a name of its own, are in good order.
    pool.restart("twin", STARTD_NAME="second")
    let_report(pool, "ep1")
    result = pool.check(EAGER)
    assert (result.findings, result.seen["startds"]) == ([], 2)
    assert pool.job(job)["NumShadowStarts"] == 1


def test_run_keeps_the_finding_open_while_the_collector_shows_only_one_of_them(make_pool):
    pool = make_pool(startds=1, slots=1)
    run = pool.run_daemon()
    pool.add_startd("twin", slots=1, same_name_as="ep1")
    [opened] = run.wait_for(run.findings)
    assert (opened["check"], opened["subject"]) == ("duplicate_name", SLOT)

    run.wait_cycles(3)
    assert [(f["check"], f["since"]) for f in run.findings()] == [
        ("duplicate_name", opened["since"])
    ]

    pool.stop("twin")
    let_report(pool, "ep1")
    wait_for(lambda: not subjects(run, "duplicate_name"))


def test_a_twin_that_times_out_resolves_nothing(make_pool):
    pool = make_pool(startds=1, slots=1)
    run = pool.run_daemon("deadlines.startd = 1")
    pool.add_startd("twin", slots=1, same_name_as="ep1")
    [opened] = run.wait_for(lambda: findings_of(run, "duplicate_name"))

    pool.freeze("twin")
    let_report(pool, "ep1")
    run.wait_cycles(3)
    assert [f["since"] for f in findings_of(run, "duplicate_name")] == [opened["since"]]

    pool.crash("twin")
    run.wait_for(lambda: not subjects(run, "duplicate_name"))
