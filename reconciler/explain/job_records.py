"""Reads what a schedd has recorded of one job, and adds it to the job's explanation."""

from collections.abc import Sequence

from msgspec import structs

from reconciler.explain import job_story
from reconciler.model.ads import AdQuery
from reconciler.model.explanation import Explanation
from reconciler.model.job_past import JobRecord
from reconciler.model.names import is_forged, number_of
from reconciler.model.source import Failure, Source, Target
from reconciler.model.text import classad_string
from reconciler.sources.queries.generic import ask_for_ads
from reconciler.sources.queries.history import HistoryQuery
from reconciler.sources.reader import Reader

_MOST_RECORDS = 100
# The same file has records of transfers, and of the beginnings of runs.
_END_OF_A_RUN = 'JobStatus isnt undefined && (EpochAdType is undefined || EpochAdType == "EPOCH")'


def ended(
    reader: Reader, schedds: Sequence[Target], constraint: str
) -> tuple[dict[Target, JobRecord], dict[Source, Failure]]:
    """Returns the last such job to leave each queue, and why any history could not be read."""
    limit = reader.settings.deadlines.schedd
    results = reader.workers.run([HistoryQuery(t, limit, "jobs", constraint, 1) for t in schedds])
    found = {r.target: job for r in results for job in r.value or () if _is_genuine(job)}
    return found, {result.target.source: result.failure for result in results if result.failure}


def explanation(reader: Reader, schedd: Target, job: JobRecord) -> Explanation:
    """Explains a job that only its schedd's history has."""
    ending, owner = job_story.ending(job), job.owner or None
    bare = Explanation(subject_type="job", subject=job.job, owner=owner, conclusion=ending)
    return _with_past(bare, reader, schedd, job)


def added_to(present: Explanation, reader: Reader, schedd: Target) -> Explanation:
    """Adds the past of a job that is in its queue, or has left it and is still on a slot."""
    if not (wanted := _constraint(present.subject)):
        return present
    query = AdQuery("schedd", "job", JobRecord, wanted)
    replies = ask_for_ads(reader.workers, [(query, schedd)], reader.settings.deadlines.of)
    if isinstance(queued := replies[query][schedd.source], Failure):
        return present.with_notes(f"Its past could not be read: {queued}.")
    if queued:
        return _with_past(present, reader, schedd, queued[0])
    if job := ended(reader, [schedd], wanted)[0].get(schedd):
        present = structs.replace(present, owner=job.owner or None)
        return _with_past(present.with_notes(job_story.ending(job)), reader, schedd, job)
    return present


def _with_past(of: Explanation, reader: Reader, schedd: Target, job: JobRecord) -> Explanation:
    records: list[JobRecord] = []
    could_be_read = True
    # Its own ad tells enough of a single run.
    if job.starts > 1:
        wanted = f"{_constraint(job.job) or 'false'} && {_END_OF_A_RUN}"
        older, limit = f"EpochWriteDate < {job.submitted}", reader.settings.deadlines.schedd
        query = HistoryQuery(schedd, limit, "runs", wanted, _MOST_RECORDS, older)
        [result] = reader.workers.run([query])
        records, could_be_read = result.value or [], not result.failure
    past = job_story.past_of(job, records)
    return structs.replace(of, past=past).with_notes(*job_story.gaps(past, could_be_read))


def _constraint(job_id: str) -> str:
    """Returns a constraint that takes no scan of a queue, or "" if the id is malformed."""
    cluster, _, process = number_of(job_id).partition(".")
    if not all(part.isascii() and part.isdecimal() for part in (cluster, process)):
        return ""
    # Job numbers repeat after a wiped spool. A history's helper cannot parse `one_of`.
    same_job = f"GlobalJobId == {classad_string(job_id)}"
    return f"ClusterId == {cluster} && ProcId == {process} && {same_job}"


def _is_genuine(job: JobRecord) -> bool:
    return not is_forged(job.job, f"{job.cluster}.{job.process}")
