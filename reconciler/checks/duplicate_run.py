"""One job runs on two slots."""

import math
from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model.ads import PARALLEL_UNIVERSE, Job, Slot
from reconciler.model.finding import Description, Suspicion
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
        named = ((pool.slots[startd_of(s.name)], s) for s in sorted(slots, key=lambda s: s.name))
        live = [run for run in named if _is_live(pool, job, *run)]
        if len(live) < 2 or not _shown_at_once(live):
            continue
        # The schedd may spell the slot's name otherwise, and may not show the claim.
        own = [s for _, s in live if s.claim == job.claim] if job.claim else [s for _, s in live]
        by_name = (s for s in own if s.name.lower() == job.slot.lower())
        owned = next(by_name, own[0] if own and job.claim else None)
        surplus = [(best, slot) for best, slot in live if slot is not owned]
        overlap = min(best.time_in_activity(slot) for best, slot in live)
        # A run that its schedd never knew of lasts for its lease. One that it saw end may be
        # clearing up.
        will_last = job.entered_status and {slot.name for _, slot in surplus} != {job.last_slot}
        views = (*(schedd, best.startd, best.read_from) for best, _ in live)
        yield Suspicion(
            subject=runs.subject(job),
            fingerprint=(job.run, [(slot.name, slot.claim) for _, slot in live]),
            listed_by=schedd.source,
            must_read=frozenset(view.source for view in views),
            blame=surplus[0][0].startd.source,
            severity="critical",
            lasted=math.inf if will_last else overlap,
            confidence="confirmed" if all(best.startd.ok for best, _ in live) else "probable",
            collector_ads=tuple(slot.name for _, slot in live),
            describe=partial(_describe, pool, schedd, job, live, surplus, overlap),
        )


def _is_live(pool: Snapshot, job: Job, best: BestSlots, slot: Slot) -> bool:
    # A run that is being vacated or has ended often overlaps the job's next run.
    reported = slot.claim != job.claim or best.time_in_activity(slot) > runs.FIRST_REPORT
    return (
        slot.state == "Claimed"
        and slot.activity not in ("Idle", "Cleaning")
        and slot.universe != PARALLEL_UNIVERSE
        and not slot.job_is_forged
        and not (reported and runs.has_no_process(pool, best, slot))
    )


def _shown_at_once(live: list[Run]) -> bool:
    """Returns whether each ad is a startd's own, or a copy sent after every run had begun."""
    last_start = max(
        best.read_from.moment(best.read_from.clock) - best.time_in_activity(slot)
        for best, slot in live
    )
    return all(
        not best.startd.cannot_be_asked
        or (not slot.may_lag and best.read_from.moment(slot.heard) >= last_start - 1)
        for best, slot in live
    )


def _describe(
    pool: Snapshot, schedd: ScheddView, job: Job, live: list[Run], surplus: list[Run], overlap: int
) -> Description:
    owned = f"the run on {job.slot}" if len(surplus) < len(live) else "none of them"
    destroys = "kills only the extra run, whose output no schedd would collect"
    names = [slot.name for _, slot in live]
    return Description(
        summary=f"Job {evidence.job_label(job.id)} runs on {' and '.join(names)} at once, so they "
        f"may overwrite each other's files; the schedd owns {owned}.",
        actions=[runs.vacate(best, slot, destroys) for best, slot in surplus],
        verify=[runs.ask_startd(s.machine, s.address) for best, s in live if not best.startd.ok],
        evidence=evidence.views(pool, surplus[0][1].name, job.id)
        | {"slots": names, "owned_by_schedd": job.slot if len(surplus) < len(live) else None},
        machine=surplus[0][1].machine,
        schedd=schedd.name,
        loss=runs.wasted(*(slot for _, slot in surplus)),
        age=overlap,
    )


CHECK = Check(
    name="duplicate_run",
    title="One job runs twice at once",
    suspect=suspect,
    repaired="if named",
    reads=("schedd", "slot"),
    unjudged=runs.unjudged,
)
