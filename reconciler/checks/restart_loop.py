"""The schedd has started a job many times, and it has never executed."""

from collections.abc import Iterator
from functools import cache, partial

from reconciler.checks import evidence, remedies, runs
from reconciler.checks.check import Check
from reconciler.model.ads import Job, JobStatus
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import host_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import command, comment, shortened
from reconciler.model.views import ScheddView

NAME = "restart_loop"
# The schedd gives a match up after 2 shadow exceptions, and one lost claim can cost 5 starts.
MANY_STARTS = 10
# A policy that releases held jobs does so within this time. After it, the loop has stopped.
LONGEST_HOLD = 3600
HELD_ON_REQUEST = 1


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    runs_other_jobs = cache(partial(_runs_other_jobs, pool))
    for schedd in pool.schedds.values():
        for job in schedd.jobs.values():
            if job.shadow_starts < MANY_STARTS or not _never_executed(schedd, job):
                continue
            shared = _only_startd(pool, job)
            broken = shared if shared and not runs_other_jobs(shared) else None
            yield Suspicion(
                subject=job.id,
                same=None,
                listed_by=schedd.source,
                needs=frozenset({schedd.source}),
                blame=Source("startd", broken) if broken else schedd.source,
                jobs=(job.id,),
                explain=partial(_explain, pool, schedd, job, broken),
            )


def _only_startd(pool: Snapshot, job: Job) -> str | None:
    """Returns the one startd that the job is known to fail on, unless the job is at fault."""
    standing = pool.memory.findings.get((NAME, job.id))
    if _is_held_each_time(job) or (standing and standing.finding.blame.kind != "startd"):
        return None
    # A job's ad names only its last slot and its present one.
    startds = {startd_of(slot) for slot in (job.slot, job.last_slot) if slot}
    if standing:
        startds.add(standing.finding.blame.name)
    return startds.pop() if len(startds) == 1 and startds <= pool.slots.keys() else None


def _is_held_each_time(job: Job) -> bool:
    return 2 * job.holds >= job.shadow_starts


def _is_looping(schedd: ScheddView, job: Job) -> bool:
    if job.status == JobStatus.HELD:
        lately = schedd.age(job.entered_status) < LONGEST_HOLD
        return lately and job.hold_code != HELD_ON_REQUEST and _is_held_each_time(job)
    return job.status in (JobStatus.IDLE, JobStatus.RUNNING)


def _never_executed(schedd: ScheddView, job: Job) -> bool:
    if not (job.entered_status and _is_looping(schedd, job) and job.needs_slot):
        return False
    if not (job.executions or job.executing_since):
        return True
    # A starter announces the execution before it tries it, so one that then dies leaves both
    # marks. But its runs end at once, and it never reports an exit or the job's size.
    executing = job.running and job.executing
    if executing and job.executions <= 1:
        return False
    this_run = schedd.age(job.executing_since) if executing else 0
    brief = max(this_run, job.seconds_on_slots / job.shadow_starts) < runs.REPORT_DUE
    return brief and job.last_vacated > 0 and not (job.completions or job.memory_in_use)


def _runs_other_jobs(pool: Snapshot, startd: str) -> bool:
    best = pool.slots.get(startd)
    return best is not None and any(
        slot.job and (slot.processes or best.age(slot, slot.entered_activity) > runs.FIRST_REPORT)
        for slot in best.slots
    )


def _explain(pool: Snapshot, schedd: ScheddView, job: Job, broken: str | None) -> Explanation:
    machine = host_of(job.last_slot or job.slot) or "its last machine"
    reason = (job.hold_reason or job.last_hold_reason) if _is_held_each_time(job) else ""
    if reason:
        where = f"it is held and released again and again: {shortened(reason, 500).rstrip('.')}"
        remedy = remedies.lines(
            comment("On the submit host, as root or the job's owner, keep it held, and then mend"),
            comment("what the reason names. If it is still released, see SYSTEM_PERIODIC_RELEASE."),
            remedies.on_job("condor_qedit", schedd, job.id) + " PeriodicRelease false",
        )
    else:
        if broken:
            where = f"it keeps failing on {machine}, which runs no other job and is likely broken"
        else:
            where = f"it last failed on {machine}, but the cause may be the job's own"
        remedy = remedies.lines(
            comment(
                f"Read why in the StarterLog files of {machine}, in the directory that this names:"
            ),
            command("condor_config_val", "LOG"),
            comment("Meanwhile, on the submit host, as root or the job's owner, stop the loop."),
            comment("Nothing is lost; condor_release resumes the job."),
            remedies.on_job("condor_hold", schedd, job.id),
        )
    return Explanation(
        summary=f"Job {evidence.job_label(job.id)} has been started {job.shadow_starts:,} times "
        f"and has never executed; {where}.",
        remedy=remedy,
        evidence=evidence.views(pool, "", job.id)
        | {"starts": job.shadow_starts, "last_slot": job.last_slot, "hold_reason": reason or None},
        machine=machine if broken else None,
        schedd=schedd.name,
    )


CHECK = Check(
    name=NAME,
    title="Jobs start again and again and never execute",
    suspect=suspect,
    reads=("schedd",),
    unusual_jobs=f"NumShadowStarts >= {MANY_STARTS} && "
    f"(JobStatus <= 2 || JobStatus == 5 && time() - EnteredCurrentStatus < {LONGEST_HOLD}) && "
    "(JobCurrentStartExecutingDate =?= undefined || ResidentSetSize =?= undefined)",
)
