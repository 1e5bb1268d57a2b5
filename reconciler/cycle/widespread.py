"""Tells when a problem of jobs is no longer their owner's alone."""

from collections import Counter
from collections.abc import Sequence

from reconciler.model.finding import OwnedJobs
from reconciler.model.groups import gather
from reconciler.model.snapshot import Snapshot

LEAST_OWNERS = 3
LEAST_JOBS = 100


def reasons(groups: Sequence[OwnedJobs], pool: Snapshot) -> dict[OwnedJobs, str]:
    """Returns why an administrator should look, for those of one check's groups that need it."""
    found: dict[OwnedJobs, str] = {}
    waiting = _waiting_jobs(pool) if groups else {}
    for alike in gather((each.cause, each) for each in groups).values():
        owners = {each.owner for each in alike if each.owner}
        for schedd, here in gather((each.schedd, each) for each in alike).items():
            jobs = sum(each.jobs for each in here)
            of_all = max(jobs, waiting.get(schedd, 0))
            if len(owners) >= LEAST_OWNERS:
                found |= dict.fromkeys(here, f"{len(owners):,} owners have jobs with this cause")
            elif jobs >= LEAST_JOBS and 2 * jobs >= of_all:
                share = f"{jobs:,} of the schedd's {of_all:,} waiting jobs"
                found |= dict.fromkeys(here, f"{share} have this cause")
    return found


def _waiting_jobs(pool: Snapshot) -> dict[str, int]:
    """Returns each schedd's idle and held jobs. Its ad may be older than the last submission."""
    idle = Counter[str]()
    for each in pool.idle.judgements:
        idle[each.kind.schedd] += len(each.kind.idle_for)
    waiting = dict(idle)
    for name in pool.schedds:
        if listed := pool.schedd_ad(name):
            waiting[name] = max(idle[name], listed[1].idle_jobs) + listed[1].held_jobs
    return waiting
