"""Between the plan and the action, something else takes the place of what was found."""

import psutil

from tests.support.jobs import job_id
from tests.support.repairing import PausedRepair, impostor
from tests.support.waiting import wait_for
from tests.support.work import COUNTS_OFTEN, graces, slot_of


def paused(pool, *args, config=""):
    return [PausedRepair(pool, *args, config=config, guards_only=only) for only in (True, False)]


def assert_all_skip(repairs, *subjects):
    for repair in repairs:
        result = repair.answer()
        assert (result.exit_code, result.outcomes) == (1, dict.fromkeys(subjects, "skipped"))
        assert all("no longer" in action["reason"] for action in result.json["actions"])


def test_a_job_that_has_restarted_and_a_process_with_its_old_shadows_pid_are_spared(make_pool):
    pool = make_pool(startds=1, slots=1, settings=COUNTS_OFTEN)
    job = pool.run_job()
    old = pool.shadow_of(job)
    arguments = old.cmdline()
    pool.crash_and_restart("ep1")
    repairs = paused(pool, "--check", "phantom_job")

    old.kill()
    wait_for(lambda: not psutil.pid_exists(old.pid))
    with impostor(old.pid, arguments) as pid:
        wait_for(lambda: pool.processes_of(job), "the job to start anew")
        pool.wait_until_running({job})
        starts = pool.job(job)["NumShadowStarts"]

        assert_all_skip(repairs, job)

        assert psutil.Process(pid).cmdline() == arguments
    assert pool.job(job)["NumShadowStarts"] == starts
    assert pool.processes_of(job)


def test_a_process_that_only_looks_like_the_shadow_is_spared(make_pool):
    pool = make_pool(startds=1, slots=1)
    job = pool.run_job()
    shadow = pool.shadow_of(job)
    with impostor(shadow.pid, shadow.cmdline()) as pid:
        pool.crash_and_restart("ep1")

        assert pool.repair().outcomes == {job: "cured"}

        assert psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        assert not shadow.is_running()


def test_a_new_job_on_a_slot_of_the_same_name_is_spared(make_pool):
    pool = make_pool(startds=1, slots=1)
    orphan = pool.run_job()
    slot = slot_of(pool, orphan)
    pool.wipe_queue()
    repairs = paused(pool, "--check", "orphan_job")

    pool.kill_run(orphan)
    pool.tool("condor_vacate", "-fast", "-addr", pool.daemon("ep1").address)
    new = pool.run_job()

    assert_all_skip(repairs, slot)
    assert (slot_of(pool, new), pool.job(new)["NumShadowStarts"]) == (slot, 1)
    assert pool.direct("ep1")[slot]["Activity"] == "Busy"


def test_a_job_that_has_started_on_an_idle_claim_is_spared(make_pool):
    pool = make_pool(startds=1, slots=1, settings={"SCHEDD_INTERVAL": 1})
    slot = pool.leave_idle_claim(on="ep1")
    claim, impatient = pool.direct("ep1")[slot]["PublicClaimId"], graces(idle_claim=1)
    wait_for(lambda: pool.check(impatient).findings)
    repairs = paused(pool, "--check", "idle_claim", config=impatient)

    pool.run_job(on="ep1")

    assert_all_skip(repairs, slot)
    now = pool.direct("ep1")[slot]
    assert (now["PublicClaimId"], now["Activity"]) == (claim, "Busy")


def test_a_live_slot_that_has_taken_a_ghosts_name_keeps_its_ad(make_pool):
    pool = make_pool(startds=1, slots=1, partitionable=True)
    ghost = slot_of(pool, pool.run_job())
    pool.crash_and_restart("ep1")
    repairs = paused(pool, "--check", "ghost_ad")

    new = pool.run_job()

    assert_all_skip(repairs, ghost)
    assert pool.slots()[ghost]["GlobalJobId"] == new


def test_a_job_that_has_left_and_an_ad_that_has_come_need_nothing(make_pool):
    pool = make_pool(startds=1, slots=1)
    removed = pool.submit_job(hold=True, attributes={"Managed": '"External"'})
    pool.tool("condor_rm", job_id(removed))
    pool.run_job()
    pool.invalidate("slot1@ep1.pool.test")
    impatient = graces(stuck_job=1)
    wait_for(lambda: len(pool.check(impatient).findings) == 2)
    repairs = paused(pool, "--check", "stuck_job", "--check", "missing_ad", config=impatient)

    pool.tool("condor_rm", "-forcex", job_id(removed))
    pool.reconfigure("ep1")
    pool.wait_until_ready("ep1")

    assert_all_skip(repairs, removed, "ep1.pool.test")
