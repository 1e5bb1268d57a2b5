"""A deferred job's window has closed. HTCondor leaves it Idle for ever, and never holds it."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import idle_jobs, remedies
from reconciler.checks.check import Check
from reconciler.checks.idle_jobs import Alike
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import comment, duration

# Several negotiation cycles, so that even a job with no window is matched in time.
_NOTICE = 300


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    missed = (each for each in pool.idle.judgements if each.missed_deferral)
    for jobs in idle_jobs.alike(missed, lambda _: None):
        yield jobs.suspicion(partial(_explain, jobs))


def _explain(jobs: Alike) -> Explanation:
    assert jobs.first.deferral
    closed = -jobs.first.deferral.closes_in
    remedy = [
        comment(
            f"On the submit host, as the owner or root, start it {duration(_NOTICE)} from now."
        ),
        comment("If it is no use late, remove it with condor_rm instead."),
        f'{jobs.on_jobs("condor_qedit", "DeferralTime")} "$(($(date +%s) + {_NOTICE}))"',
    ]
    if jobs.count > len(jobs.kind.jobs):
        remedy.append(comment("The other jobs like it need the same change."))
    return Explanation(
        summary=f"{jobs.label} missed its deferral window, which closed {duration(closed)} ago, "
        "and will stay Idle for ever.",
        remedy=remedies.lines(*remedy),
        evidence=jobs.evidence | {"closed_for": closed},
        schedd=jobs.kind.schedd,
    )


CHECK = Check(
    name="missed_deferral",
    title="Deferred jobs missed their window",
    suspect=suspect,
    reads=("schedd",),
    analysis="idle_jobs",
    unjudged=idle_jobs.unjudged,
)
