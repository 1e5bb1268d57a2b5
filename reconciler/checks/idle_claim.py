"""A slot has been claimed for long with no job to run."""

from collections.abc import Iterator
from functools import cache, partial
from math import inf

from reconciler.checks.common import collector_ads, evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model import ages
from reconciler.model.ads import JOB_NEEDS_NO_SLOT, Job, JobStatus, Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.source import Failure, State
from reconciler.model.subject import SlotClaim
from reconciler.model.text import counted
from reconciler.model.views import ScheddView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    longest_wait = cache(lambda name: _longest_wait(pool.schedds[name]))
    claims_in_use = cache(partial(_claims_in_use, pool))
    for best, slot in pool.unusual_slots:
        if (slot.state, slot.activity) != ("Claimed", "Idle") or _idle_by_design(pool, slot):
            continue
        idle_for = best.time_in_activity(slot)
        if idle_for < grace or not collector_ads.is_current(best, slot):
            continue
        # A claim that a job is said to run under is `phantom_job`.
        if slot.claim in claims_in_use():
            continue
        holder = pool.schedd_named(slot.claimed_by)
        # A job that the claim is kept for has waited about as long.
        if holder and longest_wait(holder.name) > idle_for / 2:
            continue
        views = best.startd, best.read_from, holder if holder and holder.ok else None
        yield Suspicion(
            subject=SlotClaim(slot.name, slot.claim),
            fingerprint=(slot.claim, slot.entered_activity),
            listed_by=best.read_from.source,
            must_read=frozenset(view.source for view in views if view),
            blame=holder.source if holder else best.startd.source,
            confidence=evidence.confidence(best.startd),
            describe=partial(_describe, pool, best, slot, holder),
        )


def _claims_in_use(pool: Snapshot) -> set[str]:
    return {*(job.claim, *job.parallel_claims.split(",")) for job in pool.running_jobs()} - {""}


def _idle_by_design(pool: Snapshot, slot: Slot) -> bool:
    # After a narrow read, only the collector's copy has these marks.
    copy = pool.copy_of(slot.name)
    ads = (slot, copy[1]) if copy and copy[1].state_key == slot.state_key else (slot,)
    marked = any(ad.reserved or ad.holds_data for ad in ads)
    return marked or slot.partitionable or slot.user.startswith("DedicatedScheduler")


def _longest_wait(schedd: ScheddView) -> float:
    """Returns how long a job may have waited for a shadow or for staged files."""
    if schedd.state is State.FAILED:
        # Only a schedd that has ended is known to have no such job.
        return 0 if schedd.failure is Failure.REFUSED else inf
    waiting = filter(_waits_on_a_claim, schedd.jobs.values())
    return max((_waited(schedd, job) for job in waiting), default=0)


def _waited(schedd: ScheddView, job: Job) -> float:
    if job.last_status == JobStatus.BLOCKED:
        # It had the claim before it entered its present status.
        return inf
    if job.entered_status and schedd.clock:
        # The queue was read before the second look at the slot.
        return schedd.age(job.entered_status) + 60
    # A live job that has no times began to wait between two queries.
    return 0 if schedd.vouches.completeness else inf


def _waits_on_a_claim(job: Job) -> bool:
    unplaced = job.needs_slot and not (job.slot or job.shadow_started)
    awaits_shadow = job.status == JobStatus.RUNNING and unplaced
    return not job.withheld and (job.status == JobStatus.BLOCKED or awaits_shadow)


def _describe(
    pool: Snapshot, best: BestSlots, slot: Slot, holder: ScheddView | None
) -> Description:
    idle_for = best.time_in_activity(slot)
    who = slot.claimed_by or slot.client_machine or "an unnamed schedd"
    listed = pool.schedd_ad(holder.name) if holder and holder.ok else None
    waiting = listed[1].idle_jobs if listed else None
    if waiting is None:
        queue = "whose queue was not read"
    elif waiting:
        queue = f"which has {counted(waiting, 'idle job')} and starts none on it"
    else:
        queue = "which has no job for it"
    destroys = "ends its claim"
    return Description(
        summary=f"{slot.name} has sat idle for {ages.growing(idle_for)}, "
        f"claimed by {who}, {queue}.",
        actions=[runs.vacate(best, slot, destroys)],
        verify=[runs.ask_startd(slot.machine, slot.address)],
        evidence=evidence.views(pool, slot.name)
        | {"idle_seconds": idle_for, "claimed_by": who, "user": slot.user, "idle_jobs": waiting},
        machine=slot.machine,
        schedd=slot.claimed_by or None,
        # A job can ask to keep its claim.
        loss=runs.wasted(slot, may_be_meant=True),
        age=idle_for,
    )


CHECK = Check(
    name="idle_claim",
    title="Slots are claimed and run nothing",
    suspect=suspect,
    repaired="if named",
    reads=("slot",),
    grace=900,
    unusual_jobs=f"JobStatus == {JobStatus.BLOCKED} || "
    f"(JobStatus == 2 && RemoteHost is undefined && !{JOB_NEEDS_NO_SLOT})",
    unjudged=runs.unjudged,
)
