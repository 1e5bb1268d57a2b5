"""Jobs wait, and no negotiation cycle finishes."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import idle_jobs, negotiation
from reconciler.checks.common.check import Check
from reconciler.checks.common.negotiation import Stall
from reconciler.model import ages
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Loss, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Daemon
from reconciler.model.text import counted

# A fixed key keeps the finding open when the negotiator's stale ad expires.
_KEY = "negotiator"


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    if not (stall := negotiation.stall(pool, grace)):
        return
    name = stall.ad.name if stall.ad else "negotiator"
    collectors = [collector.source for collector in pool.collectors.values()]
    answered = list(filter(pool.answered, collectors))
    schedds = {Source("schedd", each.kind.schedd) for each in pool.idle.waiting(grace)}
    # A critical finding stays critical when the last ad that dated the stall expires.
    standing = pool.memory.findings.get((CHECK.name, _KEY))
    has_paged = standing is not None and standing.finding.severity == "critical"
    yield Suspicion(
        subject=Daemon(name, "negotiator"),
        key=_KEY,
        fingerprint=(name, stall.ad.last_negotiation if stall.ad else 0),
        listed_by=answered[0],
        must_read=frozenset(schedds.union(answered if stall.ad else collectors)),
        blame=Source("negotiator", name),
        severity="critical",
        lasted=0 if stall.dated_by_jobs and not has_paged else stall.seconds,
        wait=grace if stall.undated else 0,
        describe=partial(_describe, pool, stall, grace),
    )


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    yield from idle_jobs.unjudged(pool, grace)
    yield from negotiation.unjudged(pool, grace)


def _describe(pool: Snapshot, stall: Stall, grace: int) -> Description:
    jobs = sum(each.kind.idle_at_least(grace) for each in pool.idle.waiting(grace))
    waiting = f"{counted(jobs, 'job')} {'waits' if jobs == 1 else 'wait'}"
    machine = (stall.ad.machine or host_of(stall.ad.name)) if stall.ad else None
    if stall.ad:
        summary = (
            f"Negotiator {stall.ad.name} has finished no cycle for {ages.growing(stall.seconds)}"
        )
    else:
        summary = (
            "No collector lists a negotiator, and none has been seen to work for "
            f"{ages.growing(stall.seconds)}"
        )
    return Description(
        summary=f"{summary}, while {waiting}.",
        actions=[
            Inspect(
                f"On {machine or 'the central manager'}, see where its log stops",
                ('tail -n 20 "$(condor_config_val NEGOTIATOR_LOG)"',),
            ),
            Advice("Then restart it, or kill it if it is deaf to that; no job is harmed."),
        ],
        evidence={"jobs": jobs, "seconds": stall.seconds, "listed": stall.ad is not None},
        machine=machine,
        loss=Loss(jobs=jobs),
        age=stall.seconds,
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
