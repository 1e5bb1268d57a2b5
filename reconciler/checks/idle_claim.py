"""A slot has been claimed for long with no job to run."""

from collections.abc import Iterator
from functools import cache, partial

from reconciler.checks import copies, evidence, remedies, runs
from reconciler.checks.check import Check
from reconciler.model.ads import Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.text import counted, duration
from reconciler.model.views import ScheddView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    has_backlog = cache(lambda name: _has_backlog(pool.schedds[name]))
    for best, slot in pool.slots_not_plain:
        if (slot.state, slot.activity) != ("Claimed", "Idle") or _idle_by_design(pool, slot):
            continue
        if best.age(slot, slot.entered_activity) < grace or not copies.is_current(best, slot):
            continue
        # A claim that a job is said to run under is `phantom_job`.
        if slot.claim in pool.claims_in_use:
            continue
        holder = pool.schedd_named(slot.claimed_by)
        if holder and has_backlog(holder.name):
            continue
        yield Suspicion(
            subject=slot.name,
            same=(slot.claim, slot.entered_activity),
            listed_by=best.told_by.source,
            needs=frozenset({best.startd.source, best.told_by.source}),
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


def _has_backlog(schedd: ScheddView) -> bool:
    """Jobs that wait for a shadow are Running with no slot. Their claims wait too."""
    return schedd.ok and any(
        job.running and not job.slot and not job.shadow_started and job.needs_slot
        for job in schedd.jobs.values()
        if not job.withheld
    )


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
    remedy = runs.verify(pool, best, slot) or remedies.vacate_slot(
        best.startd, slot.name, "That ends the claim, and any job that has since started on it."
    )
    return Explanation(
        summary=f"{slot.name} has sat idle for {duration(idle_for)}, claimed by {who}, {queue}.",
        remedy=remedy,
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
)
