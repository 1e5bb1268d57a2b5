import fcntl
import signal

import pytest

from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import COUNTS_OFTEN, found, graces

NO_GRACE = "checks.phantom_job.grace = 0"


def runs(pool, schedd="ap1"):
    ads = pool.jobs("JobStatus == 2", schedd)
    return {(job, ad["NumShadowStarts"]) for job, ad in ads.items()}


def cure(pool, findings, config=None):
    """Repairs the phantoms, and shows that this ends those runs and no other."""
    before, dead = runs(pool), {finding["subject"] for finding in findings}
    repaired = pool.repair("--check", "phantom_job", config=config)
    assert (repaired.exit_code, repaired.outcomes) == (0, dict.fromkeys(dead, "cured"))
    alive = {run for run in before if run[0] not in dead}
    wait_for(lambda: runs(pool) & before == alive)


@pytest.mark.parametrize("partitionable", [False, True], ids=["static", "partitionable"])
def test_17_jobs_on_14_slots(make_pool, partitionable):
    pool = make_pool(startds=7, slots=2, partitionable=partitionable)
    lost = pool.submit(2, on="ep1") | pool.submit(1, on="ep2")
    others = pool.submit(10, requirements='!regexp("^ep[12]", TARGET.Machine)')
    pool.wait_until_running(lost | others)

    healthy = pool.check(settle=3)
    assert (healthy.exit_code, healthy.findings) == (0, [])

    pool.crash_and_restart("ep1")
    pool.crash_and_restart("ep2")
    pool.run_jobs(4)
    pool.wait_until_disconnected(*lost)
    result = pool.check(settle=3)

    assert result.exit_code == 1
    assert result.seen["running_jobs"] == 17
    assert result.seen["slots"] == (21 if partitionable else 14)
    assert {(f["check"], f["subject"]) for f in result.findings} == {
        ("phantom_job", job) for job in lost
    }
    for finding in result.findings:
        assert (finding["confidence"], finding["severity"]) == ("confirmed", "warning")
        assert f"{finding['machine']}'s startd restarted" in finding["summary"]
        assert "its lease will clear it within" in finding["summary"]
        assert finding["evidence"]["views"].keys() == {"schedd", "collector", "startd"}

    cure(pool, result.findings)
    assert subjects(pool.check(), "phantom_job") == set()


def test_a_job_that_died_under_a_frozen_shadow_is_critical_past_the_grace(make_pool):
    pool = make_pool(startds=1)
    dead, alive = sorted(pool.run_jobs(2))
    pool.freeze(pool.shadow_of(alive))
    pool.kill_unnoticed(dead)

    # So far it looks like a job that is just finishing.
    within_the_grace = pool.check()
    assert (within_the_grace.exit_code, within_the_grace.findings) == (0, [])

    result = pool.check(NO_GRACE)
    [finding] = result.findings
    assert result.exit_code == 2
    assert (finding["check"], finding["subject"]) == ("phantom_job", dead)
    assert (finding["confidence"], finding["severity"]) == ("confirmed", "critical")
    assert "kills a hung shadow after NOT_RESPONDING_TIMEOUT" in finding["summary"]
    assert "will not clear" not in finding["summary"]

    cure(pool, [finding], NO_GRACE)
    pool.wait_until_running({dead})
    assert subjects(pool.check(NO_GRACE), "phantom_job") == set()

    # Pasted again, it must spare the job's new run.
    healthy = runs(pool)
    assert pool.paste_repair(finding["remedy"], NO_GRACE).outcomes == {}
    assert pool.shadow_of(dead).is_running()
    assert runs(pool) == healthy


def test_the_remedy_finds_a_shadow_that_was_reused_for_a_later_job(make_pool):
    pool = make_pool(startds=1, slots=1, settings=COUNTS_OFTEN)
    first, second = sorted(pool.submit(2))
    pool.wait_until_running({first})
    shadow = pool.shadow_of(first)
    pool.finish(first)
    pool.wait_until_running({second})
    assert shadow.is_running()
    assert job_id(second) not in shadow.cmdline()

    pool.crash_and_restart("ep1")
    pool.wait_until_disconnected(second)
    findings = findings_of(pool.check(), "phantom_job")
    assert [finding["subject"] for finding in findings] == [second]

    cure(pool, findings)
    assert subjects(pool.check(), "phantom_job") == set()

    # The marks of that disconnect stay on the job, and must not excuse its next run.
    pool.wait_until_running({second})
    assert pool.job(second)["JobDisconnectedDate"]
    pool.kill_unnoticed(second)
    [finding] = findings_of(pool.check(NO_GRACE), "phantom_job")
    assert finding["severity"] == "critical"


