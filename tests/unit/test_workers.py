"""An answer that comes in parts arrives whole or not at all."""

import time

import pytest

from reconciler.model.source import Failure, Source, Target
from reconciler.sources.live.client import LiveClient
from reconciler.workers.batches import Workers
from tests.support.counting import Count


@pytest.mark.parametrize(
    ("spoilt", "failure"),
    [
        (Count(parts=2, then="fails"), Failure.CUT_OFF),
        (Count(parts=2, then="crashes"), Failure.CRASHED),
        (Count(parts=2, then="hangs", deadline=2), Failure.TIMED_OUT),
    ],
)
def test_the_parts_before_a_failure_reach_no_answer(spoilt, failure):
    first, second = Workers(LiveClient()).run([spoilt, Count(parts=3)])

    assert (first.value, first.failure) == (None, failure)
    assert (second.value, second.failure) == (Count(parts=3).whole, None)


def test_a_parent_that_is_held_up_does_not_time_the_daemon_out():
    long, short = (
        Count(parts=20, deadline=3),
        Count(parts=0, target=Target(Source("schedd", "ap2"), "ap2")),
    )

    def held_up(done):
        time.sleep(long.deadline + 1 if done == 1 else 0)

    result, _ = Workers(LiveClient()).run([long, short], on_result=held_up)

    assert (result.failure, result.value == long.whole) == (None, True)
