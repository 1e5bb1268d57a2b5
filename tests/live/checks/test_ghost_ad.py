from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

NO_GRACE = "checks.ghost_ad.grace = 0"


def test_a_restarted_startd_leaves_its_dynamic_slots_behind(make_pool):
    pool = make_pool(startds=1, partitionable=True)
    ends, *lost = sorted(pool.run_jobs(3))
    ghosts = {pool.job(job)["RemoteHost"] for job in lost}

    # A dynamic slot that ends in good order withdraws its ad.
    pool.finish(ends)
    wait_for(lambda: len(pool.direct("ep1")) == 3)
    assert pool.check(settle=3).findings == []

    pool.crash_and_restart("ep1")
    findings = findings_of(pool.check(), "ghost_ad")

    assert {finding["subject"] for finding in findings} == ghosts
    for finding in findings:
        assert (finding["confidence"], finding["severity"]) == ("confirmed", "warning")
        assert "the startd restarted" in finding["summary"]

    for finding in findings:
        others = pool.slots().keys() - {finding["subject"]}
        assert pool.repair(finding["id"]).outcomes == {finding["subject"]: "cured"}
        assert pool.slots().keys() == others
    assert subjects(pool.check(), "ghost_ad") == set()


def test_a_lost_invalidation_leaves_a_ghost(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", partitionable=True, relay=True)
    job = pool.run_job()
    slot = pool.job(job)["RemoteHost"]
    pool.swallow_updates("ep1")
    pool.finish(job)
    wait_for(lambda: slot not in pool.direct("ep1"))

    # On a loaded machine other ads may have followed this one, and then it is given a minute.
    [finding] = wait_for(lambda: findings_of(pool.check(), "ghost_ad"))
    assert (finding["subject"], finding["confidence"]) == (slot, "confirmed")


def test_the_ads_of_a_dead_startd_are_probable_ghosts_past_the_grace(make_pool):
    pool = make_pool(slots=1)
    pool.crash("ep1")

    assert pool.check().findings == []

    [finding] = pool.check(NO_GRACE).findings
    assert (finding["check"], finding["subject"]) == ("ghost_ad", "slot1@ep1.pool.test")
    assert (finding["confidence"], finding["severity"]) == ("probable", "warning")
    assert "repair" not in finding["remedy"]
    assert pool.shell(finding["remedy"], check=False).returncode

    pool.restart("ep1", same_address=True)
    assert "slot1@ep1.pool.test Unclaimed" in pool.shell(finding["remedy"]).stdout
    assert pool.check(NO_GRACE).findings == []


def test_offline_and_absent_ads_are_old_by_design(make_pool):
    pool = make_pool(startds=0)
    keeps_absent_ads = {
        "COLLECTOR_PERSISTENT_AD_LOG": pool.new_path("ads.log"),
        "ABSENT_REQUIREMENTS": 'Machine == "absent.pool.test"',
        "EXPIRE_INVALIDATED_ADS": True,
    }
    pool.restart("cm1", **keeps_absent_ads)
    pool.restart("ap1")
    pool.add_startd("absent", slots=1)
    pool.add_startd("asleep", slots=1)
    last_words = pool.tool("condor_status", "-long", "slot1@asleep.pool.test").stdout.strip()
    pool.crash("asleep")
    pool.advertise("UPDATE_STARTD_AD", last_words + "\nOffline = true\n")
    pool.stop("absent")
    wait_for(
        lambda: pool.ads("startd", "Absent") and pool.ads("startd", "Offline && Absent =!= true")
    )

    result = pool.check(f"{NO_GRACE}\nchecks.missing_ad.grace = 0")
    assert (result.exit_code, result.findings) == (0, [])
    assert {source["state"] for source in result.sources} == {"ok"}
