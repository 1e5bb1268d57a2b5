"""A slot has been claimed for long with no job to run."""

from collections.abc import Iterator
from functools import cache, partial
from math import inf

from reconciler.checks import copies, evidence, remedies, runs
from reconciler.checks.check import Check
from reconciler.model.ads import Job, JobStatus, Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.source import Failure, State
from reconciler.model.text import counted, duration
from reconciler.model.views import ScheddView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    longest_wait = cache(lambda name: _longest_wait(pool, pool.schedds[name]))
    for best, slot in pool.slots_not_plain:
        if (slot.state, slot.activity) != ("Claimed", "Idle") or _idle_by_design(pool, slot):
            continue
        idle_for = best.age(slot, slot.entered_activity)
        if idle_for < grace or not copies.is_current(best, slot):
            continue
        # A claim that a job is said to run under is `phantom_job`.
        if slot.claim in pool.claims_in_use:
            continue
        holder = pool.schedd_named(slot.claimed_by)
        # A job that the claim is kept for has waited about as long as the claim.
        if holder and longest_wait(holder.name) > idle_for / 2:
            continue
        needs = {best.startd.source, best.told_by.source}
        if holder and holder.ok:
            needs.add(holder.source)
        yield Suspicion(
            subject=slot.name,
            same=(slot.claim, slot.entered_activity),
            identity=slot.claim,
            listed_by=best.told_by.source,
            needs=frozenset(needs),
            blame=holder.source if holder else best.startd.source,
            confidence=evidence.confidence(best.startd),
            slots=(slot.name,),
            explain=partial(_explain, pool, best, slot, holder),
        )


def _idle_by_design(pool: Snapshot, slot: Slot) -> bool:
    # A narrow read of the startd leaves these two marks to the collector's copy.
    copy = pool.copy_of(slot.name)
    ads = (slot, copy[1]) if copy and copy[1].doing == slot.doing else (slot,)
    marked = any(ad.reserved or ad.holds_data for ad in ads)
    return marked or slot.partitionable or slot.user.startswith("DedicatedScheduler")


def _longest_wait(pool: Snapshot, schedd: ScheddView) -> float:
    """Returns for how long a job may have waited on a claim, for a shadow or for staged files."""
    if schedd.state is State.FAILED:
        # Only a schedd that has ended is known to have no such job.
        return 0 if schedd.failure is Failure.REFUSED else inf
    waiting = filter(_waits_on_a_claim, schedd.jobs.values())
    return max((_waited(pool, schedd, job) for job in waiting), default=0)


def _waited(pool: Snapshot, schedd: ScheddView, job: Job) -> float:
    if job.last_status == JobStatus.BLOCKED:
        # It had the claim before it entered its present status.
        return inf
    if job.entered_status and schedd.clock:
        return schedd.age(job.entered_status)
    # A live job that was read without its times began to wait between two queries.
    return inf if pool.from_files else 0


def _waits_on_a_claim(job: Job) -> bool:
    no_shadow_yet = job.running and job.needs_slot and not (job.slot or job.shadow_started)
    return not job.withheld and (job.status == JobStatus.BLOCKED or no_shadow_yet)


def _explain(pool: Snapshot, best: BestSlots, slot: Slot, holder: ScheddView | None) -> Explanation:
    idle_for = best.age(slot, slot.entered_activity)
    who = slot.claimed_by or slot.client_machine or "an unnamed schedd"
    listed = pool.schedd_ad(holder.name) if holder and holder.ok else None
    waiting = listed[1].idle_jobs if listed else None
    if waiting is None:
        queue = "whose queue was not read"
    elif waiting:
        queue = f"which has {counted(waiting, 'idle job')} and starts none on it"
    else:
        queue = "which has no job for it"
    remedy = remedies.vacate_slot(
        best.startd, slot.name, "That ends the claim, and any job that has since started on it."
    )
    return Explanation(
        summary=f"{slot.name} has sat idle for {duration(idle_for)}, claimed by {who}, {queue}.",
        remedy=remedy,
        verify=runs.verify(slot),
        evidence=evidence.views(pool, slot.name)
        | {"idle_seconds": idle_for, "claimed_by": who, "user": slot.user, "idle_jobs": waiting},
        machine=slot.machine,
        schedd=slot.claimed_by or None,
        cores=slot.cpus or 1,
    )


CHECK = Check(
    name="idle_claim",
    title="Slots are claimed and run nothing",
    suspect=suspect,
    reads=("slot",),
    grace=900,
    unusual_jobs=f"JobStatus == {JobStatus.BLOCKED} || "
    "(JobStatus == 2 && RemoteHost is undefined && !member(JobUniverse, {7, 9, 12}))",
    unjudged=runs.ads_without_jobs,
)
