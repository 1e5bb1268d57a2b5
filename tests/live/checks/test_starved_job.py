import time

from tests.support import programs
from tests.support.condor_config import CARELESS_AUTOCLUSTERS
from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

AT_ONCE = "[checks.starved_job]\ngrace = 0\n"


def test_a_job_hidden_in_an_autocluster_needs_no_grace(make_pool):
    pool = make_pool(startds=1, slots=2, settings=CARELESS_AUTOCLUSTERS)
    hidden, later = pool.hide_in_autocluster(due_in=500, window=600)
    pool.wait_for_negotiation()

    (finding,) = pool.check().findings

    assert (finding["check"], finding["subject"]) == ("starved_job", hidden)
    assert finding["confidence"] == "confirmed"
    assert finding["evidence"]["hidden_behind"] == later
    assert finding["evidence"]["differs_in"] == ["DeferralTime"]
    assert f"rejected job {job_id(later)}" in finding["summary"]
    assert "hidden behind" in pool.cli("explain", hidden, "--json").json["verdict"]

    pool.shell("set -e\n" + finding["remedy"], on="ap1")
    pool.wait_until_listed("ep1", lambda ads: any(ad["State"] == "Claimed" for ad in ads))
    assert not subjects(pool.check(), "starved_job")


def test_a_job_can_hide_without_being_deferred(make_pool):
    pool = make_pool(startds=1, slots=1, settings=CARELESS_AUTOCLUSTERS)
    pool.submit_job(requirements="TARGET.HasTape")
    hidden = pool.submit_job()
    pool.wait_for_negotiation()

    (finding,) = pool.check().findings

    assert (finding["subject"], finding["evidence"]["differs_in"]) == (hidden, ["Requirements"])


def test_a_job_that_the_negotiator_passes_over_for_no_visible_reason(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"NEGOTIATOR_SLOT_CONSTRAINT": False})
    pool.add_schedd("capped", MAX_JOBS_RUNNING=0)
    pool.add_schedd("curbed", CURB_MATCHMAKING=True)
    starved = pool.submit(3)
    pool.submit(concurrency_limits="licence")
    pool.submit(accounting_group="physics")
    pool.submit(deferral_time=int(time.time()) + 86_400)
    pool.submit(schedd="capped")
    pool.submit(schedd="curbed")

    assert pool.check().findings == []
    (finding,) = findings_of(pool.check(AT_ONCE), "starved_job")

    assert (finding["subject"], finding["confidence"]) == (min(starved), "probable")
    assert finding["evidence"]["jobs"] == 3
    assert finding["evidence"]["slot"] == "slot1@ep1.pool.test"
    assert "`NEGOTIATOR_SLOT_CONSTRAINT = False` leaves out slot1@ep1" in finding["summary"]
    pool.shell("set -e\n" + finding["remedy"], on="ap1")

    pool.crash("ep1")
    assert not subjects(pool.check(AT_ONCE), "starved_job")


def test_a_job_behind_more_hopeless_ones_than_its_schedd_offers_is_told_why(make_pool):
    # By default it takes 10,000 of them, or from 25.11 just 20.
    pool = make_pool(startds=1, slots=1, negotiator=False, settings={"MAX_JOBS_RUNNING": 100})
    pool.submit(150, request_memory="64 GB")
    starved = pool.submit_job()
    pool.add_negotiator()
    wait_for(lambda: pool.jobs("LastRejMatchTime > 0"))
    pool.wait_for_negotiation()

    (finding,) = findings_of(pool.check(AT_ONCE, settle=0), "starved_job")

    offers = "100 at a time (MAX_JOBS_RUNNING)"
    if programs.htcondor_version() >= (25, 11):
        offers = "20 at a time (MAX_CONCURRENT_UPLOADS_PER_USER)"
    cause = (
        "150 jobs of the same owner that no slot can run are ahead of it, and its schedd offers "
        f"the negotiator only {offers}"
    )
    assert cause in finding["summary"]
    assert "It has no rejection from the negotiator" in finding["summary"]
    assert (finding["subject"], finding["evidence"]["likely_causes"]) == (starved, [cause])
    assert cause in pool.cli("explain", starved, "--json").json["verdict"]

    pool.tool("condor_hold", "1")
    pool.wait_until_running({starved})


def test_a_submitter_for_whom_the_negotiator_has_no_time_is_told_so(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"NEGOTIATOR_MAX_TIME_PER_SUBMITTER": -1})
    pool.submit_job()
    wait_for(lambda: pool.ads("negotiator", 'LastNegotiationCycleSubmittersOutOfTime0 != ""'))

    (finding,) = findings_of(pool.check(AT_ONCE, settle=0), "starved_job")

    assert "Likely cause: in its last cycle the negotiator ran out of time" in finding["summary"]
