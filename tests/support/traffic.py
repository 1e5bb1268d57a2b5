"""Short jobs that flow through a pool, and are held, removed, evicted and drained on the way."""

import contextlib
import threading
from collections import Counter

from tests.support.jobs import SLEEPER, job_id
from tests.support.tools import ToolFailed

QUEUE_DEPTH = 30


class Traffic:
    """`run` goes on until `stop` is set. It leaves the jobs on the startd "victim" alone."""

    def __init__(self, pool, generator):
        self.stop = threading.Event()
        self.plain_diffs = []
        self.drains = 0
        self._pool, self._random = pool, generator
        self._log = pool.new_path("events.log")
        self._turn = 0

    def run(self):
        while not self.stop.wait(1):
            # The schedd or the collector may be restarting.
            with contextlib.suppress(ToolFailed):
                self._step()

    def _step(self):
        ours = ["-constraint", "Doomed =?= undefined"]
        queue = self._listed("condor_q", "-allusers", *ours, "-af", "GlobalJobId", "JobStatus")
        running = {job for job, status in queue if status == "2"}
        busy = f'Activity == "Busy" && Machine != "{self._pool.daemon("victim").machine}"'
        on_slots = self._listed("condor_status", "-constraint", busy, "-af", "GlobalJobId")
        self.plain_diffs.append(len(running ^ {job for (job,) in on_slots}))
        if len(queue) < QUEUE_DEPTH:
            self._submit(QUEUE_DEPTH, seconds="$RANDOM_INTEGER(0, 8)")
        if running:
            upsets = [self._hold, self._remove, self._preempt, self._release, self._vacate]
            upsets[self._turn % len(upsets)](job_id(self._random.choice(sorted(running))))
            self._turn += 1
            if self._turn // 75 >= self.drains and self._turn >= 10:
                self._drain()

    def events(self):
        text = self._log.read_text() if self._log.exists() else ""
        kinds = ("terminated", "was held", "was aborted", "was evicted")
        return Counter({kind.removeprefix("was "): text.count(f"Job {kind}") for kind in kinds})

    def has_done_everything(self, jobs):
        events = self.events()
        return self.drains and all(events.values()) and events["terminated"] >= jobs

    def _listed(self, *command):
        return [line.split() for line in self._pool.tool(*command).stdout.splitlines()]

    def _submit(self, count, seconds, **commands):
        commands = SLEEPER | {"arguments": seconds, "log": self._log} | commands
        text = "".join(f"{name} = {value}\n" for name, value in commands.items())
        self._pool.tool("condor_submit", stdin=f"{text}queue {count}\n")

    # A job may have ended since it was listed, so these may fail.
    def _hold(self, job):
        self._pool.tool("condor_hold", job, check=False)

    def _remove(self, job):
        self._pool.tool("condor_rm", job, check=False)

    def _vacate(self, job):
        self._pool.tool("condor_vacate_job", job, check=False)

    def _release(self, _):
        self._pool.tool("condor_release", "-all", check=False)

    def _preempt(self, _):
        """The static startd ranks such a job above the one that it runs."""
        wanted = f'TARGET.Machine == "{self._pool.daemon("static").machine}"'
        self._submit(1, 1, priority=10, requirements=wanted, **{"MY.Urgent": True})

    def _drain(self):
        address = self._pool.daemon("carved").machine
        done = self._pool.tool("condor_drain", "-resume-on-completion", address, check=False)
        self.drains += done.returncode == 0
