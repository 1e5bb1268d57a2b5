"""The groups of jobs that `stuck_job` reports: they can come by the thousand."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from reconciler.checks.common import evidence, remedies, runs
from reconciler.checks.common.queue_survey import Lingering, Step, Surveys
from reconciler.model import ages, members
from reconciler.model.action import Advice, Inspect
from reconciler.model.ads import JobStatus
from reconciler.model.finding import Description, Suspicion, digest
from reconciler.model.groups import gather
from reconciler.model.idle import spans_of
from reconciler.model.names import host_of, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.subject import JobGroup
from reconciler.model.text import counted
from reconciler.model.views import ScheddView

# Fewer jobs than this say nothing about their machine.
_LEAST_SHARING = 3
# For each step: what the job does, what to do about it, and the attributes that show it.
_WORDING: dict[Step, tuple[str, str, str]] = {
    "completed": (
        "completed {} ago, and has still not been cleared from the queue",
        "Look in the log of the gridmanager or job router that manages it, or else in SchedLog.",
        "Managed ManagedManager JobFinishedHookDone",
    ),
    "kept": (
        "completed {} ago, and its LeaveJobInQueue still keeps it in the queue",
        "The owner should fetch any output, and set LeaveJobInQueue to false with condor_qedit.",
        "CompletionDate LeaveJobInQueue",
    ),
    "no CPU": (
        "is Running, and has used next to no CPU for {}",
        "The owner should see what it waits for with condor_ssh_to_job, or remove it.",
        "RemoteHost RemoteUserCpu RemoteSysCpu",
    ),
}


def suspect(pool: Snapshot, surveys: Surveys, grace: int) -> Iterator[Suspicion]:
    for name, survey in surveys.by_schedd.items():
        if not (schedd := pool.schedds[name]).ok:
            continue
        present = [each for each in survey.lingering if _is_still_so(pool, schedd, each)]
        overdue = [each for each in present if each.seconds >= grace]
        at_fault = _machines_at_fault(pool, schedd, present, grace)
        for machine, jobs in at_fault.items():
            yield _suspicion(pool, schedd, jobs, machine)
        explained = {each.job for jobs in at_fault.values() for each in jobs}
        others = (each for each in overdue if each.job not in explained)
        for jobs in gather(((each.owner, each.step), each) for each in others).values():
            yield _suspicion(pool, schedd, jobs, "")


def _is_still_so(pool: Snapshot, schedd: ScheddView, was: Lingering) -> bool:
    """Returns whether what the last scan saw may still hold. A running job is read each cycle."""
    if was.step != "no CPU":
        return True
    job = schedd.jobs.get(was.job)
    if not job or job.status != JobStatus.RUNNING or job.shadow_started != was.shadow_started:
        return False
    startd = pool.startd_of(job.slot) if job.slot else None
    # A run that its startd does not have is `phantom_job`.
    return not (job.disconnected or (startd and startd.ok and job.id not in pool.slot_of_job))


def _machines_at_fault(
    pool: Snapshot, schedd: ScheddView, present: Sequence[Lingering], grace: int
) -> dict[str, list[Lingering]]:
    """Returns the machines on which most jobs have stopped, though not by one owner's design."""
    quiet = {each.job: each for each in present if each.step == "no CPU"}
    on_machine = gather(
        (host_of(slot).lower(), each)
        for each in quiet.values()
        if each.seconds >= grace and (slot := schedd.jobs[each.job].slot) and pool.startd_of(slot)
    )
    shared = {machine: jobs for machine, jobs in on_machine.items() if len(jobs) >= _LEAST_SHARING}
    if not shared:
        return {}
    running = Counter(host_of(job.slot).lower() for job in schedd.jobs.values() if job.running)
    working = gather(
        (_cluster(job.id), host_of(job.slot).lower())
        for job in schedd.jobs.values()
        if job.status == JobStatus.RUNNING
        and job.id not in quiet
        and schedd.age(job.shadow_started) >= grace
    )

    def work_elsewhere(machine: str, jobs: list[Lingering]) -> bool:
        clusters = {_cluster(each.job) for each in jobs}
        return any(other != machine for each in clusters for other in working.get(each, ()))

    return {
        machine: jobs
        for machine, jobs in shared.items()
        if 2 * len(jobs) >= running[machine]
        and (len({each.owner for each in jobs}) > 1 or work_elsewhere(machine, jobs))
    }


def _cluster(job_id: str) -> str:
    return number_of(job_id).partition(".")[0]


def _suspicion(
    pool: Snapshot, schedd: ScheddView, jobs: list[Lingering], machine: str
) -> Suspicion:
    # Not the longest wait, which each report of a starter can pass on to another job.
    first = min(jobs, key=lambda each: [part.zfill(20) for part in number_of(each.job).split(".")])
    blame = schedd.source
    if machine and (startd := pool.startd_of(schedd.jobs[first.job].slot)):
        blame = startd.source
    return Suspicion(
        subject=JobGroup(first.job, first.owner),
        key=f"{schedd.name} {machine or digest((first.owner, first.step))}",
        fingerprint=first.job,
        listed_by=schedd.source,
        must_read=frozenset({schedd.source}),
        blame=blame,
        # They are not `owned`: however many jobs sleep or are kept, their owners chose that.
        severity="warning" if machine or first.step == "completed" else "notice",
        describe=partial(_describe, pool, schedd, first, jobs, machine),
    )


def _describe(
    pool: Snapshot, schedd: ScheddView, first: Lingering, jobs: list[Lingering], machine: str
) -> Description:
    what, advice, attributes = _WORDING[first.step]
    owners = {each.owner for each in jobs}
    label = evidence.group_label(first.job, first.owner, len(jobs))
    summary = f"{label} {what.format(ages.growing(first.seconds))}."
    if machine:
        whose = f"of {counted(len(owners), 'owner')}"
        summary = (
            f"On {machine}, {len(jobs):,} jobs {whose} have used next to no CPU for "
            f"{ages.growing(min(each.seconds for each in jobs))}"
            f"{'' if len(owners) > 1 else ', unlike others of their cluster'}."
        )
        advice = f"On {machine}, look for a hung file system, and for processes in state D."
    # The cores of jobs that sleep by design are their owner's to spend.
    slots = [*runs.slots_held(pool, each.job) for each in jobs] if machine else []
    show = remedies.on_jobs("condor_q", schedd.name, [first.job], "-allusers")
    return Description(
        summary=summary,
        actions=[Advice(advice), Inspect("To see for yourself", (f"{show} -af:lr {attributes}",))],
        evidence={
            "stuck": first.step,
            "seconds": first.seconds,
            "jobs": len(jobs),
            "members": members.ranges(spans_of((each.job, 0) for each in jobs)),
        }
        | ({"owner": first.owner} if len(owners) == 1 else {}),
        machine=machine or None,
        schedd=schedd.name,
        loss=runs.wasted(
            *slots, jobs=len(jobs) if first.step == "no CPU" else 0, may_be_meant=True
        ),
        age=first.seconds,
    )
