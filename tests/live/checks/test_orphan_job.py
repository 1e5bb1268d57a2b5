from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import found, graces, run_stubborn_job, slot_of


def test_a_lost_queue_leaves_orphans_and_repair_ends_the_one_that_is_named(make_pool):
    pool = make_pool(startds=1, partitionable=True)
    orphans = {slot_of(pool, job) for job in pool.run_jobs(2)}
    pool.wipe_queue()
    namesake = pool.run_job()

    result = pool.check()

    assert subjects(result, "orphan_job") == orphans
    assert (len(result.findings), result.exit_code) == (2, 1)
    first, second = result.findings
    assert (first["confidence"], first["schedd"]) == ("confirmed", "ap1@pool.test")
    assert "does not have it" in first["summary"]
    assert first["evidence"]["owner"] == pool.job(namesake)["Owner"]

    assert pool.repair(first["id"]).outcomes == {first["subject"]: "cured"}

    assert subjects(found(pool, "orphan_job", count=1), "orphan_job") == {second["subject"]}
    assert pool.processes_of(namesake)

    pool.crash("ap1")
    assert not findings_of(pool.check(), "orphan_job")


def test_a_held_or_removed_job_gets_the_grace_to_leave(make_pool):
    pool = make_pool(startds=1)
    held, removed = run_stubborn_job(pool), run_stubborn_job(pool)
    slots = {slot_of(pool, held): "Held", slot_of(pool, removed): "Removed"}
    pool.tool("condor_hold", job_id(held))
    pool.tool("condor_rm", job_id(removed))

    assert pool.check().findings == []

    result = found(pool, "orphan_job", graces(orphan_job=1), count=2)
    for finding in findings_of(result, "orphan_job"):
        assert f"has it {slots[finding['subject']]}" in finding["summary"]
    repaired = pool.paste_repair(finding["remedy"], graces(orphan_job=1))
    assert repaired.outcomes == dict.fromkeys(slots, "cured")
    found(pool, "orphan_job", graces(orphan_job=1), count=0)


def test_a_watch_outlasts_the_cycles_that_its_schedd_misses(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"UPDATE_INTERVAL": 1})
    slot = slot_of(pool, pool.run_job())
    pool.wipe_queue()
    service = pool.run_daemon("scope.direct = false\n" + graces(orphan_job=12), settle=0)

    def opens_between_misses():
        pool.deny_read("ap1")
        service.wait_for(lambda: subjects(service, "unreachable_daemon"))
        pool.reconfigure("ap1", DENY_READ="")
        service.wait_for(lambda: not subjects(service, "unreachable_daemon"))
        service.wait_cycles(2)
        return findings_of(service, "orphan_job")

    [finding] = wait_for(opens_between_misses)
    assert (finding["subject"], finding["confidence"]) == (slot, "probable")


def test_a_second_orphan_on_the_same_slot_is_a_new_finding(make_pool):
    pool = make_pool(startds=1, slots=1)
    pool.run_job()
    pool.wipe_queue()
    service = pool.run_daemon()
    [first] = service.wait_for(service.findings)
    service.stop()

    assert pool.paste_repair(first["remedy"]).exit_code == 0
    second = pool.run_job()
    pool.wipe_queue()
    service.start()
    service.wait_cycles()

    [finding] = service.wait_for(
        lambda: [f for f in service.findings() if f["evidence"]["job"] == second]
    )
    assert finding["subject"] == first["subject"]
    assert finding["since"] > first["since"]
    history = pool.cli("history", "--json", "--database", service.database)
    assert len(findings_of(history, "orphan_job")) == 2
