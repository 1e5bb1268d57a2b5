"""A startd runs a job that its schedd does not have, or has in another state."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import copies, evidence, remedies, runs
from reconciler.checks.check import Check
from reconciler.model import signals
from reconciler.model.ads import Job, JobStatus, Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.views import ScheddView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for slot in pool.unpaired.slots:
        schedd, best = pool.schedd_of(slot.job), pool.slots[startd_of(slot.name)]
        # A jobs file may hold one user's jobs only. Whether it has this one shows when asked by id.
        if not (schedd and schedd.ok) or (pool.from_files and slot.job in schedd.missing):
            continue
        # A slot that is Cleaning has ended its job. If it stays so, that is `stuck_slot`.
        if slot.activity == "Cleaning" or runs.is_impostor(slot):
            continue
        job = schedd.jobs.get(slot.job)
        if job and not (
            signals.should_have_left_its_slot(job) or _has_moved_on(pool, job, slot, best)
        ):
            continue
        wait = _wait(schedd, job, slot, best, grace)
        if wait is not None:
            yield Suspicion(
                subject=slot.name,
                # A job that leaves the queue only at the second look has simply ended.
                same=(slot.job, slot.claim, slot.job in schedd.missing),
                identity=(slot.job, slot.claim),
                listed_by=best.told_by.source,
                needs=frozenset({schedd.source, best.startd.source, best.told_by.source}),
                blame=schedd.source,
                confidence=evidence.confidence(best.startd),
                jobs=(slot.job,),
                slots=(slot.name,),
                wait=wait,
                explain=partial(_explain, pool, schedd, job, slot, best),
            )


def _has_moved_on(pool: Snapshot, job: Job, slot: Slot, best: BestSlots) -> bool:
    """The schedd has it on another machine. If that runs it too, it is `duplicate_run`."""
    if not (job.running and job.slot) or job.parallel or job.id in pool.jobs_on_several_slots:
        return False
    return best.startd.ok and startd_of(job.slot) != best.startd.name and job.claim != slot.claim


def _wait(
    schedd: ScheddView, job: Job | None, slot: Slot, best: BestSlots, grace: int
) -> int | None:
    """How long to watch the slot, or None if what it does is in order."""
    to_vacate = runs.grace_to_vacate(slot, grace)
    if slot.state == "Preempting" and (job or runs.may_be_clearing_up(best, slot)):
        if best.age(slot, slot.entered_activity) < to_vacate:
            return None
    elif job and not job.running:
        being_vacated = job.status != JobStatus.IDLE or job.last_status == JobStatus.HELD
        if (being_vacated or not best.startd.ok) and schedd.age(job.entered_status) < to_vacate:
            return None
    if best.startd.ok:
        # No ad says when the last process ended. Where none are counted, any job may have.
        ended = slot.state == "Claimed" and runs.may_be_clearing_up(best, slot)
        return grace if ended else 0
    if not best.startd.cannot_be_asked:
        return 0
    if job:
        sent_since = best.told_by.moment(slot.heard) - schedd.moment(job.entered_status)
        return 0 if job.entered_status and not slot.may_lag and sent_since > grace else None
    if not copies.is_current(best, slot):
        return None
    # The watch lasts until the ad is one that was sent during it.
    ad_age = copies.AD_LIFETIME if slot.may_lag else best.told_by.age(slot.heard)
    return max(grace, ad_age + min(grace, copies.BACKLOG), 1)


def _explain(
    pool: Snapshot, schedd: ScheddView, job: Job | None, slot: Slot, best: BestSlots
) -> Explanation:
    if job is None:
        queue = "does not have it; its queue may have been lost or restored"
    else:
        queue = f"has it {job.status_name}" + (f" on {job.slot}" if job.running else "")
    remedy = remedies.vacate_slot(
        best.startd, slot.name, "That kills the run, whose output no schedd would collect."
    )
    return Explanation(
        summary=f"{slot.name} runs job {evidence.job_label(slot.job)}, but the schedd {queue}.",
        remedy=remedy,
        verify=runs.verify(slot),
        evidence=evidence.views(pool, slot.name, slot.job) | {"job": slot.job},
        machine=slot.machine,
        schedd=schedd.name,
        cores=slot.cpus or 1,
    )


CHECK = Check(
    name="orphan_job",
    title="Slots run jobs that their schedd has given up",
    suspect=suspect,
    reads=("schedd", "slot"),
    grace=900,
    unjudged=runs.ads_without_jobs,
)
