"""Tells a job's past from its latest ad and the records of its runs. Pure."""

import signal
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import zip_longest

from reconciler.checks.common.reason_codes import EVICTIONS
from reconciler.model.ads import ON_A_SLOT, JobStatus
from reconciler.model.finding import timestamp
from reconciler.model.job_past import JobPast, JobRecord, Outcome, Run
from reconciler.model.text import counted, shortened

_LONGEST_MESSAGE = 400
# Of VacateReasonCode. Those below the first are hold codes.
_FIRST_VACATE_CODE, _JOB_REMOVED = 1000, 1023
# An owner can write any number into a job.
_YEAR_3000 = 32_503_680_000
_SIGNALS = {each.value: each.name for each in signal.Signals}


def past_of(job: JobRecord, records: Sequence[JobRecord]) -> JobPast:
    """Takes the records newest first."""
    completed, removed = job.status == JobStatus.COMPLETED, job.status == JobStatus.REMOVED
    return JobPast(
        submitted=_time(job.submitted),
        starts=job.starts,
        seconds_on_slots=int(job.seconds_on_slots),
        holds=job.holds,
        last_hold_reason=_message(job.hold_reason or job.last_hold_reason),
        last_evicted=_time(max(each.last_vacated for each in (job, *records))),
        runs=list(_runs(job, records)),
        ended=_time(job.completed or job.entered_status) if completed or removed else None,
        exit_code=job.exit_code if completed and not job.by_signal else None,
        exit_signal=job.exit_signal if completed and job.by_signal else None,
        remove_reason=_message(job.remove_reason) if removed else None,
    )


def ending(job: JobRecord) -> str:
    """Returns how a job that has left its queue ended."""
    if job.status == JobStatus.REMOVED:
        return f"It was removed: {_message(job.remove_reason) or 'no reason was given'}."
    if job.status == JobStatus.COMPLETED and (how := _exit(job)):
        return f"It has left the queue, and ended with {how}."
    return "It has left the queue, and its history does not say how it ended."


def gaps(past: JobPast, could_be_read: bool) -> Iterator[str]:
    """Yields a note if some runs are not listed."""
    if (missing := past.starts - len(past.runs)) > 0:
        why = (
            "only the recent part of its schedd's epoch history is searched, if it keeps one"
            if could_be_read
            else "its schedd keeps no epoch history, or would not show it"
        )
        yield (
            f"Not listed: {counted(missing, 'start')}, since {why}. "
            "JOB_EPOCH_HISTORY sets one, and is on by default from HTCondor 23.10."
        )


def _runs(job: JobRecord, records: Sequence[JobRecord]) -> Iterator[Run]:
    # A run that exits and is then held is recorded twice.
    by_number = {record.starts: record for record in reversed(records)}
    if job.status in ON_A_SLOT and job.starts > 1 and job.last_slot and not by_number:
        # All that a running job's ad has kept of the run before.
        number, slot = job.starts - 1, job.last_slot
        yield Run(
            number=number, slot=slot, began=None, seconds=None, outcome="unknown", reason=None
        )
    if job.starts > 0:
        by_number.setdefault(job.starts, job)
    ads = [by_number[number] for number in sorted(by_number)]
    for ad, later in zip_longest(ads, ads[1:], fillvalue=job):
        outcome, reason = _outcome(ad, later)
        end = _end(ad)
        yield Run(
            number=ad.starts,
            slot=ad.slot or ad.last_slot or None,
            began=_time(ad.started),
            seconds=end - ad.started if 0 < ad.started <= end else None,
            outcome=outcome,
            reason=_message(reason),
        )


def _end(ad: JobRecord) -> int:
    if ad.written:
        return ad.written
    if ad.status in ON_A_SLOT:
        return ad.server_time
    if ad.last_vacated >= ad.started:
        return ad.last_vacated
    return ad.completed or (ad.entered_status if ad.last_status in ON_A_SLOT else 0)


def _outcome(ad: JobRecord, later: JobRecord) -> tuple[Outcome, str]:
    """Returns how the run that `ad` describes ended. `later` is the next ad that is known."""
    # A record is written while the job still counts as running.
    if ad.status in ON_A_SLOT and not ad.written:
        return "running", ""
    is_last = later.starts == ad.starts
    # The job's own ad may be of a hold or removal that came while it was idle.
    by_this_run = bool(ad.written) or ad.last_status in ON_A_SLOT
    if ad.hold_reason and by_this_run:
        return "held", ad.hold_reason
    code = ad.vacate_code
    if code is None and ad.last_vacated <= ad.started:
        # A killed shadow leaves no mark, and an earlier run's exit code stays.
        exited = ad.completions and (ad.written or ad.completions >= ad.starts)
        return ("exited", _exit(ad)) if exited or ad.completed else ("unknown", "")
    # A failure with a hold code may also be tried again without a hold.
    if code and code < _FIRST_VACATE_CODE and later.holds > (ad.holds if ad.written else 0):
        return "held", ad.vacate_reason
    # Before HTCondor 24 a shadow is not told that the job was held or removed.
    untold = not code and not ad.vacate_reason
    removed = is_last and later.status == JobStatus.REMOVED and later.last_status in ON_A_SLOT
    if code == _JOB_REMOVED or (untold and removed):
        return "removed", ad.vacate_reason or later.remove_reason
    if code == 0 and untold and later.holds == ad.holds + 1 and later.starts <= ad.starts + 1:
        return "held", later.hold_reason or later.last_hold_reason
    return "evicted", ad.vacate_reason or (EVICTIONS[code].words if code in EVICTIONS else "")


def _exit(ad: JobRecord) -> str:
    if not ad.by_signal:
        return "" if ad.exit_code is None else f"exit code {ad.exit_code}"
    name = _SIGNALS.get(ad.exit_signal or 0)
    return f"signal {ad.exit_signal}" + (f" ({name})" if name else "") if ad.exit_signal else ""


def _message(text: str) -> str | None:
    return shortened(text, _LONGEST_MESSAGE) or None


def _time(seconds: int) -> str | None:
    return timestamp(datetime.fromtimestamp(seconds, UTC)) if 0 < seconds < _YEAR_3000 else None
