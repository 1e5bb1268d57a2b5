"""Short jobs that flow through a pool, and fail or are held, removed, evicted and drained."""

import contextlib
import itertools
import re
import threading
from collections import Counter

from tests.support.jobs import SLEEPER, job_id
from tests.support.tools import ToolFailed

QUEUE_DEPTH = 30
# More than it takes to suspect a machine of eating jobs.
BURST = 15
# Held by their owner for good.
PARKED = {"MY.Parked": True, "requirements": False}


class Traffic:
    """`run` goes on until `stop` is set. It leaves the jobs on the startd "victim" alone."""

    def __init__(self, pool, generator):
        self.stop = threading.Event()
        self.plain_diffs = []
        self.drains = 0
        self._pool, self._random = pool, generator
        self._log = pool.new_path("events.log")
        self._turn = 0
        # It fails on every machine, by an exit code or a signal.
        self._failing = pool.script('[ "$1" = 0 ] && kill -KILL $$; exit "$1"')
        self._bursts = itertools.cycle((self._failing_jobs, self._short_jobs, self._mixed_jobs))
        self._park()

    def run(self):
        while not self.stop.wait(1):
            # The schedd or the collector may be restarting.
            with contextlib.suppress(ToolFailed):
                self._step()

    def _step(self):
        ours = ["-constraint", "Doomed =?= undefined && Parked =?= undefined"]
        queue = self._listed("condor_q", "-allusers", *ours, "-af", "GlobalJobId", "JobStatus")
        running = {job for job, status in queue if status == "2"}
        busy = f'Activity == "Busy" && Machine != "{self._pool.daemon("victim").machine}"'
        on_slots = self._listed("condor_status", "-constraint", busy, "-af", "GlobalJobId")
        self.plain_diffs.append(len(running ^ {job for (job,) in on_slots}))
        if len(queue) < QUEUE_DEPTH:
            next(self._bursts)()
            self._submit(QUEUE_DEPTH - BURST, "$RANDOM_INTEGER(0, 8)")
        if running:
            upsets = [self._hold, self._remove, self._preempt, self._release, self._vacate]
            upsets[self._turn % len(upsets)](job_id(self._random.choice(sorted(running))))
            self._turn += 1
            if self._turn // 75 >= self.drains and self._turn >= 10:
                self._drain()

    def log_text(self):
        return self._log.read_text() if self._log.exists() else ""

    def events(self):
        text = self.log_text()
        kinds = ("terminated", "was held", "was aborted", "was evicted")
        events = Counter({kind.removeprefix("was "): text.count(f"Job {kind}") for kind in kinds})
        events["failed"] = len(re.findall(r"return value [1-9]|Abnormal termination", text))
        return events

    def has_done_everything(self, jobs):
        events = self.events()
        return self.drains and all(events.values()) and events["terminated"] >= jobs

    def _listed(self, *command):
        return [line.split() for line in self._pool.tool(*command).stdout.splitlines()]

    def _submit(self, count, argument, **commands):
        commands = SLEEPER | {"arguments": argument, "log": self._log} | commands
        text = "".join(f"{name} = {value}\n" for name, value in commands.items())
        self._pool.tool("condor_submit", stdin=f"{text}queue {count}\n")

    def _failing_jobs(self):
        self._submit(BURST, "$RANDOM_INTEGER(0, 2)", executable=self._failing)

    def _short_jobs(self):
        self._submit(BURST, 0)

    def _mixed_jobs(self):
        """Two in three fail at once, for their own argument, and are tried once more."""
        self._submit(
            BURST, "$CHOICE(Third, 1, wrong, wrong)", Third="$(Process) % 3", max_retries=1
        )

    def _park(self):
        self._submit(BURST, 1, hold=True, **PARKED)
        self._submit(BURST, 1, **PARKED)
        self._pool.tool("condor_hold", "-constraint", "Parked && JobStatus == 1")

    # A job may have ended since it was listed, so these may fail.
    def _hold(self, job):
        self._pool.tool("condor_hold", job, check=False)

    def _remove(self, job):
        self._pool.tool("condor_rm", job, check=False)

    def _vacate(self, job):
        self._pool.tool("condor_vacate_job", job, check=False)

    def _release(self, _):
        self._pool.tool("condor_release", "-constraint", "Parked =?= undefined", check=False)

    def _preempt(self, _):
        """The static startd ranks such a job above the one that it runs."""
        wanted = f'TARGET.Machine == "{self._pool.daemon("static").machine}"'
        self._submit(1, 1, priority=10, requirements=wanted, **{"MY.Urgent": True})

    def _drain(self):
        address = self._pool.daemon("carved").machine
        done = self._pool.tool("condor_drain", "-resume-on-completion", address, check=False)
        self.drains += done.returncode == 0
