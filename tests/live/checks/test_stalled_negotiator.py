import time

from tests.support.jobs import job_id
from tests.support.manual import by_hand
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

GRACE = 3
SOON = f"[checks.stalled_negotiator]\ngrace = {GRACE}\n[checks.starved_job]\ngrace = 0\n"


def until_past_grace(pool, job):
    entered = pool.job(job)["EnteredCurrentStatus"]
    wait_for(lambda: time.time() > entered + GRACE + 1)


def test_a_frozen_negotiator_replaces_the_starved_jobs(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    pool.add_negotiator(under_master=True)
    (ad,) = wait_for(lambda: pool.ads("negotiator", "UpdateSequenceNumber > 4"))
    pool.freeze("negotiator")
    assert pool.check(SOON).findings == []

    job = pool.submit_job()
    until_past_grace(pool, job)
    result = wait_for(lambda: (each := pool.check(SOON)).exit_code == 2 and each)

    (finding,) = result.findings
    assert (finding["check"], finding["subject"]) == ("stalled_negotiator", ad["Name"])
    assert finding["evidence"]["jobs"] == 1

    pool.shell("set -e\n" + finding["remedy"], on="negotiator")
    pool.shell(by_hand("stalled_negotiator"), on="negotiator")
    pool.wait_until_running({job})
    assert pool.check(SOON).findings == []


def test_an_old_ad_is_no_stall_and_no_negotiator_is_one(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"NEGOTIATOR_UPDATE_AFTER_CYCLE": False})
    running = pool.run_job()
    until_past_grace(pool, pool.submit_job())
    assert pool.check(SOON).findings == []

    pool.stop("negotiator")
    wait_for(lambda: not pool.ads("negotiator"))
    pool.add_startd("ep2", 1)
    assert pool.job(running)
    (finding,) = wait_for(lambda: findings_of(pool.check(SOON), "stalled_negotiator"))
    assert (finding["severity"], finding["evidence"]["listed"]) == ("critical", False)

    pool.restart("negotiator")
    assert not subjects(pool.check(SOON), "stalled_negotiator")


def test_the_dates_that_a_user_writes_neither_page_nor_hide_a_stall(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    job, now = pool.submit_job(), int(time.time())
    pool.tool("condor_qedit", job_id(job), "EnteredCurrentStatus", now - 86_400)
    wait_for(lambda: time.time() > now + GRACE + 1)

    (finding,) = findings_of(pool.check(SOON, settle=0), "stalled_negotiator")
    assert finding["severity"] == "warning"

    pool.tool("condor_qedit", job_id(job), "Requirements", "false")
    pool.add_negotiator()
    wait_for(lambda: pool.ads("negotiator", "UpdateSequenceNumber > 4"))
    pool.freeze("negotiator")
    pool.tool("condor_qedit", job_id(job), "LastRejMatchTime", now + 86_400)
    wait_for(lambda: pool.check(SOON, settle=0).exit_code == 2)
