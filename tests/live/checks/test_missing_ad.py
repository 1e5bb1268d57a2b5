from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for


def collector_state(sources):
    return next(source["state"] for source in sources if source["kind"] == "collector")


def test_lost_ads_are_found_through_other_slots_jobs_and_the_settings(make_pool):
    pool = make_pool(slots=2, schedds=2)
    job = pool.run_job(on="ep2")
    wait_for(lambda: pool.ads("schedd", "TotalRunningJobs > 0"))
    expected = f"""
        [[scope.expected_schedds]]
        name = "ap2@pool.test"
        address = "{pool.daemon("ap2").address}"
    """
    for slot in ("slot1@ep1.pool.test", "slot1@ep2.pool.test", "slot2@ep2.pool.test"):
        pool.invalidate(slot)
    pool.invalidate("ap2@pool.test", kind="schedd")

    result = pool.check(expected)

    assert result.exit_code == 1
    assert {f["check"] for f in result.findings} == {"missing_ad"}
    assert {f["subject"]: f["evidence"].get("missing") for f in result.findings} == {
        "ep1.pool.test": 1,
        "ep2.pool.test": 2,
        "ap2@pool.test": None,
    }

    cured = {finding["subject"]: "cured" for finding in result.findings}
    assert pool.repair(config=expected).outcomes == cured
    pool.wait_until_ready("ep1", "ep2", "ap2")
    assert pool.check(expected).findings == []
    assert pool.job(job)["NumShadowStarts"] == 1


def test_hidden_slots_and_directly_attached_machines_are_not_missing(make_pool):
    pool = make_pool(startds=0)
    second_type = {"NUM_SLOTS_TYPE_2": 1, "SLOT_TYPE_2": "cpus=1", "SLOT_TYPE_2_HIDDEN": True}
    pool.add_startd("ep1", slots=1, NUM_CPUS=2, SLOT_TYPE_2_PARTITIONABLE=False, **second_type)
    assert (len(pool.direct("ep1")), len(pool.slots())) == (2, 1)

    pool.add_collector("elsewhere")
    attached = {
        "STARTD_DIRECT_ATTACH_SCHEDD_NAME": "ap1@pool.test",
        "STARTD_DIRECT_ATTACH_SCHEDD_POOL": pool.address(),
        "STARTD_DIRECT_ATTACH_INTERVAL": 1,
    }
    job = pool.submit_job(requirements='TARGET.Machine == "attached.pool.test"')
    pool.add_startd("attached", slots=1, collectors=["elsewhere"], **attached)
    pool.wait_until_running({job})

    result = pool.check()
    assert (result.exit_code, result.findings) == (0, [])
    assert result.json["coverage"]["answered"] == 2


def test_run_remembers_daemons_while_a_restarted_collector_refills(make_pool):
    pool = make_pool(slots=1)
    pool.run_job(on="ep1")
    run = pool.run_daemon()

    pool.crash_and_restart("cm1")
    run.wait_for(lambda: collector_state(run.sources()) == "refilling")
    run.wait_cycles(3)
    document = run.get("/api/findings").json()
    assert collector_state(document["sources"]) == "refilling"
    assert document["findings"] == []
    assert (document["seen"]["running_jobs"], document["coverage"]["answered"]) == (1, 2)

    # Once the grace is over, whatever has not come back is missing, even an idle machine.
    pool.invalidate("slot1@ep2.pool.test")
    run.stop()
    run.config_file.write_text("checks.missing_ad.grace = 0")
    run.start()
    run.wait_cycles()
    run.wait_for(lambda: "ep2.pool.test" in subjects(run, "missing_ad"))
    assert collector_state(run.sources()) == "ok"

    # Only the service remembers the idle machines that no collector lists.
    repaired = pool.repair("--database", run.database, config=run.config_file.read_text())
    assert repaired.outcomes["ep2.pool.test"] == "cured"
    run.wait_for(lambda: not findings_of(run, "missing_ad"))
