"""Tells when a problem of jobs is no longer their owner's alone."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from reconciler.model.finding import OwnedJobs, Suspicion, id_of
from reconciler.model.groups import gather
from reconciler.model.silence import About, covering
from reconciler.model.snapshot import Snapshot

LEAST_OWNERS = 3
LEAST_JOBS = 100


def reasons(suspicions: Sequence[Suspicion], check: str, pool: Snapshot) -> dict[str, str]:
    """Returns why an administrator should look, by the identity of each suspicion that needs it.

    Silenced jobs keep their own grade, but make nobody else's cause widespread.
    """
    owned = {each.identity: each.owned for each in suspicions if each.owned}
    silences = pool.silences(datetime.now(UTC)) if owned else []
    silenced = {
        each.identity
        for each in (suspicions if silences else ())
        if each.owned and covering(silences, _about(each, each.owned.owner, check, pool))
    }
    of_heard = _reasons([jobs for key, jobs in owned.items() if key not in silenced], pool)
    of_all = _reasons([*owned.values()], pool) if silenced else of_heard
    found = {
        key: (of_all if key in silenced else of_heard).get(jobs) for key, jobs in owned.items()
    }
    return {key: why for key, why in found.items() if why}


def _about(suspicion: Suspicion, owner: str, check: str, pool: Snapshot) -> About:
    """Returns the names that silence it. Only an open finding lists the jobs of a group."""
    if standing := pool.memory.findings.get((check, suspicion.identity)):
        return About.finding(standing.finding)
    finding_id = id_of(check, suspicion.identity)
    return About(check, suspicion.subject.name, None, suspicion.blame.name, owner, finding_id)


def _reasons(groups: Sequence[OwnedJobs], pool: Snapshot) -> dict[OwnedJobs, str]:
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
