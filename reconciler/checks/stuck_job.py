"""A job stays for hours in a step that should pass, or in the queue, or runs and does nothing."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from reconciler.checks.common import evidence, lingering_jobs, queue_survey, runs
from reconciler.checks.common.check import Check
from reconciler.checks.common.queue_survey import Surveys
from reconciler.checks.common.remedies import on_jobs
from reconciler.model import ages
from reconciler.model.action import Advice, AnyAction, ForceRemoveJob, Inspect
from reconciler.model.ads import Job, JobStatus
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import FollowUp, Snapshot
from reconciler.model.text import command
from reconciler.model.views import ScheddView

NAME = "stuck_job"
Step = Literal["removed", "suspended", "starting", "transferring output", "finishing"]


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    yield from lingering_jobs.suspect(pool, _surveys(pool), grace)
    for schedd in pool.schedds.values():
        for job in schedd.jobs_in_detail():
            step, since = _step(job)
            if not (step and since) or schedd.age(since) < grace or since > schedd.clock:
                continue
            startd = pool.startd_of(job.slot) if job.slot else None
            # A run that its startd does not have is `phantom_job`.
            needs_its_run = step not in ("removed", "finishing")
            if needs_its_run and startd and startd.ok and job.id not in pool.slot_of_job:
                continue
            if step == "suspended" and job.id in pool.slot_of_job:
                continue
            yield Suspicion(
                subject=runs.subject(job),
                fingerprint=(step, job.run),
                listed_by=schedd.source,
                must_read=frozenset({schedd.source}),
                blame=schedd.source,
                describe=partial(_describe, pool, schedd, job, step, schedd.age(since)),
            )


def _surveys(pool: Snapshot) -> Surveys:
    return queue_survey.updated(pool, pool.memory.state(NAME, Surveys))


def _step(job: Job) -> tuple[Step | None, int]:
    if job.status == JobStatus.REMOVED:
        return None if job.leave_in_queue else "removed", job.entered_status
    if job.running and job.termination_pending and job.started:
        # No date says when it ended, but that was no later than this.
        return "finishing", job.started + job.committed_seconds
    if not job.running or not job.needs_slot or job.parallel or job.disconnected:
        return None, 0
    # Saved output that lacks the universe may lack the slot and the shadow too.
    if job.status == JobStatus.SUSPENDED and job.universe and not (job.slot and job.shadow_started):
        return "suspended", job.entered_status
    if job.status == JobStatus.TRANSFERRING_OUTPUT or job.transferring_output:
        # Both dates outlive the run, or the upload of a checkpoint, that set them.
        since = job.output_queued if job.transfer_queued else job.output_since
        if since >= job.started:
            return "transferring output", since
        return "transferring output", job.entered_status if job.status != JobStatus.RUNNING else 0
    if job.status == JobStatus.RUNNING and job.slot and job.started and not job.executing:
        return "starting", max(job.started, job.deferred_until)
    return None, 0


def _describe(pool: Snapshot, schedd: ScheddView, job: Job, step: Step, lasted: int) -> Description:
    what, actions = _diagnose(schedd, job, step, ages.growing(lasted))
    return Description(
        summary=f"Job {evidence.job_label(job.id)} {what}.",
        actions=actions,
        evidence=evidence.views(pool, job.slot, job.id)
        | {"stuck": step, "seconds": lasted, "in_transfer_queue": job.transfer_queued},
        machine=host_of(job.slot) or None,
        schedd=schedd.name,
        # All that shows it to be stuck is in its own ad, which its owner can edit.
        loss=runs.wasted(*runs.slots_held(pool, job.id), jobs=1, may_be_meant=True),
        age=lasted,
    )


def _diagnose(schedd: ScheddView, job: Job, step: Step, lasted: str) -> tuple[str, list[AnyAction]]:
    if step == "removed":
        what = f"was removed {lasted} ago and is still in the queue"
        # Forcing it out would leave the shadow, and the run with it.
        if job.slot and job.shadow_started:
            return what, [runs.kill_shadow(schedd, job, "ends the run of a removed job")]
        destroys = "leaves behind whatever still runs for it elsewhere"
        return what, [ForceRemoveJob(schedd.name, schedd.address, job.id, destroys=destroys)]
    if step == "suspended":
        return f"has been Suspended for {lasted}, with no shadow or slot to continue on", [
            Advice("condor_continue will not help. condor_hold and condor_release start it anew.")
        ]
    if step == "finishing":
        logs = on_jobs("condor_q", schedd.name, [job.id]) + " -af Iwd UserLog DAGManNodesLog"
        return f"ended {lasted} ago, and its shadow has still not recorded that", [
            Advice("Its shadow is probably waiting to write the job's event log."),
            Inspect("On the submit host, see which file, and who locks it", (logs, "lslocks")),
            Advice("Once the file can be written, the job completes, and nothing is lost."),
        ]
    if job.transfer_queued:
        limits = ("MAX_CONCURRENT_UPLOADS", "MAX_CONCURRENT_DOWNLOADS")
        commands = (
            on_jobs("condor_q", schedd.name, (), "-allusers", "-io"),
            command("condor_config_val", "-name", schedd.name, "-schedd", *limits),
        )
        return f"has been {step} for {lasted}, and waits in the transfer queue", [
            Inspect("See which transfers are ahead of it, and the limits", commands)
        ]
    what = f"has been transferring output from {job.slot} for {lasted}"
    if step == "starting":
        what = f"has been Running on {job.slot} for {lasted} without executing"
        what += "; it is transferring input" if job.transferring_input else ""
    destroys = "loses this run's work even if its data is still moving"
    return what, [runs.kill_shadow(schedd, job, destroys)]


CHECK = Check(
    name=NAME,
    title="Jobs are stuck",
    suspect=suspect,
    repaired="if named",
    reads=("schedd",),
    grace=6 * 3600,
    unusual_jobs="JobStatus != 2 ? JobStatus == 3 || JobStatus == 6 || JobStatus == 7 : "
    "TerminationPending =?= true || JobUniverse != 9 && (TransferringOutput =?= true || "
    "(JobCurrentStartExecutingDate ?: 0) < JobCurrentStartDate)",
    follow_ups=(
        FollowUp(queue_survey.QUERY, lambda p: queue_survey.due(p, p.memory.state(NAME, Surveys))),
    ),
    remember=_surveys,
)
