import pytest

from tests.support.product import findings_of, subjects
from tests.support.tools import ToolFailed
from tests.support.waiting import wait_for
from tests.support.work import found


def test_an_owner_whose_finished_jobs_stay_is_found_until_the_limit_is_raised(make_pool):
    pool = make_pool(startds=1, settings={"MAX_JOBS_PER_OWNER": "2 * 5", "SCHEDD_INTERVAL": 2})
    pool.submit(6, arguments=0, leave_in_queue=True)
    wait_for(lambda: len(pool.jobs("JobStatus == 4")) == 6)
    pool.submit(2, hold=True)
    pool.wait_until_listed("ap1", lambda ads: ads and ads[0]["TotalJobAds"] == 8)
    assert not findings_of(pool.check(), "full_queue")

    job = pool.run_job()
    pool.submit(universe="scheduler")
    with pytest.raises(ToolFailed, match="MAX_JOBS_PER_OWNER"):
        pool.submit()
    service = pool.run_daemon()
    [finding] = service.wait_for(lambda: findings_of(service, "full_queue"))

    owner = pool.job(job)["Owner"]
    assert (finding["subject"], finding["owner"], finding["severity"]) == (owner, owner, "warning")
    assert finding["summary"] == (
        f"{owner} has 10 jobs in ap1@pool.test, and MAX_JOBS_PER_OWNER is 10, so the schedd "
        "refuses their new jobs. In the queue: 6 completed, 2 held, 1 running, "
        "1 in the scheduler universe."
    )
    assert subjects(pool.cli("explain", job, "--json"), "full_queue") == {owner}

    pool.reconfigure("ap1", MAX_JOBS_PER_OWNER=20)
    service.wait_for(lambda: not findings_of(service, "full_queue"))


def test_a_schedd_is_found_before_it_is_full_and_in_a_capture(make_pool):
    limit = {"SCHEDD.MAX_JOBS_SUBMITTED": 20, "SCHEDD_INTERVAL": 2}
    pool = make_pool(startds=1, negotiator=False, settings=limit)
    pool.submit(18, hold=True)

    [finding] = findings_of(found(pool, "full_queue"), "full_queue")

    assert finding["subject"] == "ap1@pool.test"
    assert "will soon refuse new jobs. In the queue: 18 held." in finding["summary"]
    assert list(finding["evidence"]["owners"].values()) == [18]

    capture = pool.new_path("capture")
    assert pool.cli("capture", capture, "--settle", 0).exit_code == 0
    assert subjects(pool.cli("check", capture, "--json"), "full_queue") == {"ap1@pool.test"}

    pool.tool("condor_rm", "-all")
    found(pool, "full_queue", count=0)
