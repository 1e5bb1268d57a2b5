"""One job runs on two slots."""

import math
from collections.abc import Iterator
from functools import partial

from reconciler.checks import evidence, remedies
from reconciler.checks.check import Check
from reconciler.checks.runs import (
    FIRST_REPORT,
    ads_without_jobs,
    has_no_process,
    is_impostor,
    verify,
)
from reconciler.model.ads import PARALLEL_UNIVERSE, Job, Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.views import ScheddView

Run = tuple[BestSlots, Slot]


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for job_id, slots in pool.jobs_on_several_slots.items():
        schedd, job = pool.schedd_of(job_id), pool.job(job_id)
        # Only its schedd can say that a job is not parallel. One that it has lost is `orphan_job`.
        if not (schedd and job and job.running) or job.parallel:
            continue
        named = ((pool.slots[startd_of(slot.name)], slot) for slot in slots)
        runs = sorted((run for run in named if _is_live(pool, *run)), key=lambda run: run[1].name)
        if len(runs) < 2 or not _overlap(runs):
            continue
        surplus = next(best for best, slot in runs if not _is_owned(job, slot, runs))
        yield Suspicion(
            subject=job_id,
            same=(job.run, [(slot.name, slot.claim) for _, slot in runs]),
            identity=[(slot.name, slot.claim) for _, slot in runs],
            listed_by=schedd.source,
            needs=frozenset({schedd.source}).union(
                *({best.startd.source, best.told_by.source} for best, _ in runs)
            ),
            blame=surplus.startd.source,
            severity="critical",
            lasted=_lasted(job, runs),
            confidence="confirmed" if all(best.startd.ok for best, _ in runs) else "probable",
            jobs=(job_id,),
            slots=tuple(slot.name for _, slot in runs),
            explain=partial(_explain, pool, schedd, job, runs),
        )


def _is_live(pool: Snapshot, best: BestSlots, slot: Slot) -> bool:
    """A run that is being vacated or has ended often overlaps the job's next one."""
    reported = best.age(slot, slot.entered_activity) > FIRST_REPORT
    return (
        slot.state == "Claimed"
        and slot.activity not in ("Idle", "Cleaning")
        and slot.universe != PARALLEL_UNIVERSE
        and not is_impostor(slot)
        and not (reported and has_no_process(pool, best, slot))
    )


def _overlap(runs: list[Run]) -> bool:
    """A copy is evidence only if it was sent after every run had begun."""
    last_start = max(
        best.told_by.moment(best.told_by.clock) - best.age(slot, slot.entered_activity)
        for best, slot in runs
    )
    return all(
        not best.startd.cannot_be_asked
        or (not slot.may_lag and best.told_by.moment(slot.heard) >= last_start - 1)
        for best, slot in runs
    )


def _lasted(job: Job, runs: list[Run]) -> float:
    """A run that its schedd never knew of goes on until its lease ends.

    The job's previous run, which the schedd did see end, may only be clearing up.
    """
    surplus = {slot.name for _, slot in runs if not _is_owned(job, slot, runs)}
    if job.entered_status and surplus != {job.last_slot}:
        return math.inf
    return min(best.age(slot, slot.entered_activity) for best, slot in runs)


def _is_owned(job: Job, slot: Slot, runs: list[Run]) -> bool:
    return slot is next((s for _, s in runs if s.claim == job.claim and s.name == job.slot), None)


def _explain(pool: Snapshot, schedd: ScheddView, job: Job, runs: list[Run]) -> Explanation:
    surplus = [(best, slot) for best, slot in runs if not _is_owned(job, slot, runs)]
    owned = f"the run on {job.slot}" if len(surplus) < len(runs) else "none of them"
    destroys = "That kills the extra run, whose output no schedd would collect."
    steps = [remedies.vacate_slot(best.startd, slot.name, destroys) for best, slot in surplus]
    unread = dict.fromkeys(verify(slot) for best, slot in runs if not best.startd.ok)
    names = [slot.name for _, slot in runs]
    return Explanation(
        summary=f"Job {evidence.job_label(job.id)} runs on {' and '.join(names)} at once, so they "
        f"may overwrite each other's files; the schedd owns {owned}.",
        remedy=remedies.lines(*steps),
        verify=remedies.lines(*unread),
        evidence=evidence.views(pool, surplus[0][1].name, job.id)
        | {"slots": names, "owned_by_schedd": job.slot if len(surplus) < len(runs) else None},
        machine=surplus[0][1].machine,
        schedd=schedd.name,
        cores=sum(slot.cpus or 1 for _, slot in surplus),
    )


CHECK = Check(
    name="duplicate_run",
    title="One job runs twice at once",
    suspect=suspect,
    reads=("schedd", "slot"),
    unjudged=ads_without_jobs,
)
