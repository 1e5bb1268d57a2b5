"""Says in a sentence why an idle job has not started. Pure."""

from reconciler.checks import starved_job, unmatchable_job
from reconciler.checks.common import negotiation
from reconciler.explain.lookup import Entry
from reconciler.model.idle import Breakdown, Judgement
from reconciler.model.names import number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import counted, duration, shortened


def of_idle_job(pool: Snapshot, job: Entry) -> str:
    if job.is_started_elsewhere:
        return _started_elsewhere(job)
    judgement = next(iter(pool.idle.judgements), None)
    if judgement is None:
        if job.job in pool.idle.skipped:
            return "Cannot tell: its expressions are too large, too deep or too slow to evaluate."
        if pool.idle.failed:
            return "Cannot tell: its schedd or the collector stopped answering."
        if pool.idle.unfinished:
            return "Cannot tell: there was no time to judge it."
        return "It is no longer idle, or it has no Requirements."
    return of_judged(pool, judgement)


def of_judged(pool: Snapshot, judgement: Judgement) -> str:
    deferral, breakdown = judgement.deferral, judgement.breakdown
    if deferral and deferral.missed:
        return (
            f"Its deferral window closed {duration(deferral.closes_in)} ago: it will never start."
        )
    if judgement.impasse:
        return f"{_impossible(pool, judgement)}: {unmatchable_job.why(judgement.impasse)}."
    if breakdown is None and judgement.unjudged:
        return f"Cannot tell: it {judgement.unjudged}."
    if judgement.parallel and breakdown and not breakdown.clauses[-1].together:
        return (
            f"{_impossible(pool, judgement)}: it is a parallel job, and no slot that would "
            "otherwise match is dedicated to its schedd."
        )
    if deferral and deferral.opens_in > 0:
        return f"Deferred: it cannot be matched for another {duration(deferral.opens_in)}."
    if judgement.limits.reached:
        return f"It is held back by a limit: {'; '.join(judgement.limits.reached)}."
    if judgement.hiding:
        return (
            f"It matches a free slot, but is hidden behind job "
            f"{number_of(judgement.hiding.behind.job)} in its autocluster."
        )
    untried = judgement.limits.open + judgement.limits.unread
    rest = f" Not tried: {'; '.join(untried)}." if untried else ""
    waiting = _waiting(pool, judgement, breakdown) if breakdown else _uncounted(pool, judgement)
    return waiting + rest


def _uncounted(pool: Snapshot, judgement: Judgement) -> str:
    """Returns what is known of one of many kinds of job, whose slots were not counted."""
    now = "one is free" if judgement.free_slot else "none can take it now"
    causes = _stall(pool) or starved_job.likely_causes(pool, judgement)
    but = f", but {'; '.join(causes)}" if causes else ""
    return f"It may match some slots, and {now}{but}. For more, explain it alone."


def _started_elsewhere(job: Entry) -> str:
    if not job.in_grid_universe:
        manager = shortened(job.managed_by, 80) or "another system"
        return f"Cannot tell: {manager} has taken it over, and the negotiator does not see it."
    if job.grid_down_since:
        return "It is a grid job, and its gridmanager cannot reach the remote system."
    status = shortened(job.grid_status, 80)
    seen = f"which calls it {status}" if status else "which has reported no status for it yet"
    return f"Cannot tell: it is a grid job, and waits for a remote system, {seen}."


def _impossible(pool: Snapshot, judgement: Judgement) -> str:
    if judgement.on_schedd:
        return "Its schedd cannot start it"
    if not pool.complete_collectors():
        return "Cannot tell, since a collector is unread or refilling. Of the slots that are listed"
    if not all(collector.ok for collector in pool.collectors.values()):
        return (
            "No slot could run it, unless only a collector that is unread or refilling knows of it"
        )
    if pool.elastic or judgement.flocks:
        return "No such slot at present"
    return "No slot could run it even if the pool were empty"


def _waiting(pool: Snapshot, judgement: Judgement, breakdown: Breakdown) -> str:
    # "Waiting its turn" is said only if every clause and every limit was tried and holds.
    obstacle, slots = breakdown.obstacle, breakdown.clauses[-1].together
    if judgement.on_schedd:
        if obstacle:
            return f"It would run on its schedd, but {obstacle}."
        return "It would run on its schedd, and nothing that was tried holds it back."
    able = counted(slots, "slot")
    free = f"{breakdown.free:,} could take it now" if breakdown.free else "none can take it now"
    if not slots:
        return f"It is held back by a limit: {obstacle}."
    if obstacle and not breakdown.free:
        return f"It may match {able}, but {free}: {obstacle}."
    if judgement.parallel:
        return _parallel(breakdown, able, free)
    if causes := _stall(pool) or starved_job.likely_causes(pool, judgement):
        return f"It matches {able}, and {free}, but {'; '.join(causes)}."
    if breakdown.short_of:
        taken = " and ".join(breakdown.short_of).lower()
        return f"It matches, and cores are free but their {taken} is taken."
    if judgement.limits.open or judgement.limits.unread:
        return f"It matches {able}, and {free}."
    if judgement.free_slot and judgement.matched_for >= pool.idle.graces.get("starved_job", 900):
        return (
            f"It has matched the free slot {judgement.free_slot.name} for "
            f"{duration(judgement.matched_for)}, and nothing that was tried holds it back."
        )
    return f"It matches, waiting its turn: {able} could run it, and {free}."


def _parallel(breakdown: Breakdown, able: str, free: str) -> str:
    needs = (
        f"It is a parallel job, and starts only once every node has a slot: {able} "
        f"dedicated to its schedd could run a node, and {free}."
    )
    if breakdown.nodes > breakdown.room_for_nodes:
        return (
            f"{needs} It cannot start even if they empty, since it wants "
            f"{counted(breakdown.nodes, 'node')} and they hold {breakdown.room_for_nodes:,}."
        )
    return f"{needs} Its schedd may be saving them for an earlier parallel job."


def _stall(pool: Snapshot) -> list[str]:
    grace = pool.idle.graces.get("stalled_negotiator")
    if grace is not None and (stall := negotiation.stall_of_listed(pool, grace)):
        return [f"the negotiator has finished no cycle for {duration(stall.seconds)}"]
    return []
