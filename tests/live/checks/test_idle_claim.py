from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import found, graces

IMPATIENT = graces(idle_claim=1)


def test_a_claim_kept_past_the_grace_is_found_and_the_remedy_frees_it(make_pool):
    pool = make_pool(startds=1, settings={"SCHEDD_INTERVAL": 1})
    bystander = pool.run_job()
    # As DAGMan does. It is Running with no slot, yet waits for none.
    pool.submit_job(universe="scheduler")
    slot = pool.leave_idle_claim(on="ep1")
    wait_for(lambda: pool.ads("schedd", "TotalIdleJobs == 0"))

    assert pool.check().findings == []

    [finding] = found(pool, "idle_claim", IMPATIENT).findings
    assert (finding["subject"], finding["schedd"]) == (slot, "ap1@pool.test")
    assert "claimed by ap1@pool.test, which has no job for it" in finding["summary"]
    assert finding["confidence"] == "confirmed"

    pool.submit_job(requirements="TARGET.Cpus > 64")
    wait_for(lambda: pool.ads("schedd", "TotalIdleJobs == 1"))
    [guess] = findings_of(pool.check(IMPATIENT + "[scope]\ndirect = false"), "idle_claim")
    assert "has 1 idle job and starts none on it" in guess["summary"]
    assert guess["confidence"] == "probable"
    assert f"{slot} Claimed Idle" in pool.shell(guess["remedy"]).stdout

    assert pool.repair(config=IMPATIENT).outcomes == {}
    assert pool.paste_repair(finding["remedy"], IMPATIENT).outcomes == {slot: "cured"}

    found(pool, "idle_claim", IMPATIENT, count=0)
    assert pool.processes_of(bystander)
