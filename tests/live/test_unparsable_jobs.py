from tests.support import programs
from tests.support.jobs import deeply_nested, job_id
from tests.support.product import subjects


def test_a_job_that_fails_the_whole_reply_costs_that_job_alone(pool):
    value = deeply_nested()
    unreadable = 3 if programs.htcondor_version() < (25,) else 0
    lost = pool.run_jobs(2, on="ep1")
    neighbour, deep = sorted(pool.run_jobs(2, on="ep2"))
    cluster = pool.run_jobs(2, on="ep2")
    pool.tool("condor_qedit", job_id(deep), "RemotePool", value)
    pool.tool("condor_qedit", job_id(min(cluster)).split(".")[0], "Managed", value)
    pool.crash_and_restart("ep1", START=False)

    result = pool.check()

    assert subjects(result, "phantom_job") == lost
    assert len(result.findings) == len(lost)
    assert result.seen["running_jobs"] == 6
    assert result.json["coverage"]["skipped_ads"] == unreadable
    assert "ep2" in pool.cli("explain", neighbour).stdout

    # A phantom that can no longer be read is unknown, and has not been cured.
    run = pool.run_daemon(interval=0.5, settle=0)
    pool.tool("condor_qedit", job_id(min(lost)), "RemotePool", value)
    run.wait_cycles(2)
    assert subjects(run, "phantom_job") == lost