def test_the_remedy_finds_a_shadow_that_reconnected_after_a_schedd_restart(make_pool):
    pool = make_pool(startds=1)
    job = pool.run_job()
    pool.crash_and_restart("ap1")
    assert "--reconnect" in pool.shadow_of(job).cmdline()
    wait_for(lambda: "Reconnect SUCCESS" in pool.daemon("ap1").log)

    restarted = pool.check(NO_GRACE)
    assert (restarted.exit_code, restarted.findings) == (0, [])

    pool.crash_and_restart("ep1")
    # With the log rotated away, only its arguments name the shadow.
    (pool.daemon("ap1").directory / "log" / "ShadowLog").unlink()
    findings = findings_of(pool.check(), "phantom_job")
    assert [finding["subject"] for finding in findings] == [job]
    cure(pool, findings)


def test_a_job_lost_behind_a_frozen_shadow_is_a_warning_until_it_has_lasted(make_pool):
    pool = make_pool(startds=1, slots=1)
    job = pool.run_job()
    pool.freeze(pool.shadow_of(job))
    pool.crash_and_restart("ep1")

    just_now = pool.check(graces(phantom_job=3600))
    assert [(f["subject"], f["severity"]) for f in just_now.findings] == [(job, "warning")]

    service = pool.run_daemon(graces(phantom_job=10))
    service.wait_for(lambda: [f["severity"] for f in service.findings()] == ["critical"])


def test_a_finished_job_whose_shadow_waits_for_its_event_log_is_no_phantom(make_pool):
    locking = {"ENABLE_USERLOG_LOCKING": True, "CREATE_LOCKS_ON_LOCAL_DISK": False}
    pool = make_pool(startds=1, slots=1, settings=locking | {"CLAIM_WORKLIFE": 0})
    log = pool.new_path("job.log")
    job = pool.run_job(log=log, should_transfer_files="NO")
    # The job's end must be the next event that the shadow writes.
    wait_for(lambda: "Image size of job updated" in log.read_text())

    with log.open("a") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        pool.finish(job)
        wait_for(lambda: pool.job(job).get("TerminationPending"))
        pool.wait_until_listed("ep1", lambda ads: ads[0]["State"] == "Unclaimed")

        waiting = pool.check(NO_GRACE)
        assert (waiting.exit_code, waiting.findings) == (0, [])

        [finding] = found(pool, "stuck_job", graces(stuck_job=1)).findings
        assert (finding["subject"], finding["evidence"]["stuck"]) == (job, "finishing")
        assert str(log) in pool.shell(finding["remedy"], on="ap1", check=False).stdout
    wait_for(lambda: not pool.job(job))


def test_jobs_whose_shadows_a_restarted_schedd_has_yet_to_start_page_nobody(make_pool):
    pool = make_pool(startds=1)
    jobs = pool.run_jobs(4)
    schedd = pool.daemon("ap1")
    schedd.process.send_signal(signal.SIGQUIT)
    wait_for(lambda: not schedd.is_running)
    pool.crash_and_restart("ep1")
    pool.restart("ap1", JOB_START_DELAY=3600, JOB_START_COUNT=1)

    result = pool.check(NO_GRACE)

    assert (result.exit_code, subjects(result, "phantom_job")) == (1, jobs)
    awaited = [f for f in result.findings if "when it starts its shadow" in f["summary"]]
    assert len(awaited) >= 3
    assert not any("repair" in finding["remedy"] for finding in awaited)


def test_jobs_on_a_hung_machine_that_another_of_its_name_replaced(make_pool):
    pool = make_pool(startds=1, slots=2)
    jobs = pool.run_jobs(2)
    quickly = "deadlines.startd = 3\n"
    service = pool.run_daemon(quickly)
    pool.freeze_machine("ep1")
    service.wait_for(lambda: subjects(service, "unreachable_daemon"))
    pool.add_startd("replacement", slots=2, same_name_as="ep1")

    service.wait_for(lambda: subjects(service, "phantom_job") == jobs)
    findings = findings_of(pool.check(quickly), "phantom_job")

    assert {f["subject"]: f["confidence"] for f in findings} == dict.fromkeys(jobs, "probable")
    assert not any("repair" in finding["remedy"] for finding in findings)
