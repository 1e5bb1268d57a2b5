"""Groups one user's jobs by why they are not running. Pure."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from reconciler.checks.common.reason_codes import HoldCause, hold_cause
from reconciler.explain import idle_verdict
from reconciler.explain.lookup import UsersJob
from reconciler.model import members
from reconciler.model.ads import ON_A_SLOT, JobStatus, status_name
from reconciler.model.explanation import JobsOfOneCause
from reconciler.model.groups import gather
from reconciler.model.idle import Judgement, spans_of
from reconciler.model.names import number_of, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import counted, shortened

_LONGEST_MESSAGE = 400
_NUMBER = re.compile(r"\b\d[\d,.]*(?: (?:s|min|h|days)\b)?")
_BY_STATUS: dict[int, str] = {
    JobStatus.REMOVED: "It was removed, and its schedd has yet to clear it away.",
    JobStatus.COMPLETED: "It has finished, and stays in the queue, as for output to be fetched.",
    JobStatus.SUSPENDED: "Its machine's policy, or condor_suspend, has paused it.",
}


@dataclass(frozen=True, eq=False)
class _Alike:
    """Kinds of idle job that wait for one reason. It holds the oldest."""

    judgement: Judgement


# A sentence stands for itself.
type _Cause = str | HoldCause | _Alike


def of(pool: Snapshot, jobs: Sequence[UsersJob]) -> list[JobsOfOneCause]:
    """Returns the largest group first, and last the jobs that simply run."""
    judged = _judged(pool)
    groups = gather(
        ((schedd_of(job.job), job.status, _cause(pool, job, judged)), job) for job in jobs
    )
    causes = [_described(pool, cause, alike) for (*_, cause), alike in groups.items()]
    return sorted(causes, key=lambda each: (not each.reason, -each.jobs, each.oldest))


def in_sum(causes: Sequence[JobsOfOneCause], partial: bool) -> str:
    """Returns a sentence that counts the jobs. They are `partial` if a schedd was not read."""
    queues = "the queues that could be read" if partial else "the queues"
    states = Counter[str]()
    for each in causes:
        states[each.state] += each.jobs
    if not states:
        return f"No job in {queues}."
    counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    return f"{counted(states.total(), 'job')} in {queues}: {counts}."


def _judged(pool: Snapshot) -> dict[tuple[str, str], _Alike]:
    """Returns the group of each idle job, by its schedd and number."""
    by_job = {}
    for kinds in gather((_reason_of(each), each) for each in pool.idle.judgements).values():
        alike = _Alike(min(kinds, key=lambda each: each.kind.seniority))
        schedd = schedd_of(alike.judgement.kind.oldest)
        for span in (*each.kind.spans for each in kinds):
            for proc in range(span.first, span.last + 1):
                by_job[schedd, f"{span.cluster}.{proc}"] = alike
    return by_job


def _reason_of(job: Judgement) -> Hashable:
    """Returns all that decides a job's verdict, but for the numbers in it."""
    deferral, slots = job.deferral, job.breakdown
    if job.missed_deferral:
        return job.kind.schedd, "missed"
    if job.impasse:
        clauses = sorted(_NUMBER.sub("", blocker.clause) for blocker in job.impasse.blockers)
        return job.kind.schedd, job.on_schedd, job.flocks, tuple(clauses)
    limits = job.limits.reached or (job.limits.open, job.limits.neglect)
    return (
        job.kind.schedd,
        (job.on_schedd, job.parallel, job.unjudged, bool(job.hiding), bool(job.free_slot)),
        bool(deferral and deferral.opens_in > 0),
        _NUMBER.sub("", str((limits, slots and slots.obstacle))),
        slots and (bool(slots.free), bool(slots.clauses[-1].together), tuple(slots.short_of)),
    )


def _cause(pool: Snapshot, job: UsersJob, judged: dict[tuple[str, str], _Alike]) -> _Cause:
    if job.status == JobStatus.HELD:
        return hold_cause(job.hold_code, job.hold_subcode, job.hold_reason)
    if job.status == JobStatus.IDLE:
        return judged.get((schedd_of(job.job), number_of(job.job))) or _unjudged(pool, job)
    if job.may_be_disconnected and (run := pool.job(job.job)) and run.running and run.disconnected:
        return "Its shadow has lost contact with its machine, so it may not be running at all."
    if job.transfer_queued and job.status in ON_A_SLOT:
        return "It has a slot, and waits for its turn in its schedd's queue of file transfers."
    return _BY_STATUS.get(job.status, "")


def _unjudged(pool: Snapshot, job: UsersJob) -> str:
    if job.is_started_elsewhere:
        return "Cannot tell: it is a grid or routed job, which the negotiator does not see."
    schedd = pool.schedd_of(job.job)
    if schedd is None or not schedd.ok or schedd.source in pool.idle.failed:
        return "Cannot tell: its schedd or the collector stopped answering."
    if Source("schedd", schedd.name) in pool.idle.unfinished:
        return "Cannot tell: there was no time for so many kinds of job. Explain it alone."
    if pool.idle.skipped:
        return "Cannot tell: its expressions may be too large or slow to try. Explain it alone."
    return "It is no longer idle, or it has no Requirements."


def _described(pool: Snapshot, cause: _Cause, jobs: list[UsersJob]) -> JobsOfOneCause:
    oldest = min(jobs, key=lambda job: (job.entered_status, len(job.job), job.job))
    match cause:
        case _Alike(judgement):
            # The verdict has the numbers of this job.
            oldest = next((job for job in jobs if job.job == judgement.kind.oldest), oldest)
            reason = idle_verdict.of_judged(pool, judgement)
        case HoldCause():
            words, message = str(cause), shortened(oldest.hold_reason, _LONGEST_MESSAGE)
            reason = f"Held because {words}." + (f' HTCondor says: "{message}".' if message else "")
        case _:
            reason = cause
    return JobsOfOneCause(
        state=status_name(oldest.status).lower(),
        jobs=len(jobs),
        schedd=schedd_of(oldest.job),
        reason=reason,
        oldest=oldest.job,
        seconds=max(0, oldest.server_time - (oldest.entered_status or oldest.server_time)),
        members=members.ranges(spans_of((job.job, 0) for job in jobs)),
    )
