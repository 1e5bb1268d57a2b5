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
