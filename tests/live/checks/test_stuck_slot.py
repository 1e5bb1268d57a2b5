from tests.support.condor_config import TOLD_OF_MATCHES
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import (
    QUICK_REPORTS,
    found,
    graces,
    run_stubborn_job,
    slot_of,
    wait_for_slot,
)

IMPATIENT = graces(stuck_slot=1)


def test_slots_that_never_finish_preempting(make_pool):
    pool = make_pool(startds=0, settings=QUICK_REPORTS)
    pool.add_startd("vacating", slots=1)
    pool.add_startd("killing", slots=1, WANT_VACATE=False, KILLING_TIMEOUT=3600)
    pool.add_startd("generous", slots=1, MachineMaxVacateTime=7200)
    jobs = {host: run_stubborn_job(pool, on=host) for host in ("vacating", "killing", "generous")}
    starter = pool.starter_of(jobs["killing"])
    pool.freeze(starter)
    for host in jobs:
        pool.reconfigure(host, PREEMPT=True, START=False, WANT_SUSPEND=False, POLLING_INTERVAL=1)
    for host in jobs:
        wait_for_slot(pool, f"slot1@{host}.pool.test", State="Preempting")

    assert not findings_of(pool.check(), "stuck_slot")

    killing, vacating = findings_of(found(pool, "stuck_slot", IMPATIENT, count=2), "stuck_slot")
    assert vacating["summary"].startswith("slot1@vacating.pool.test has been Preempting/Vacating")
    assert killing["summary"].startswith("slot1@killing.pool.test has been Preempting/Killing")

    assert pool.repair("--check", "stuck_slot", config=IMPATIENT).outcomes == {
        vacating["subject"]: "cured"
    }
    assert str(starter.pid) in pool.shell(killing["remedy"]).stdout.split()
    pool.thaw(starter)

    found(pool, "stuck_slot", IMPATIENT, count=0)


def test_a_slot_that_is_matched_again_and_again(make_pool):
    pool = make_pool(startds=0, settings=TOLD_OF_MATCHES | {"MATCH_TIMEOUT": 2})
    pool.add_startd("healthy", slots=2, partitionable=True, CLAIM_WORKLIFE=0)
    pool.submit(100, on="healthy", arguments=2)
    slot = pool.stick_in_matched("refusing")

    wait_for(lambda: pool.direct("healthy")["slot1@healthy.pool.test"]["JobStarts"])

    assert subjects(found(pool, "stuck_slot", graces(stuck_slot=6)), "stuck_slot") == {slot}

    service = pool.run_daemon(graces(stuck_slot=6))
    service.wait_for(lambda: slot in subjects(service, "stuck_slot"))
    [finding] = findings_of(service, "stuck_slot")
    assert "matched again and again" in finding["summary"]
    assert "DENIED" in pool.shell(finding["remedy"], on="refusing").stdout

    pool.reconfigure("refusing", DENY_DAEMON="")
    service.wait_for(lambda: not findings_of(service, "stuck_slot"))


def test_a_finished_job_behind_a_frozen_shadow_is_told_from_a_live_one(make_pool):
    pool = make_pool(startds=0, settings=QUICK_REPORTS | {"SCHEDD_INTERVAL": 1})
    # A starter waits twice STARTER_UPLOAD_TIMEOUT for its shadow before it tells the startd.
    pool.add_startd("ep1", STARTER_UPLOAD_TIMEOUT=5, MachineMaxVacateTime=1, KILLING_TIMEOUT=1)
    finished, live, _healthy = pool.run_jobs(3)
    slot = slot_of(pool, finished)
    for job in (finished, live):
        wait_for_slot(pool, slot_of(pool, job), NumPids=1)
    pool.freeze(pool.shadow_of(live))
    pool.finish_unnoticed(finished)
    service = pool.run_daemon(graces(stuck_slot=2))

    [finding] = service.wait_for(service.findings)
    assert (finding["check"], finding["subject"]) == ("stuck_slot", slot)
    assert "has no process left" in finding["summary"]

    # No ad says how long it has had no process, so this rests on what the service has watched.
    repaired = pool.repair(
        finding["id"], "--database", service.database, config=graces(stuck_slot=2)
    )
    assert repaired.outcomes == {slot: "cured"}

    service.wait_for(lambda: not findings_of(service, "stuck_slot"))
    wait_for(lambda: pool.processes_of(finished), "the job to start anew")
    assert pool.job(live)["NumShadowStarts"] == 1


def test_no_kill_is_advised_while_the_starter_has_reported_nothing(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", slots=1, STARTER_INITIAL_UPDATE_INTERVAL=10)
    job = pool.run_job()
    shadow = pool.shadow_of(job)
    pool.freeze(shadow)

    [finding] = found(pool, "stuck_slot", IMPATIENT).findings

    assert "may still be running" in finding["summary"]
    assert str(shadow.pid) in pool.shell(finding["remedy"]).stdout.split()
    pool.thaw(shadow)
    found(pool, "stuck_slot", IMPATIENT, count=0)
    assert pool.job(job)["NumShadowStarts"] == 1
