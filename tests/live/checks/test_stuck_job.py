import time

from tests.support.jobs import RUNNING, job_id
from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import (
    SHORT_TRANSFER_QUEUE,
    endless_transfers,
    found,
    graces,
    stall_input,
    stall_output,
)

IMPATIENT = graces(stuck_job=1)


def by_job(result):
    return {finding["subject"]: finding for finding in findings_of(result, "stuck_job")}


def test_removed_jobs_that_never_leave(make_pool):
    pool = make_pool(startds=1)
    shadowed = pool.run_job()
    pool.freeze(pool.shadow_of(shadowed))
    abandoned = pool.submit_job(hold=True, attributes={"Managed": '"External"'})
    kept = pool.submit_job(hold=True, leave_in_queue="JobStatus == 3")
    pool.tool("condor_rm", *map(job_id, (shadowed, abandoned, kept)))

    assert pool.check().findings == []

    findings = by_job(found(pool, "stuck_job", IMPATIENT, count=2))
    assert findings.keys() == {shadowed, abandoned}
    for finding in findings.values():
        assert "still in the queue" in finding["summary"]
    assert pool.repair(config=IMPATIENT).outcomes == {}
    repaired = pool.paste_repair(findings[shadowed]["remedy"], IMPATIENT)
    assert repaired.outcomes == {shadowed: "cured", abandoned: "cured"}

    found(pool, "stuck_job", IMPATIENT, count=0)
    assert pool.jobs().keys() == {kept}
    wait_for(lambda: not pool.processes_of(shadowed))


def test_transfers_that_never_end(make_pool):
    pool = make_pool(startds=0, settings=SHORT_TRANSFER_QUEUE)
    pool.add_startd("ep1", **endless_transfers(pool))
    deferred = pool.submit_job(deferral_time=int(time.time()) + 3600, deferral_prep_time=7200)
    starting = stall_input(pool, on="ep1")
    (sending, _), (queued, pipe) = stall_output(pool, on="ep1"), stall_output(pool, on="ep1")
    wait_for(lambda: pool.job(queued)["TransferQueued"])
    assert pool.job(deferred)["JobStatus"] == RUNNING

    assert pool.check(graces(stuck_slot=0)).findings == []

    findings = by_job(found(pool, "stuck_job", IMPATIENT, count=3))
    assert "without executing; it is transferring input" in findings[starting]["summary"]
    assert "has been transferring output from slot" in findings[sending]["summary"]
    assert "waits in the transfer queue" in findings[queued]["summary"]
    assert job_id(sending) in pool.shell(findings[queued]["remedy"], on="ap1").stdout

    pool.reconfigure("ep1", START=False)
    wait_for(lambda: not any(ad["Start"] for ad in pool.direct("ep1").values()))
    repaired = pool.repair(findings[starting]["id"], findings[sending]["id"], config=IMPATIENT)
    assert repaired.outcomes == {starting: "cured", sending: "cured"}
    assert pool.tool("cat", pipe).stdout == "done\n"

    found(pool, "stuck_job", IMPATIENT, count=0)
