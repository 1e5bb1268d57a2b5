"""A job stays for hours in a step that should pass: leaving the queue, starting, or finishing."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from reconciler.checks import evidence, remedies
from reconciler.checks.check import Check
from reconciler.model.ads import Job, JobStatus
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import command, comment, duration
from reconciler.model.views import ScheddView

Step = Literal["removed", "starting", "transferring output", "finishing"]


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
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
            yield Suspicion(
                subject=job.id,
                same=(step, job.run),
                identity=(step, job.shadow_starts),
                listed_by=schedd.source,
                needs=frozenset({schedd.source}),
                blame=schedd.source,
                jobs=(job.id,),
                slots=(job.slot,) if job.slot else (),
                explain=partial(_explain, pool, schedd, job, step, schedd.age(since)),
            )


def _step(job: Job) -> tuple[Step | None, int]:
    """The step that the job is in, and when that began."""
    if job.status == JobStatus.REMOVED:
        return None if job.leave_in_queue else "removed", job.entered_status
    if job.running and job.termination_pending and job.started:
        # No date says when it ended, but that was no later than this.
        return "finishing", job.started + job.committed_seconds
    if not job.running or not job.needs_slot or job.parallel or job.disconnected:
        return None, 0
    if job.status == JobStatus.TRANSFERRING_OUTPUT or job.transferring_output:
        # Both dates outlive the run, or the upload of a checkpoint, that set them.
        since = job.output_queued if job.transfer_queued else job.output_since
        if since >= job.started:
            return "transferring output", since
        return "transferring output", job.entered_status if job.status != JobStatus.RUNNING else 0
    if job.status == JobStatus.RUNNING and job.slot and job.started and not job.executing:
        return "starting", max(job.started, job.deferred_until)
    return None, 0


def _explain(pool: Snapshot, schedd: ScheddView, job: Job, step: Step, lasted: int) -> Explanation:
    summary = f"Job {evidence.job_label(job.id)} "
    if step == "removed":
        summary += f"was removed {duration(lasted)} ago and is still in the queue."
        remedy = remedies.lines(
            comment("On its submit host, as root or its owner, drop it from the queue."),
            comment("That skips its clean-up: whatever still runs for it elsewhere is left there."),
            remedies.on_job("condor_rm", schedd, job.id, "-forcex"),
        )
        # Forcing it out would leave the shadow, and the run with it.
        if job.slot and job.shadow_started:
            remedy = remedies.kill_shadow(schedd, job.id, "That ends its run, as was intended.")
    elif step == "finishing":
        summary += f"ended {duration(lasted)} ago, and its shadow has still not recorded that."
        remedy = remedies.lines(
            comment("Its shadow is probably waiting to write the job's event log. On the submit"),
            comment("host, see which file that is, and who holds a lock on it (read only):"),
            remedies.on_job("condor_q", schedd, job.id) + " -af Iwd UserLog DAGManNodesLog",
            command("lslocks"),
            comment("Once the file can be written, the job completes, and nothing is lost."),
        )
    elif job.transfer_queued:
        summary += f"has been {step} for {duration(lasted)}, and waits in the transfer queue."
        limits = ("MAX_CONCURRENT_UPLOADS", "MAX_CONCURRENT_DOWNLOADS")
        remedy = remedies.lines(
            comment("See which transfers are ahead of it, and the limits (read only):"),
            command("condor_q", "-name", schedd.name, "-allusers", "-io"),
            command("condor_config_val", "-name", schedd.name, "-schedd", *limits),
        )
    else:
        if step == "starting":
            summary += f"has been Running on {job.slot} for {duration(lasted)} without executing"
            summary += "; it is transferring input." if job.transferring_input else "."
        else:
            summary += f"has been transferring output from {job.slot} for {duration(lasted)}."
        remedy = remedies.kill_shadow(
            schedd,
            job.id,
            "Do so only if no data is moving: the job starts anew, and this run's work is lost.",
        )
    return Explanation(
        summary=summary,
        remedy=remedy,
        evidence=evidence.views(pool, job.slot, job.id)
        | {"stuck": step, "seconds": lasted, "in_transfer_queue": job.transfer_queued},
        machine=host_of(job.slot) or None,
        schedd=schedd.name,
    )


CHECK = Check(
    name="stuck_job",
    title="Jobs are stuck",
    suspect=suspect,
    reads=("schedd",),
    grace=6 * 3600,
    unusual_jobs="JobStatus != 2 ? JobStatus == 3 || JobStatus == 6 : "
    "JobUniverse != 9 && (TransferringOutput =?= true || TerminationPending =?= true || "
    "(JobCurrentStartExecutingDate ?: 0) < JobCurrentStartDate)",
)
