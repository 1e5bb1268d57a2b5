"""Jobs wait, and no negotiation cycle finishes."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import idle_jobs, negotiation, remedies
from reconciler.checks.check import Check
from reconciler.checks.negotiation import Stall
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import comment, counted, duration

# One finding lasts from when its ad goes stale to after that expires.
_KEY = "negotiator"


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    if not (stall := negotiation.stall(pool, grace)):
        return
    name = stall.ad.name if stall.ad else "negotiator"
    answered = [collector.source for collector in pool.collectors.values() if collector.answered]
    schedds = {Source("schedd", each.kind.schedd) for each in pool.idle.waiting(grace)}
    # A page stands when the last ad that dated the stall expires.
    standing = pool.memory.findings.get((CHECK.name, _KEY))
    has_paged = standing is not None and standing.finding.severity == "critical"
    yield Suspicion(
        subject=name,
        key=_KEY,
        same=(name, stall.ad.last_negotiation if stall.ad else 0),
        listed_by=answered[0],
        needs=frozenset(answered) | schedds if stall.ad else idle_jobs.collectors(pool) | schedds,
        blame=Source("negotiator", name),
        severity="critical",
        lasted=0 if stall.dated_by_jobs and not has_paged else stall.seconds,
        wait=grace if stall.undated else 0,
        explain=partial(_explain, pool, stall, grace),
    )


def _unjudged(pool: Snapshot) -> Iterator[str]:
    yield from idle_jobs.unjudged(pool)
    yield from negotiation.unjudged(pool, pool.idle.graces.get(CHECK.name, 0))


def _explain(pool: Snapshot, stall: Stall, grace: int) -> Explanation:
    jobs = sum(each.kind.idle_at_least(grace) for each in pool.idle.waiting(grace))
    waiting = f"{counted(jobs, 'job')} {'waits' if jobs == 1 else 'wait'}"
    machine = (stall.ad.machine or host_of(stall.ad.name)) if stall.ad else None
    if stall.ad:
        summary = f"Negotiator {stall.ad.name} has finished no cycle for {duration(stall.seconds)}"
    else:
        summary = (
            "No collector lists a negotiator, and none has been seen to work for "
            f"{duration(stall.seconds)}"
        )
    return Explanation(
        summary=f"{summary}, while {waiting}.",
        remedy=remedies.lines(
            comment(f"On {machine or 'the central manager'}, see where its log stops (read only):"),
            'tail -n 20 "$(condor_config_val NEGOTIATOR_LOG)"',
            comment("Then, as root, kill it, since it may be deaf to condor_restart. Its master"),
            comment("starts a new one, and running jobs are not affected."),
            "kill -KILL $(condor_who -quick | grep -oP '^NEGOTIATOR_PID = \\K[1-9][0-9]*')",
            comment("If it is not running at all: condor_on -daemon negotiator"),
        ),
        evidence={"jobs": jobs, "seconds": stall.seconds, "listed": stall.ad is not None},
        machine=machine,
    )


CHECK = Check(
    name="stalled_negotiator",
    title="The negotiator has stalled",
    suspect=suspect,
    reads=("schedd", "collector"),
    grace=900,
    analysis="idle_jobs",
    unjudged=_unjudged,
)
