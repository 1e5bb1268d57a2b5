"""The schedd has started a job many times, and it has never executed."""

from collections.abc import Iterator
from functools import cache, partial

from msgspec import field

from reconciler.checks.common import evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model.action import AnyAction, EditJobs, HoldJobs, Inspect
from reconciler.model.ads import AdQuery, Job, JobStatus
from reconciler.model.finding import Description, Loss, Suspicion
from reconciler.model.memory import CheckState
from reconciler.model.names import host_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import QueuedJob
from reconciler.model.text import shortened
from reconciler.model.views import ScheddView

NAME = "restart_loop"
# The schedd gives a match up after 2 shadow exceptions, and one lost claim can cost 5 starts.
MANY_STARTS = 10
# A policy that releases held jobs does so within this time. After it, the loop has stopped.
LONGEST_HOLD = 3600
HELD_ON_REQUEST = 1


class RestartedJob(Job, frozen=True):
    executions: int = field(default=0, name="NumJobStarts")
    completions: int = field(default=0, name="NumJobCompletions")
    last_vacated: int = field(default=0, name="LastVacateTime")
    seconds_on_slots: float = field(default=0, name="RemoteWallClockTime")
    memory_in_use: int = field(default=0, name="ResidentSetSize")
    holds: int = field(default=0, name="NumHolds")
    hold_reason: str = field(default="", name="HoldReason")
    last_hold_reason: str = field(default="", name="LastHoldReason")

    @property
    def is_held_each_time(self) -> bool:
        return 2 * self.holds >= self.shadow_starts


RESTARTED = AdQuery(
    "schedd",
    "job",
    RestartedJob,
    f"NumShadowStarts >= {MANY_STARTS} && (JobStatus <= 2 || JobStatus == 5 && "
    f"HoldReasonCode =!= {HELD_ON_REQUEST} && time() - EnteredCurrentStatus < {LONGEST_HOLD}) && "
    "(JobCurrentStartExecutingDate =?= undefined || ResidentSetSize =?= undefined)",
)


class FailedOn(CheckState, frozen=True):
    """For each job in a loop, up to two startds that it has failed on. Its ad keeps no list."""

    startds: dict[str, list[str]] = field(default_factory=dict)


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    runs_other_jobs = cache(partial(_runs_other_jobs, pool))
    for schedd, job in _looping(pool):
        startds = _failed_on(pool, job)
        on_one = len(startds) == 1 and startds[0] in pool.slots and not job.is_held_each_time
        broken = on_one and not runs_other_jobs(startds[0])
        yield Suspicion(
            subject=QueuedJob(job.id),
            listed_by=schedd.source,
            must_read=frozenset({schedd.source}),
            blame=Source("startd", startds[0]) if broken else schedd.source,
            describe=partial(_describe, pool, schedd, job, broken),
        )


def _looping(pool: Snapshot) -> Iterator[tuple[ScheddView, RestartedJob]]:
    for source, jobs in pool.answers(RESTARTED).items():
        schedd = pool.schedds[source.name]
        for job in jobs:
            # Of a job whose ad cannot be parsed, it is not known whether it has executed.
            unknown = job.withheld or job.is_forged
            stays_held = job.status == JobStatus.HELD and not job.is_held_each_time
            if job.needs_slot and not (unknown or stays_held or _has_executed(schedd, job)):
                yield schedd, job


def _remember(pool: Snapshot) -> FailedOn:
    before = pool.memory.state(NAME, FailedOn).startds
    startds = {job: each for job, each in before.items() if pool.memory.suspects(NAME, job)}
    return FailedOn(startds | {job.id: _failed_on(pool, job) for _, job in _looping(pool)})


def _failed_on(pool: Snapshot, job: RestartedJob) -> list[str]:
    before = pool.memory.state(NAME, FailedOn).startds.get(job.id, ())
    return sorted({*before, *(startd_of(slot) for slot in (job.slot, job.last_slot) if slot)})[:2]


def _has_executed(schedd: ScheddView, job: RestartedJob) -> bool:
    if not (job.executions or job.executing_since):
        return False
    # A starter announces the execution before it tries it, so one that then dies leaves both
    # marks. But its runs end at once, and it never reports an exit or the job's size.
    executing = job.running and job.executing
    if executing and job.executions <= 1:
        return True
    this_run = schedd.age(job.executing_since) if executing else 0
    brief = max(this_run, job.seconds_on_slots / (job.shadow_starts or 1)) < runs.REPORT_DUE
    return not (brief and job.last_vacated > 0) or bool(job.completions or job.memory_in_use)


def _runs_other_jobs(pool: Snapshot, startd: str) -> bool:
    best = pool.slots[startd]
    return any(
        slot.job and (slot.processes or best.time_in_activity(slot) > runs.FIRST_REPORT)
        for slot in best.slots
    )


def _describe(pool: Snapshot, schedd: ScheddView, job: RestartedJob, broken: bool) -> Description:
    machine = host_of(job.last_slot or job.slot) or "its last machine"
    reason = (job.hold_reason or job.last_hold_reason) if job.is_held_each_time else ""
    resumable = "That stops the loop. Nothing is lost; condor_release resumes the job."
    logs = f"Read why in the StarterLog files of {machine}, in the directory that this names"
    actions: list[AnyAction] = [
        Inspect(logs, ("condor_config_val LOG",)),
        HoldJobs(schedd.name, (job.id,), destroys=resumable),
    ]
    if reason:
        where = f"it is held and released again and again: {shortened(reason, 500).rstrip('.')}"
        stays = (
            "It then stays held, unless SYSTEM_PERIODIC_RELEASE frees it. Mend the reason first."
        )
        actions = [EditJobs(schedd.name, (job.id,), "PeriodicRelease", "false", destroys=stays)]
    elif broken:
        where = f"it keeps failing on {machine}, which runs no other job and is likely broken"
    else:
        where = f"it last failed on {machine}, but the cause may be the job's own"
    return Description(
        summary=f"Job {evidence.job_label(job.id)} has been started {job.shadow_starts:,} times "
        f"and has never executed; {where}.",
        actions=actions,
        evidence=evidence.views(pool, "", job.id)
        | {"starts": job.shadow_starts, "last_slot": job.last_slot, "hold_reason": reason or None},
        machine=machine if broken else None,
        schedd=schedd.name,
        loss=Loss(jobs=1),
    )


CHECK = Check(
    name=NAME,
    title="Jobs start again and again and never execute",
    suspect=suspect,
    reads=("schedd",),
    queries=(RESTARTED,),
    remember=_remember,
)
