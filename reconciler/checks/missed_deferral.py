"""A deferred job's window has closed. HTCondor leaves it Idle for ever, and never holds it."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import idle_jobs
from reconciler.checks.common.check import Check
from reconciler.checks.common.idle_jobs import WaitingJobs
from reconciler.model import ages
from reconciler.model.action import DeferJobs
from reconciler.model.finding import Description, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import duration

# Several negotiation cycles, so that even a job with no window is matched in time.
_NOTICE = 300


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    missed = (each for each in pool.idle.judgements if each.missed_deferral)
    for jobs in idle_jobs.grouped(missed, lambda _: None):
        yield jobs.suspicion(partial(_describe, jobs), owned=jobs.owned(cause="missed"))


def _describe(jobs: WaitingJobs) -> Description:
    assert jobs.first.deferral
    closed = -jobs.first.deferral.closes_in
    purpose = f"If it is still of use, start it {duration(_NOTICE)} from now; if not, remove it:"
    return Description(
        summary=f"{jobs.label} missed its deferral window, which closed "
        f"{ages.growing(closed)} ago, and will stay Idle for ever.",
        actions=[DeferJobs(purpose, *jobs.selection, _NOTICE)],
        evidence=jobs.evidence | {"closed_for": closed},
        age=closed,
    )


CHECK = Check(
    name="missed_deferral",
    title="Deferred jobs missed their window",
    suspect=suspect,
    reads=("schedd",),
    analysis="idle_jobs",
    unjudged=idle_jobs.unjudged,
)
