"""Says in a sentence why an idle job has not started. Pure."""

from reconciler.checks import unmatchable_job
from reconciler.model.idle import Breakdown, Judgement
from reconciler.model.names import number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import counted, duration


def of_idle_job(pool: Snapshot, job: str, breakdown: Breakdown | None) -> str:
    judgement = next(iter(pool.idle.judgements), None)
    if judgement is None or breakdown is None:
        if job in pool.idle.skipped:
            return "Cannot tell: its expressions are too large, too deep or too slow to evaluate."
        if pool.idle.failed:
            return "Cannot tell: its schedd or the collector stopped answering."
        return "It is no longer idle, or another system than the negotiator starts it."
    deferral = judgement.deferral
    if deferral and deferral.missed:
        return (
            f"Its deferral window closed {duration(deferral.closes_in)} ago: it will never start."
        )
    if judgement.impasse:
        return f"{_impossible(pool, judgement)}: {unmatchable_job.why(judgement.impasse)}."
    if judgement.parallel and not breakdown.clauses[-1].together:
        return (
            f"{_impossible(pool, judgement)}: it is a parallel job, and no slot that would "
            "otherwise match is dedicated to its schedd."
        )
    if deferral and deferral.opens_in > 0:
        return f"Deferred: it cannot be matched for another {duration(deferral.opens_in)}."
    if judgement.hiding:
        return (
            f"It matches a free slot, but is hidden behind job "
            f"{number_of(judgement.hiding.behind.job)} in its autocluster."
        )
    return _waiting(judgement, breakdown)


def _impossible(pool: Snapshot, judgement: Judgement) -> str:
    if judgement.on_schedd:
        return "Its schedd cannot start it"
    if not all(collector.ok for collector in pool.collectors.values()):
        return "Cannot tell, since a collector is unread or refilling. Of the slots that are listed"
    if pool.elastic or judgement.flocks:
        return "No such slot at present"
    return "No slot could run it even if the pool were empty"


def _waiting(judgement: Judgement, breakdown: Breakdown) -> str:
    if judgement.on_schedd:
        return "It runs on its schedd, and waits its turn there."
    if breakdown.short_of:
        taken = " and ".join(breakdown.short_of).lower()
        return f"It matches, and cores are free but their {taken} is taken."
    able = counted(breakdown.clauses[-1].together, "slot")
    free = f"{breakdown.free:,} could take it now" if breakdown.free else "none can take it now"
    doubtful = [row for row in breakdown.clauses if row.uncertain]
    if doubtful and not breakdown.free:
        row = doubtful[0]
        return f"It may match {able}, but {free}, and `{row.clause}` {row.uncertain}."
    if judgement.parallel:
        return (
            f"It is a parallel job, and starts only once every node has a slot: {able} "
            f"dedicated to its schedd could run a node, and {free}."
        )
    policy = f" It may be held back: {judgement.policy}." if judgement.policy else ""
    return f"It matches, waiting its turn: {able} could run it, and {free}.{policy}"
