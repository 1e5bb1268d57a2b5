from tests.support import programs
from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import QUICK_POLICIES, QUICK_REPORTS, found, graces

AT_ONCE = graces(eviction_loop=0)
# It evicts a job as soon as its starter has reported it.
EVICTING = {
    "PREEMPT": 'Activity == "Busy" && ResidentSetSize > 0',
    "POLLING_INTERVAL": 1,
    "WANT_VACATE": False,
}
# Each turn takes seconds, so the jobs begin with some done.
EVICTED = {"NumJobStarts": 3, "NumShadowStarts": 3, "RemoteWallClockTime": 60.0}
OFTEN_EVICTED = EVICTED | {"NumJobStarts": 9, "NumShadowStarts": 9}


def test_a_job_that_keeps_nothing_is_found_and_one_that_checkpoints_or_reruns_is_not(make_pool):
    # Otherwise the news of a checkpoint may wait for the starter's and the shadow's next update.
    often = QUICK_REPORTS | {"SHADOW_QUEUE_UPDATE_INTERVAL": 1}
    pool = make_pool(startds=1, settings=QUICK_POLICIES | often)
    pool.add_startd("evicting", slots=1, **EVICTING)
    looping = pool.submit_job(on="evicting", attributes=EVICTED)
    advancing = pool.submit_job(
        on="ep1",
        executable=pool.script("[ -e state ] && exec sleep 7200; sleep 2; touch state; exit 85"),
        checkpoint_exit_code=85,
        should_transfer_files="YES",
        attributes=OFTEN_EVICTED,
    )
    rerun = pool.submit_job(on="ep1", arguments=1, on_exit_remove=False, attributes=OFTEN_EVICTED)
    wait_for(lambda: "CheckpointNumber" in pool.job(advancing))
    wait_for(lambda: pool.job(rerun)["NumJobCompletions"])
    wait_for(lambda: pool.job(looping)["NumJobStarts"] > 5)

    assert not findings_of(pool.check(), "eviction_loop")
    result = found(pool, "eviction_loop", AT_ONCE)

    [finding] = findings_of(result, "eviction_loop")
    assert not findings_of(result, "restart_loop")
    assert (finding["subject"], finding["severity"]) == (looping, "notice")
    assert finding["owner"] == pool.job(looping)["Owner"]
    spent = pool.job(looping)["RemoteWallClockTime"]
    assert 5 <= finding["evidence"]["evictions"] <= pool.job(looping)["NumJobStarts"]
    assert 60 / 3600 < finding["evidence"]["core_hours"] <= round(spent / 3600, 4)
    if programs.htcondor_version() >= (24, 11):
        assert "the machine's PREEMPT policy became true" in finding["summary"]
    wait_for(lambda: subjects(pool.cli("explain", job_id(looping), "--json"), "eviction_loop"))

    pool.tool("condor_hold", job_id(looping))
    found(pool, "eviction_loop", AT_ONCE, count=0)
