"""A job and a free slot match each other, and yet the job does not start."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import evidence, idle_jobs, negotiation, remedies
from reconciler.checks.check import Check
from reconciler.checks.idle_jobs import Alike
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.idle import FreeSlot, Hiding, Judgement
from reconciler.model.names import host_of, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure
from reconciler.model.text import command, comment, duration

# No attribute dates an edit to a job, so `run` watches for two negotiation cycles.
_WATCH = 120


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    stall_grace = pool.idle.graces.get("stalled_negotiator")
    if stall_grace is not None and negotiation.stall(pool, stall_grace):
        return
    able = [each for each in pool.idle.waiting(0) if _could_start(each, pool)]
    hidden = [each for each in able if each.hiding]
    starved = [each for each in able if not each.hiding and _matched_for(each) >= grace]
    for jobs in idle_jobs.alike(hidden, _differing) + idle_jobs.alike(starved, _differing, grace):
        named = jobs.first.hiding is not None
        yield jobs.suspicion(
            also_needs=[each.source for each in pool.collectors.values() if each.ok],
            confidence="confirmed" if named else "probable",
            wait=0 if named or not pool.memory.daemons else min(grace, _WATCH),
            explain=partial(_explain, jobs),
        )


def _could_start(judgement: Judgement, pool: Snapshot) -> bool:
    if not judgement.free_slot or judgement.policy:
        return False
    # A slot that is free only in a collector's copy is `stale_ad` or `ghost_ad`.
    startd = pool.startd_of(judgement.free_slot.name)
    if startd and startd.ok:
        slot = pool.named(startd.slots, judgement.free_slot.name)
        return slot is not None and slot.state in ("Unclaimed", "Backfill")
    return not startd or startd.failure not in (Failure.REFUSED, Failure.REPLACED)


def _matched_for(judgement: Judgement) -> int:
    return min(judgement.waited, judgement.free_slot.matched_for) if judgement.free_slot else 0


def _differing(judgement: Judgement) -> list[str]:
    return sorted(judgement.hiding.differences) if judgement.hiding else []


def _explain(jobs: Alike) -> Explanation:
    slot, hiding = jobs.first.free_slot, jobs.first.hiding
    assert slot
    if hiding:
        return _explain_hidden(jobs, slot, hiding)
    matched, rejection = _matched_for(jobs.first), jobs.kind.rejection
    return Explanation(
        summary=f"{jobs.label} and the free slot {slot.name} have matched each other for "
        f"{duration(matched)}, and no policy that can be seen holds the job back.",
        remedy=remedies.lines(
            comment("See what the negotiator makes of it, and its owner's share (read only):"),
            jobs.on_oldest("condor_q", "-better-analyze"),
            command("condor_userprio", "-all"),
            comment("Then look for the job in the NegotiatorLog, and the slot in the SchedLog."),
        ),
        evidence=jobs.evidence
        | {
            "slot": slot.name,
            "matched_for": matched,
            "last_rejection": rejection.reason if rejection else None,
        },
        machine=host_of(slot.name),
        schedd=jobs.kind.schedd,
    )


def _explain_hidden(jobs: Alike, slot: FreeSlot, hiding: Hiding) -> Explanation:
    other, names = hiding.behind.job, " and ".join(list(hiding.differences)[:5])
    deferral, schedd = jobs.first.deferral, jobs.kind.schedd
    closing = f"; its deferral window closes in {duration(deferral.closes_in)}" if deferral else ""
    return Explanation(
        summary=f"{jobs.label} could start on {slot.name} but is never offered: it shares "
        f"autocluster {jobs.kind.autocluster} with the rejected job {evidence.job_label(other)}, "
        f"though they differ in {names}{closing}.",
        remedy=remedies.lines(
            comment("On the submit host, as the owner or root, put it ahead of the owner's other"),
            comment("jobs. This replaces its priority, and nothing is lost."),
            jobs.on_jobs("condor_prio", "-p", "1000000"),
            comment(f"For good, have the schedd tell jobs apart by {names}: undo any"),
            comment("SIGNIFICANT_ATTRIBUTES or REMOVE_SIGNIFICANT_ATTRIBUTES in its settings."),
        ),
        evidence=jobs.evidence
        | {
            "slot": slot.name,
            "hidden_behind": other,
            "differs_in": list(hiding.differences),
            "views": {
                f"job {number_of(job)}": {
                    name: pair[n] for name, pair in hiding.differences.items()
                }
                for n, job in enumerate((jobs.kind.oldest, other))
            },
        },
        schedd=schedd,
    )


CHECK = Check(
    name="starved_job",
    title="Jobs wait beside free slots",
    suspect=suspect,
    reads=("schedd", "collector"),
    grace=900,
    analysis="idle_jobs",
    unjudged=idle_jobs.unjudged,
)
