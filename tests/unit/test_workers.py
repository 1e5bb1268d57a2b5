"""An answer that comes in parts arrives whole or not at all."""

import time

import pytest

from reconciler.model.source import Failure, Source
from reconciler.sources.live import LiveWire
from reconciler.sources.wire import Target
from reconciler.sources.workers import Workers
from tests.support.counting import Count


@pytest.mark.parametrize(
    ("spoilt", "failure"),
    [
        (Count(2, "fails"), Failure.CUT_OFF),
        (Count(2, "crashes"), Failure.CRASHED),
        (Count(2, "hangs", deadline=2), Failure.TIMED_OUT),
    ],
)
def test_the_parts_before_a_failure_reach_no_answer(spoilt, failure):
    first, second = Workers(LiveWire()).run([spoilt, Count(3)])

    assert (first.value, first.failure) == (None, failure)
    assert (second.value, second.failure) == (Count(3).whole, None)


def test_a_parent_that_is_held_up_does_not_time_the_daemon_out():
    long, short = Count(20, deadline=3), Count(0, target=Target(Source("schedd", "ap2"), "ap2"))

    def held_up(done):
        time.sleep(long.deadline + 1 if done == 1 else 0)

    result, _ = Workers(LiveWire()).run([long, short], on_result=held_up)

    assert (result.failure, result.value == long.whole) == (None, True)
