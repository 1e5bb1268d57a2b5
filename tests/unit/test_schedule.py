import threading
import time

from reconciler.daemon.schedule import Schedule
from tests.support.waiting import wait_for


def test_turns_missed_by_a_long_cycle_are_not_made_up():
    starts, may_end = [], threading.Event()

    def cycle():
        starts.append(time.monotonic())
        may_end.wait()

    schedule = Schedule(cycle, interval=0.05)
    try:
        wait_for(lambda: schedule.run_if_overdue() or (starts and time.monotonic() > starts[0] + 1))
        assert len(starts) == 1
        released = time.monotonic()
        may_end.set()
        wait_for(lambda: len(starts) >= 8)
    finally:
        may_end.set()
        schedule.stop()
    assert starts[7] - released > 4 * 0.05


def test_a_new_interval_takes_effect_at_once():
    starts = []
    schedule = Schedule(lambda: starts.append(None), interval=3600)
    try:
        wait_for(lambda: starts)
        schedule.set_interval(0.05)
        wait_for(lambda: len(starts) > 3)
    finally:
        schedule.stop()
