"""A startd runs a job that its schedd does not have, or has in another state."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import collector_ads, evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model.ads import Job, JobStatus, Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.signals import should_have_left_its_slot
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.subject import SlotClaim
from reconciler.model.views import ScheddView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for slot in pool.unpaired.slots:
        schedd, best = pool.schedd_of(slot.job), pool.slots[startd_of(slot.name)]
        if not (schedd and schedd.ok):
            continue
        # A jobs file may hold one user's jobs only. Whether it has this one shows when asked by id.
        if slot.job in schedd.missing and not schedd.vouches.completeness:
            continue
        # A slot that is Cleaning has ended its job. If it stays so, that is `stuck_slot`.
        if slot.activity == "Cleaning" or slot.job_is_forged:
            continue
        job = schedd.jobs.get(slot.job)
        if job and not (should_have_left_its_slot(job) or _has_moved_on(pool, job, slot, best)):
            continue
        if (wait := _wait(schedd, job, slot, best, grace)) is not None:
            yield Suspicion(
                subject=SlotClaim(slot.name, slot.claim, slot.job),
                # A job that leaves the queue only at the second look has simply ended.
                fingerprint=(slot.job, slot.claim, slot.job in schedd.missing),
                listed_by=best.read_from.source,
                must_read=frozenset({schedd.source, best.startd.source, best.read_from.source}),
                blame=schedd.source,
                confidence=evidence.confidence(best.startd),
                wait=wait,
                describe=partial(_describe, pool, schedd, job, slot, best),
            )


def _has_moved_on(pool: Snapshot, job: Job, slot: Slot, best: BestSlots) -> bool:
    """Returns whether the job runs only here, though the schedd has it on another machine."""
    # If both machines run it, that is `duplicate_run`.
    if not (job.running and job.slot) or job.parallel or job.id in pool.jobs_on_several_slots:
        return False
    return best.startd.ok and startd_of(job.slot) != best.startd.name and job.claim != slot.claim


def _wait(
    schedd: ScheddView, job: Job | None, slot: Slot, best: BestSlots, grace: int
) -> int | None:
    """Returns how long to watch the slot, or None if what the slot does is in order."""
    to_vacate = runs.grace_to_vacate(slot, grace)
    if slot.state == "Preempting" and (job or runs.may_be_clearing_up(best, slot)):
        if best.time_in_activity(slot) < to_vacate:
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
        sent_since = best.read_from.moment(slot.heard) - schedd.moment(job.entered_status)
        return 0 if job.entered_status and not slot.may_lag and sent_since > grace else None
    if not collector_ads.is_current(best, slot):
        return None
    # Watch until the collector has an ad that was sent after the watch began.
    ad_age = collector_ads.AD_LIFETIME if slot.may_lag else best.read_from.age(slot.heard)
    return max(grace, ad_age + min(grace, collector_ads.BACKLOG), 1)


def _describe(
    pool: Snapshot, schedd: ScheddView, job: Job | None, slot: Slot, best: BestSlots
) -> Description:
    if job is None:
        queue = "does not have it; its queue may have been lost or restored"
    else:
        queue = f"has it {job.status_name}" + (f" on {job.slot}" if job.running else "")
    destroys = "kills a run whose output no schedd would collect"
    return Description(
        summary=f"{slot.name} runs job {evidence.job_label(slot.job)}, but the schedd {queue}.",
        actions=[runs.vacate(best, slot, destroys)],
        verify=[runs.ask_startd(slot.machine, slot.address)],
        evidence=evidence.views(pool, slot.name, slot.job) | {"job": slot.job},
        machine=slot.machine,
        schedd=schedd.name,
        loss=runs.wasted(slot),
        age=schedd.age(job.entered_status) if job else 0,
    )


CHECK = Check(
    name="orphan_job",
    title="Slots run jobs that their schedd has given up",
    suspect=suspect,
    repaired="if named",
    reads=("schedd", "slot"),
    grace=900,
    unjudged=runs.unjudged,
)
