"""Starts a cycle every interval. One that overruns makes the next wait for a later turn."""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

_LATE = 0.5


class Schedule:
    def __init__(self, cycle: Callable[[], None], interval: float) -> None:
        self._cycle, self._interval = cycle, interval
        # On the monotonic clock. Nothing is due while a cycle runs.
        self._due = time.monotonic()
        self._scheduler = BackgroundScheduler(
            timezone=UTC, executors={"default": ThreadPoolExecutor(1)}
        )
        self._job = self._scheduler.add_job(
            self._run,
            "interval",
            seconds=interval,
            next_run_time=datetime.now(UTC),
            misfire_grace_time=None,
            coalesce=True,
            max_instances=1,
        )
        self._scheduler.start()

    def run_if_overdue(self) -> None:
        """Starts an overdue cycle. Call it often: APScheduler waits if the clock steps back."""
        if time.monotonic() > self._due + _LATE:
            self._job.modify(next_run_time=datetime.now(UTC))

    def set_interval(self, interval: float) -> None:
        """Sets the interval. If it has changed, a cycle begins now unless one is running."""
        if interval != self._interval:
            self._interval = interval
            self._job.reschedule("interval", seconds=interval)
            self._job.modify(next_run_time=datetime.now(UTC))

    def stop(self) -> None:
        self._scheduler.shutdown()

    def _run(self) -> None:
        began, self._due = time.monotonic(), math.inf
        try:
            self._cycle()
        finally:
            turns = math.ceil((time.monotonic() - began) / self._interval)
            self._due = began + turns * self._interval
