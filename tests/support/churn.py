"""A healthy pool that never holds still, watched by `run` and by a plain diff."""

import contextlib
import itertools
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.support.jobs import job_id
from tests.support.pool import Pool
from tests.support.product import subjects
from tests.support.tools import ToolFailed
from tests.support.traffic import Traffic
from tests.support.waiting import describe

# Far shorter than the default, so the pool has less time to agree with itself.
SETTLE = 2
# With the default of 300 s, a restarted collector would be refilling, and so unjudged, for most
# of the trial. The grace is three updates long, as it is by default.
UPDATE_INTERVAL = 10
SETTINGS = dict.fromkeys(("UPDATE_INTERVAL", "SCHEDD_INTERVAL"), UPDATE_INTERVAL)
# A graceful shutdown waits for the shadows of phantoms, until this turns it into a fast one.
SETTINGS["SHUTDOWN_GRACEFUL_TIMEOUT"] = 5
# With no grace, even a brief hold by an owner would show if it were taken for HTCondor's.
CONFIG = f"checks.missing_ad.grace = {3 * UPDATE_INTERVAL}\nchecks.held_job.grace = 0"

EVERY_RESTART = [
    ("ap1", "kill -9"),
    ("cm1", "kill -9"),
    ("ap1", "fast"),
    ("cm1", "graceful"),
    ("ap1", "graceful"),
]
CYCLES_BETWEEN_RESTARTS = 20
CYCLES_DOWN = (2, 0, 1)
# Longer than any job runs, and than it takes a working startd to replace an ad.
LASTING = UPDATE_INTERVAL + 2


@dataclass
class Outcome:
    cycles: int
    # Cycles in which the first look found something to suspect.
    second_looks: int
    # What the jobs' own event log says happened to them.
    events: Counter
    drains: int
    restarts: Counter
    planted: set
    outages: list
    # Every finding that opened, as it was when it was critical if it ever was.
    findings: list
    # The findings whose disagreement the stock tools went on showing, as `identity` gives them.
    borne_out: set
    # For each look, the jobs that only one of schedd and collector had on a slot.
    plain_diffs: list


@dataclass
class Outage:
    subject: str
    began: int
    # By this time, a cycle that began after the daemon's return had ended.
    seen_over: float


def watch_churn(cycles, jobs, restarts=EVERY_RESTART, seed=1):
    """Runs until both counts are reached, and goes through `restarts` at least once."""
    with Pool(startds=0, settings=SETTINGS) as pool:
        pool.add_startd("static", slots=6, RANK="Urgent =?= true", wait=False)
        pool.add_startd("carved", slots=6, partitionable=True, wait=False)
        pool.add_startd("victim", slots=3, START="Doomed =?= 0")
        pool.wait_until_ready("static", "carved")
        return _Trial(pool, seed).run(cycles, jobs, restarts)


