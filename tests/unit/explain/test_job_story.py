"""How each run ended, from ads that live tests cannot bring about at will."""

import pytest

from reconciler.explain.job_story import ending, gaps, past_of
from reconciler.model.job_past import JobRecord

IDLE, RUNNING, REMOVED, COMPLETED, HELD = 1, 2, 3, 4, 5


def ad(status, starts=1, **fields):
    fields = {"started": 1000 * starts, "last_status": RUNNING} | fields
    return JobRecord(job="ap1#1.0#1", status=status, shadow_starts=starts, **fields)


def record(starts, **fields):
    return ad(RUNNING, starts, written=1000 * starts + 60, **fields)


def ends(job, *records):
    return [(run.outcome, run.reason) for run in past_of(job, records[::-1]).runs]


EXITED = {"completions": 1, "exit_code": 3}
VACATED = {"last_vacated": 1060, "by_signal": True, "exit_signal": 15}


@pytest.mark.parametrize(
    ("job", "end"),
    [
        # Before 23.8 there is no code.
        (ad(IDLE, **VACATED), ("evicted", None)),
        (ad(IDLE, vacate_code=1014, **VACATED), ("evicted", "the machine was drained")),
        (ad(IDLE, vacate_code=1014, vacate_reason="draining", **VACATED), ("evicted", "draining")),
        (ad(IDLE, vacate_code=13, vacate_reason="no input", **VACATED), ("evicted", "no input")),
        (ad(IDLE, vacate_code=13, vacate_reason="no input", holds=1), ("held", "no input")),
        (ad(HELD, hold_reason="on_exit_hold", holds=1, **EXITED), ("held", "on_exit_hold")),
        (ad(HELD, last_status=IDLE, hold_reason="later", holds=1, **VACATED), ("evicted", None)),
        (ad(REMOVED, last_status=IDLE, remove_reason="later", **VACATED), ("evicted", None)),
        (ad(IDLE, **EXITED), ("exited", "exit code 3")),
        # Its shadow was killed. The exit and the eviction are those of earlier runs.
        (ad(IDLE, 3, last_vacated=1060, **EXITED), ("unknown", None)),
    ],
)
def test_the_last_run_from_the_jobs_own_ad(job, end):
    assert ends(job) == [end]


def test_a_run_that_is_recorded_twice_is_listed_once():
    held = record(1, hold_reason="on_exit_hold", **EXITED)
    job = ad(RUNNING, 2, holds=1, server_time=2030, **EXITED)

    assert ends(job, record(1, **EXITED), held) == [("held", "on_exit_hold"), ("running", None)]
    assert [run.seconds for run in past_of(job, [held]).runs] == [60, 30]
    assert past_of(job, [held]).exit_code is None


def test_a_hold_is_not_laid_on_a_run_long_before_it():
    first = record(1, vacate_code=0, **VACATED)
    job = ad(HELD, 3, holds=1, hold_reason="memory")

    assert ends(job, first) == [("evicted", None), ("held", "memory")]
    assert next(gaps(past_of(job, [first]), True)).startswith("Not listed: 1 start,")


def test_times_that_an_owner_made_up_are_left_out():
    job = ad(
        COMPLETED, submitted=2**62, started=-5, completed=2**62, by_signal=True, exit_signal=999
    )
    past = past_of(job, [])

    assert (past.submitted, past.ended, past.runs[0].began, past.runs[0].seconds) == (None,) * 4
    assert ending(job).endswith("signal 999.")
