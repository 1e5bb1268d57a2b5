from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import found, run_stubborn_job, slot_of, wait_for_slot


def test_a_restored_queue_runs_a_job_twice_and_the_remedy_spares_the_schedds_run(pool):
    job = pool.run_twice()
    owned = slot_of(pool, job)

    result = pool.check()

    [finding] = result.findings
    assert (finding["check"], finding["subject"]) == ("duplicate_run", job)
    assert (finding["severity"], finding["confidence"]) == ("critical", "confirmed")
    assert f"the schedd owns the run on {owned}" in finding["summary"]
    assert result.exit_code == 2

    # A copy counts only if it was sent after both runs began.
    for host in ("ep1", "ep2"):
        pool.reconfigure(host)
    [guess] = findings_of(found(pool, "duplicate_run", "[scope]\ndirect = false"), "duplicate_run")
    assert (guess["severity"], guess["confidence"]) == ("warning", "probable")
    assert pool.shell(guess["remedy"]).stdout.count(job) >= 2

    assert pool.paste_repair(finding["remedy"]).outcomes == {job: "cured"}

    wait_for(lambda: len(pool.processes_of(job)) == 1)
    assert found(pool, "duplicate_run", count=0).findings == []
    assert (slot_of(pool, job), pool.job(job)["NumShadowStarts"]) == (owned, 1)


def test_a_run_that_is_being_vacated_may_overlap_the_next(make_pool):
    pool = make_pool(startds=1, settings={"SCHEDD_INTERVAL": 1, "KILLING_TIMEOUT": 3600})
    job = run_stubborn_job(pool)
    old = slot_of(pool, job)
    # Or on HTCondor 25 it would kill the job as soon as the claim is released.
    pool.freeze(pool.starter_of(job))
    pool.shadow_of(job).kill()
    wait_for_slot(pool, old, State="Preempting")
    wait_for(lambda: len(pool.processes_of(job)) == 2)
    pool.wait_until_running({job})

    assert pool.check().findings == []
    wait_for_slot(pool, old, GlobalJobId=job)