class _Trial:
    def __init__(self, pool, seed):
        self._pool = pool
        self._traffic = Traffic(pool, random.Random(seed))
        self._service = pool.run_daemon(CONFIG, interval=0.25, settle=SETTLE)
        self._planted = set()
        self._outages = []
        self._restarts = Counter()
        self._open, self._critical = [], {}
        self._threads = []
        self._stock_tools, self._borne_out = ThreadPoolExecutor(), {}

    def run(self, cycles, jobs, restarts):
        count = max(len(restarts), cycles // CYCLES_BETWEEN_RESTARTS)
        plan = zip(range(count), itertools.cycle(restarts), itertools.cycle(CYCLES_DOWN))
        with ThreadPoolExecutor() as threads:
            self._threads = [threads.submit(self._traffic.run), threads.submit(self._watch)]
            try:
                for turn, (host, how), cycles_down in plan:
                    self._wait_for_cycle(cycles * (turn + 0.5) / count)
                    # One less than a round, so that phantoms meet each kind of restart in turn.
                    plant = turn % (len(EVERY_RESTART) - 1) == 0
                    with self._phantoms() if plant else contextlib.nullcontext():
                        self._restart(host, how, cycles_down)
                self._wait_for_cycle(cycles)
                self._wait(lambda: self._traffic.has_done_everything(jobs))
            finally:
                self._traffic.stop.set()
        for thread in self._threads:
            thread.result()
        return self._outcome()

    def _restart(self, host, how, cycles_down):
        with self._outage(host):
            if how == "kill -9":
                # A master also kills the children of a daemon that has died.
                self._pool.crash(host)
            else:
                self._pool.stop(host, fast=how == "fast")
            self._wait_for_cycle(self._cycles() + cycles_down)
            self._pool.restart(host)
        self._restarts[f"{self._pool.daemon(host).kind} {how}"] += 1

    @contextlib.contextmanager
    def _phantoms(self):
        """Kills a startd under three jobs, waits until they are found, and clears up afterwards."""
        pool, mark = self._pool, len(self._planted)
        jobs = pool.run_jobs(3, on="victim", attributes={"Doomed": mark}, priority=20)
        self._planted |= jobs
        with self._outage("victim"):
            # It will not take these jobs again, so they have no healthy run to be mistaken for.
            pool.crash_and_restart("victim", START=f"Doomed =?= {len(self._planted)}")
        self._wait(lambda: subjects(self._open, "phantom_job") >= jobs)
        yield
        for job in jobs & pool.jobs("JobStatus == 2").keys():
            pool.shadow_of(job).kill()
        self._wait(lambda: not jobs & pool.jobs("JobStatus == 2").keys())
        pool.tool("condor_rm", *map(job_id, jobs))
        self._wait(lambda: not jobs & subjects(self._open, "phantom_job"))

    @contextlib.contextmanager
    def _outage(self, host):
        daemon, began = self._pool.daemon(host), int(time.time())
        yield
        self._wait_for_cycle(self._cycles() + 2)
        subject = self._pool.address(host) if daemon.kind == "collector" else daemon.name
        self._outages.append(Outage(subject, began, time.time()))

    def _watch(self):
        """Follows the open findings, since the history keeps only the last severity of each."""
        while not self._traffic.stop.wait(0.25):
            self._open = self._service.findings()
            for finding in self._open:
                if finding["severity"] == "critical":
                    self._critical[identity(finding)] = finding
                if finding["check"] in ("ghost_ad", "orphan_job", "duplicate_run") and (
                    identity(finding) not in self._borne_out
                ):
                    following = self._stock_tools.submit(self._lasts, finding)
                    self._borne_out[identity(finding)] = following

    def _lasts(self, finding):
        """A restart can really lose an invalidation, a removal or a run. The stock tools tell."""
        ends = time.monotonic() + LASTING
        while True:
            is_last = time.monotonic() > ends
            # The schedd or the collector may be restarting.
            with contextlib.suppress(ToolFailed):
                if not (still := self._disagrees(finding)) or is_last:
                    return still
            time.sleep(1)

    def _disagrees(self, finding):
        pool, evidence = self._pool, finding["evidence"]
        name = evidence["views"]["collector"].get("slot", finding["subject"])
        own = pool.direct(finding["machine"].partition(".")[0]).get(name, {})
        if finding["check"] == "ghost_ad":
            return not own and name in pool.slots()
        job = evidence.get("job", finding["subject"])
        in_queue = pool.jobs().get(job, {})
        return own.get("GlobalJobId") == job and in_queue.get("RemoteHost") != name

    def _cycles(self):
        return self._service.log.count("cycle finished")

    def _wait_for_cycle(self, number):
        self._wait(lambda: self._cycles() >= number)

    def _wait(self, condition):
        def met():
            for thread in self._threads:
                if thread.done():
                    thread.result()
            return condition()

        self._service.wait_for(met, what=describe(condition), timeout=300, every=0.5)

    def _outcome(self):
        history = self._pool.cli("history", "--json", "--database", self._service.database).findings
        return Outcome(
            cycles=self._cycles(),
            second_looks=len(re.findall(r"settle_seconds=[1-9]", self._service.log)),
            events=self._traffic.events(),
            drains=self._traffic.drains,
            restarts=self._restarts,
            planted=self._planted,
            outages=self._outages,
            findings=[each | self._critical.get(identity(each), {}) for each in history],
            borne_out={key for key, lasts in self._borne_out.items() if lasts.result()},
            plain_diffs=self._traffic.plain_diffs,
        )


def identity(finding):
    return finding["check"], finding["subject"], finding["since"]
