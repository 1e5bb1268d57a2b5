"""A job and a free slot match each other, and yet the job does not start."""

from collections.abc import Iterator
from functools import partial
from math import inf

from reconciler.checks.common import evidence, idle_jobs, negotiation
from reconciler.checks.common.check import Check
from reconciler.checks.common.idle_jobs import WaitingJobs
from reconciler.model import ages
from reconciler.model.action import Advice, EditJobs, Inspect
from reconciler.model.finding import Description, Suspicion
from reconciler.model.idle import RECENT, FreeSlot, Hiding, Judgement
from reconciler.model.names import host_of, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source
from reconciler.model.text import counted

# No attribute dates an edit to a job, so `run` watches for two negotiation cycles.
_WATCH = 120
# So many hopeless jobs can use up a submitter's time in each cycle.
_MANY = 1000


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    able = [j for j in _beside_free_slots(pool, grace) if not (j.limits.reached or j.limits.open)]
    hidden = idle_jobs.grouped((each for each in able if each.hiding), _differing)
    starved = idle_jobs.grouped((each for each in able if not each.hiding), _differing, grace)
    for jobs in hidden + starved:
        yield jobs.suspicion(
            also_read=pool.complete_collectors(),
            confidence="confirmed" if jobs.first.hiding else "probable",
            wait=0 if jobs.first.hiding or not pool.memory.daemons else min(grace, _WATCH),
            describe=partial(_describe, pool, jobs),
        )


def likely_causes(pool: Snapshot, judgement: Judgement) -> list[str]:
    causes = list(judgement.limits.neglect)
    # A rejection from before the slot came free shows nothing.
    rejection = judgement.kind.rejection
    if rejection is None or rejection.ago > min(RECENT, judgement.matched_for or RECENT):
        causes += _jobs_ahead(pool, judgement)
    if not negotiation.is_listed(pool):
        causes.append("no collector lists a negotiator")
    return causes


def _jobs_ahead(pool: Snapshot, judgement: Judgement) -> Iterator[str]:
    kind, hopeless, waiting = judgement.kind, 0, 0
    for each in pool.idle.judgements:
        same_owner = (each.kind.schedd, each.kind.owner) == (kind.schedd, kind.owner)
        if same_owner and each is not judgement and not (each.on_schedd or each.parallel):
            older = each.kind.idle_at_least(kind.idle_for[0])
            hopeless += older if each.impasse or each.missed_deferral else 0
            waiting += 0 if each.free_slot or each.limits.reached else older
    partly = "at least " if Source("schedd", kind.schedd) in pool.idle.unfinished else ""

    def ahead(count: int, which: str) -> str:
        return f"{partly}{counted(count, 'job')} of the same owner that {which} are ahead of it"

    offers, setting = min(judgement.limits.offers, default=(inf, ""))
    at_most = f"its schedd offers the negotiator only {offers:,} at a time ({setting})"
    if hopeless >= offers:
        yield f"{ahead(hopeless, 'no slot can run')}, and {at_most}"
    elif judgement.free_slot and waiting >= offers:
        yield f"{ahead(waiting, 'no free slot can take')}, and {at_most}"
    elif judgement.free_slot and hopeless >= _MANY:
        yield f"{ahead(hopeless, 'no slot can run')}, and may use up the negotiator's time for them"


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    yield from idle_jobs.unjudged_on_slots(pool, grace)
    waiting = _beside_free_slots(pool, grace)
    yield from idle_jobs.jobs_that(
        (f"may be held back by a limit that could not be tried: {each.limits.open[0]}", each)
        for each in waiting
        if each.limits.open and not each.limits.reached
    )


def _beside_free_slots(pool: Snapshot, grace: int) -> list[Judgement]:
    """Returns the jobs that could have started, or are hidden."""
    stall_grace = pool.idle.graces.get("stalled_negotiator")
    if stall_grace is not None and negotiation.stall(pool, stall_grace):
        return []
    long_enough = (j for j in pool.idle.waiting(0) if j.hiding or j.matched_for >= grace)
    return [each for each in long_enough if _could_start(each, pool)]


def _could_start(judgement: Judgement, pool: Snapshot) -> bool:
    if not judgement.free_slot or judgement.parallel:
        return False
    # A slot that is free only in a collector's copy is `stale_ad` or `ghost_ad`.
    startd = pool.startd_of(judgement.free_slot.name)
    if startd and startd.ok:
        slot = pool.own_ad(judgement.free_slot.name)
        return slot is not None and slot.state in ("Unclaimed", "Backfill")
    return not startd or startd.failure not in (Failure.REFUSED, Failure.REPLACED)


def _differing(judgement: Judgement) -> list[str]:
    return sorted(judgement.hiding.differences) if judgement.hiding else []


def _describe(pool: Snapshot, jobs: WaitingJobs) -> Description:
    slot, hiding = jobs.first.free_slot, jobs.first.hiding
    assert slot
    if hiding:
        return _describe_hidden(jobs, slot, hiding)
    matched, rejection = jobs.first.matched_for, jobs.kind.rejection
    causes, untried = likely_causes(pool, jobs.first), jobs.first.limits.unread
    seen = (
        f"The negotiator rejected it {ages.growing(rejection.ago)} ago: {rejection.reason}."
        if rejection
        else "It has no rejection from the negotiator."
    )
    seen += f" Likely cause: {'; '.join(causes)}." if causes else ""
    seen += f" Not tried: {'; '.join(untried)}." if untried else ""
    return Description(
        summary=f"{jobs.label} and the free slot {slot.name} have matched each other for "
        f"{ages.growing(matched)}, and no policy that can be seen holds the job back. {seen}",
        actions=[
            Inspect(
                "See what the negotiator makes of it, and its owner's share",
                (jobs.better_analyze(), "condor_userprio -all"),
            ),
            Advice("Then look for the job in the NegotiatorLog, and the slot in the SchedLog."),
        ],
        evidence=jobs.evidence
        | {
            "slot": slot.name,
            "matched_for": matched,
            "last_rejection": rejection.reason if rejection else None,
            "likely_causes": causes,
            "limits_not_tried": list(untried),
        },
        machine=host_of(slot.name),
        age=matched,
    )


def _describe_hidden(jobs: WaitingJobs, slot: FreeSlot, hiding: Hiding) -> Description:
    other, names = hiding.behind.job, " and ".join(list(hiding.differences)[:5])
    ahead = "To put it ahead of its owner's other jobs, replace its priority:"
    deferral = jobs.first.deferral
    closing = (
        f"; its deferral window closes in {ages.shrinking(deferral.closes_in)}" if deferral else ""
    )
    return Description(
        summary=f"{jobs.label} could start on {slot.name} but is never offered: it shares "
        f"autocluster {jobs.kind.autocluster} with the rejected job {evidence.job_label(other)}, "
        f"though they differ in {names}{closing}.",
        actions=[
            EditJobs(ahead, *jobs.selection, (("JobPrio", "1000000"),)),
            Advice(f"For good, have the schedd tell jobs apart by {names}: undo any"),
            Advice("SIGNIFICANT_ATTRIBUTES or REMOVE_SIGNIFICANT_ATTRIBUTES in its settings."),
        ],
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
        age=jobs.first.matched_for,
    )


CHECK = Check(
    name="starved_job",
    title="Jobs wait beside free slots",
    suspect=suspect,
    reads=("schedd", "collector"),
    grace=900,
    analysis="idle_jobs",
    unjudged=_unjudged,
)
