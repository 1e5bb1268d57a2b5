from tests.support.jobs import job_id
from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import found


def test_broken_machines_are_blamed_and_a_job_that_merely_reruns_is_not(make_pool):
    pool = make_pool(startds=1, settings={"NEGOTIATOR_INTERVAL": 1, "SCHEDD_INTERVAL": 1})
    pool.add_startd("readonly", slots=1)
    (pool.daemon("readonly").directory / "execute").chmod(0o555)
    # Its starter says that the job executes, and then dies.
    pool.add_startd("wrapperless", slots=1, USER_JOB_WRAPPER="/nonexistent/wrapper")
    looping = {
        pool.submit_job(on=host, should_transfer_files="YES"): f"{host}.pool.test"
        for host in ("readonly", "wrapperless")
    }
    pool.submit_job(on="ep1", arguments=0, on_exit_remove=False)
    wait_for(lambda: len(pool.jobs("NumShadowStarts >= 10")) == 3)

    findings = findings_of(found(pool, "restart_loop", count=2), "restart_loop")

    assert {finding["subject"]: finding["machine"] for finding in findings} == looping
    for finding in findings:
        assert finding["daemon"] == finding["machine"]
        assert "has never executed" in finding["summary"]
        pool.shell(finding["remedy"], on="ap1")
    assert not findings_of(pool.check(), "restart_loop")

    mended = next(iter(looping))
    (pool.daemon("readonly").directory / "execute").chmod(0o755)
    pool.tool("condor_release", job_id(mended))
    pool.wait_until_running({mended})
    assert not findings_of(pool.check(), "restart_loop")


def test_a_job_whose_program_is_missing_is_one_steady_finding_that_blames_no_machine(make_pool):
    quickly = {"NEGOTIATOR_INTERVAL": 1, "SCHEDD_INTERVAL": 1, "PERIODIC_EXPR_INTERVAL": 1}
    pool = make_pool(startds=3, slots=1, settings=quickly | {"PERIODIC_EXPR_TIMESLICE": 0.9})
    # Each turn of the loop takes 11 s on HTCondor 25, so it begins with most of them done.
    done = {"NumShadowStarts": 7, "NumHolds": 7}
    job = pool.submit_job(executable="/nonexistent/program", periodic_release=True, attributes=done)
    wait_for(lambda: pool.job(job).get("NumShadowStarts", 0) >= 10, timeout=180)
    service = pool.run_daemon()
    [opened] = service.wait_for(service.findings)

    for _ in range(8):
        service.wait_cycles()
        [finding] = service.findings()
        assert (finding["subject"], finding["since"]) == (job, opened["since"])
        assert (finding["machine"], finding["daemon"]) == (None, "ap1@pool.test")
        assert "/nonexistent/program" in finding["summary"]

    pool.shell(finding["remedy"], on="ap1")
    wait_for(lambda: pool.jobs("JobStatus == 5 && time() - EnteredCurrentStatus > 3"))
