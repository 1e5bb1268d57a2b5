"""A job starts, runs and is thrown off again and again, and keeps nothing."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field

from reconciler.checks.common import evidence, interrupted_jobs, remedies
from reconciler.checks.common.check import Check
from reconciler.checks.common.interrupted_jobs import INTERRUPTED, LOOP, InterruptedJob
from reconciler.checks.common.reason_codes import EVICTIONS, eviction_code
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Loss, OwnedJobs, Suspicion
from reconciler.model.groups import gather
from reconciler.model.memory import CheckState
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import QueuedJob
from reconciler.model.text import duration

NAME = "eviction_loop"
_UNKNOWN = "its ad does not say why, but the machine's StartLog may"


class _Past(Struct, frozen=True, array_like=True):
    """What a job's ad no longer tells."""

    # The code of its last eviction, which the schedd deletes when the next run starts.
    code: int = 0
    # Its progress, and its evictions and seconds on slots when that was first seen.
    progress: tuple[int | None, int] = (None, 0)
    evictions: int = 0
    seconds: float = 0


class Evicted(CheckState, frozen=True):
    jobs: dict[str, _Past] = field(default_factory=dict)


class _Loop(NamedTuple):
    schedd: Source
    job: InterruptedJob
    # Since its last checkpoint, if it has made one.
    evictions: int
    seconds: float
    code: int


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    loops = [each for each in _loops(pool) if each.evictions >= LOOP and each.seconds >= grace]
    last_on = gather(((each.code, each.job.owner), each.job.last_machine) for each in loops)
    at_fault = interrupted_jobs.machines_at_fault(
        pool,
        ((code, interrupted_jobs.shared(on), owner) for (code, owner), on in last_on.items()),
    )
    for loop in loops:
        job = loop.job
        broken = (loop.code, job.last_machine) in at_fault
        yield Suspicion(
            subject=QueuedJob(job.id),
            listed_by=loop.schedd,
            must_read=frozenset({loop.schedd}),
            blame=loop.schedd,
            severity="notice",
            owned=OwnedJobs(
                owner=job.owner,
                schedd=loop.schedd.name,
                # Two reasons that are not known need not be one.
                cause=loop.code or job.owner,
                jobs=1,
                machine_at_fault=broken,
            ),
            describe=partial(_describe, pool, loop, broken),
        )


def _loops(pool: Snapshot) -> Iterator[_Loop]:
    for schedd, job, past in _evicted(pool):
        if job.may_still_loop:
            lost = job.evictions - past.evictions, job.seconds_on_slots - past.seconds
            yield _Loop(schedd, job, *lost, past.code)


def _evicted(pool: Snapshot) -> Iterator[tuple[Source, InterruptedJob, _Past]]:
    before = pool.memory.state(NAME, Evicted).jobs
    for schedd, job in interrupted_jobs.of(pool):
        # Those are for `restart_loop` and `held_job`.
        if not job.has_executed or job.held or job.is_held_each_time:
            continue
        if job.needs_slot and job.evictions >= LOOP and not _may_keep_its_work(job):
            yield schedd.source, job, _past(job, before.get(job.id, _Past()))


def _may_keep_its_work(job: InterruptedJob) -> bool:
    # Every job has CommittedSlotTime. Saved output that lacks it may lack the checkpoints too.
    unknown = job.committed_slot_seconds is None
    return unknown or job.completions > 0 or job.transfers_when.upper() == "ON_EXIT_OR_EVICT"


def _past(job: InterruptedJob, before: _Past) -> _Past:
    code = eviction_code(job.vacate_code, job.vacates_by_reason or {}) or before.code
    progress = job.checkpoint, job.committed_seconds
    if progress == before.progress:
        return _Past(code, progress, before.evictions, before.seconds)
    return _Past(code, progress, job.evictions, job.seconds_on_slots)


def _remember(pool: Snapshot) -> Evicted:
    read = {source.name for source in pool.answers(INTERRUPTED)}
    unread = {
        job: past
        for job, past in pool.memory.state(NAME, Evicted).jobs.items()
        if (schedd := pool.schedd_of(job)) and schedd.name not in read
    }
    return Evicted(unread | {job.id: past for _, job, past in _evicted(pool)})


def _describe(pool: Snapshot, loop: _Loop, broken: bool) -> Description:
    job, machine = loop.job, loop.job.last_machine
    core_hours = loop.seconds * max(1, job.cpus) / 3600
    why = EVICTIONS[loop.code].words if loop.code in EVICTIONS else None
    kept = "since its last checkpoint" if job.checkpoint is not None else "and has kept nothing"
    said = [
        f"{evidence.group_label(job.id, job.owner, 1)} has been thrown off its slot "
        f"{loop.evictions:,} times {kept}: {why or _UNKNOWN}.",
        f"Its runs last {duration(loop.seconds / loop.evictions)} on average, and have cost "
        f"{core_hours:,.{1 if core_hours >= 1 else 3}f} core-hours.",
    ]
    if broken:
        said.append(f"{machine} does the same to another owner's jobs, and is likely at fault.")
    elif machine:
        said.append(f"It last ran on {machine}.")
    advice = (
        f"Look at the eviction policy and the StartLog of {machine}."
        if broken
        else "The owner should make the job shorter, let it checkpoint, or choose other machines."
    )
    log = remedies.on_jobs("condor_q", loop.schedd.name, [job.id], "-allusers")
    return Description(
        summary=" ".join(said),
        actions=[
            Advice(advice),
            Inspect(
                "To see its last eviction, and the event log that has them all",
                (f"{log} -af:l LastRemoteHost VacateReason UserLog",),
            ),
        ],
        evidence=evidence.views(pool, "", job.id)
        | {
            "evictions": loop.evictions,
            "core_hours": round(core_hours, 4),
            "cause": why,
            "vacate_code": loop.code or None,
            "last_slot": job.last_slot,
        },
        machine=machine if broken else None,
        schedd=loop.schedd.name,
        loss=Loss(jobs=1),
        age=loop.seconds,
    )


CHECK = Check(
    name=NAME,
    title="Jobs are evicted again and again and keep nothing",
    suspect=suspect,
    reads=("schedd",),
    grace=1800,
    queries=(INTERRUPTED,),
    remember=_remember,
)
