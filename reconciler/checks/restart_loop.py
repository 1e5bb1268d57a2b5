"""The schedd has started a job many times, and it has never executed."""

from collections.abc import Iterator
from functools import cache, partial

from msgspec import field

from reconciler.checks.common import evidence, interrupted_jobs, job_constraints, runs
from reconciler.checks.common.check import Check
from reconciler.checks.common.interrupted_jobs import INTERRUPTED, InterruptedJob
from reconciler.model.action import AnyAction, HoldJobs, Inspect
from reconciler.model.finding import Description, Loss, Suspicion
from reconciler.model.memory import CheckState
from reconciler.model.names import host_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import QueuedJob
from reconciler.model.views import ScheddView

NAME = "restart_loop"
# The schedd gives a match up after 2 shadow exceptions, and one lost claim can cost 5 starts.
MANY_STARTS = 10


class FailedOn(CheckState, frozen=True):
    """For each job in a loop, up to two startds that it has failed on. Its ad keeps no list."""

    startds: dict[str, list[str]] = field(default_factory=dict)


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    runs_other_jobs = cache(partial(_runs_other_jobs, pool))
    for schedd, job in _looping(pool):
        startds = _failed_on(pool, job)
        on_one = len(startds) == 1 and startds[0] in pool.slots
        broken = on_one and not runs_other_jobs(startds[0])
        yield Suspicion(
            subject=QueuedJob(job.id),
            listed_by=schedd.source,
            must_read=frozenset({schedd.source}),
            blame=Source("startd", startds[0]) if broken else schedd.source,
            describe=partial(_describe, pool, schedd, job, broken),
        )


def _looping(pool: Snapshot) -> Iterator[tuple[ScheddView, InterruptedJob]]:
    for schedd, job in interrupted_jobs.of(pool):
        # Those are for `held_job`.
        held = job.held or job.is_held_each_time
        if job.shadow_starts >= MANY_STARTS and job.needs_slot and not (held or job.has_executed):
            yield schedd, job


def _remember(pool: Snapshot) -> FailedOn:
    before = pool.memory.state(NAME, FailedOn).startds
    startds = {job: each for job, each in before.items() if pool.memory.suspects(NAME, job)}
    return FailedOn(startds | {job.id: _failed_on(pool, job) for _, job in _looping(pool)})


def _failed_on(pool: Snapshot, job: InterruptedJob) -> list[str]:
    before = pool.memory.state(NAME, FailedOn).startds.get(job.id, ())
    return sorted({*before, *(startd_of(slot) for slot in (job.slot, job.last_slot) if slot)})[:2]


def _runs_other_jobs(pool: Snapshot, startd: str) -> bool:
    best = pool.slots[startd]
    return any(
        slot.job and (slot.processes or best.time_in_activity(slot) > runs.FIRST_REPORT)
        for slot in best.slots
    )


def _describe(pool: Snapshot, schedd: ScheddView, job: InterruptedJob, broken: bool) -> Description:
    machine = host_of(job.last_slot or job.slot) or "its last machine"
    stop = "To stop the loop, hold the job until condor_release resumes it:"
    logs = f"Read why in the StarterLog files of {machine}, in the directory that this names"
    actions: list[AnyAction] = [
        Inspect(logs, ("condor_config_val LOG",)),
        HoldJobs(stop, schedd.name, job_constraints.of_job(job.id)),
    ]
    if broken:
        where = f"it keeps failing on {machine}, which runs no other job and is likely broken"
    else:
        where = f"it last failed on {machine}, but the cause may be the job's own"
    return Description(
        summary=f"Job {evidence.job_label(job.id)} has been started {job.shadow_starts:,} times "
        f"and has never executed; {where}.",
        actions=actions,
        evidence=evidence.views(pool, "", job.id)
        | {"starts": job.shadow_starts, "last_slot": job.last_slot},
        machine=machine if broken else None,
        schedd=schedd.name,
        loss=Loss(jobs=1),
    )


CHECK = Check(
    name=NAME,
    title="Jobs start again and again and never execute",
    suspect=suspect,
    reads=("schedd",),
    queries=(INTERRUPTED,),
    remember=_remember,
)
