from tests.support.product import findings_of
from tests.support.waiting import wait_for


def test_a_lost_update_leaves_a_stale_ad(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", slots=2, relay=True)
    job = pool.run_job()
    slot = pool.job(job)["RemoteHost"]
    pool.swallow_updates("ep1")

    # An ad that is merely old is still right.
    assert pool.check().findings == []

    pool.finish(job)
    wait_for(lambda: pool.direct("ep1")[slot]["State"] == "Unclaimed")
    result = pool.check()

    [finding] = result.findings
    assert result.exit_code == 1
    assert (finding["check"], finding["subject"]) == ("stale_ad", slot)
    assert (finding["confidence"], finding["severity"]) == ("confirmed", "warning")
    evidence = finding["evidence"]
    assert evidence["collector"] == pool.address()
    assert {"State", "Activity", "GlobalJobId", "PublicClaimId"} <= set(evidence["attributes"])
    assert evidence["ad_age_seconds"] >= 1
    assert evidence["views"]["collector"]["state"] == "Claimed/Busy"
    assert evidence["views"]["startd"]["state"] == "Unclaimed/Idle"

    pool.deliver_updates("ep1")
    assert pool.paste_repair(finding["remedy"]).outcomes == {slot: "cured"}
    wait_for(lambda: pool.slots()[slot]["State"] == "Unclaimed")
    assert pool.check().findings == []


def test_a_stale_ad_is_found_while_its_slot_runs_one_short_job_after_another(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", slots=1, relay=True)
    pool.run_job(arguments=2)
    pool.swallow_updates("ep1")
    pool.submit(200, arguments=1)
    wait_for(lambda: "#2." in pool.direct("ep1")["slot1@ep1.pool.test"].get("GlobalJobId", ""))

    [finding] = findings_of(pool.check(settle=3), "stale_ad")
    assert finding["subject"] == "slot1@ep1.pool.test"
