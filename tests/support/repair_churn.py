"""A busy pool in which faults are planted, while `repair` keeps running with every action."""

import contextlib
import itertools
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from reconciler.repair.plan import REPAIRABLE
from tests.support import churn
from tests.support.jobs import job_id
from tests.support.pool import Pool
from tests.support.tools import ToolFailed
from tests.support.traffic import Traffic
from tests.support.waiting import wait_for
from tests.support.work import graces, slot_of

SETTINGS = churn.SETTINGS | {"CLASSAD_LIFETIME": 86_400}
# Far shorter than the defaults, so that a healthy job is likelier to be mistaken.
CONFIG = graces(missing_ad=30, idle_claim=15, stuck_slot=20, stuck_job=45)
EVERY_ACTION = [word for check in REPAIRABLE for word in ("--check", check)]
# Traffic keeps away from the machines that want this.
MARKED = {"attributes": {"Doomed": 0}}
ONLY_MARKED = {"START": "Doomed =?= 0"}


@dataclass
class Outcome:
    repairs: int = 0
    exit_codes: Counter = field(default_factory=Counter)
    actions: list = field(default_factory=list)
    # The check and subject of each fault, all of which `repair` was seen to cure.
    planted: list = field(default_factory=list)
    # How often each job started that nothing but a wrong repair could have evicted.
    starts: Counter = field(default_factory=Counter)
    # When the schedd of the other jobs was killed, and their event log.
    crashes: list = field(default_factory=list)
    log: str = ""
    events: Counter = field(default_factory=Counter)


def repair_during_churn(repairs):
    """ap1 has the traffic, ap2 loses its queue, ap3 has the healthy jobs, and ap4 other faults."""
    with Pool(startds=0, schedds=4, settings=SETTINGS) as pool:
        pool.add_startd("static", slots=3, RANK="Urgent =?= true")
        pool.add_startd("carved", slots=3, partitionable=True)
        pool.add_startd("victim", slots=2, partitionable=True, **ONLY_MARKED)
        # The healthy jobs take each slot name here as soon as a fault gives it up.
        pool.add_startd("shared", slots=4, partitionable=True, CLAIM_WORKLIFE=0, **ONLY_MARKED)
        evicts = {"PREEMPT": "time() - JobStart > 4", "POLLING_INTERVAL": 1, "WANT_SUSPEND": False}
        # The churn's own timeout would have the starter end a job that refuses to leave.
        evicts["SHUTDOWN_GRACEFUL_TIMEOUT"] = 3600
        pool.add_startd("quiet", slots=2, UPDATE_INTERVAL=3600, **evicts, **ONLY_MARKED)
        return _Trial(pool, repairs).run()


class _Trial:
    def __init__(self, pool, repairs):
        self._pool, self._wanted, self._outcome = pool, repairs, Outcome()
        self._traffic = Traffic(pool, random.Random(1))
        self._log = pool.new_path("healthy.log")
        self._threads = []

    def run(self):
        faults = (
            *(self._phantoms, self._orphan, self._missing_ad, self._restart_schedd),
            *(self._duplicate, self._idle_claim, self._stuck_slot, self._stuck_job),
            self._restart_collector,
        )
        # Several at once, as when administrators and a timer all repair.
        tasks = self._traffic.run, self._healthy_jobs, *[self._repair] * 8
        with ThreadPoolExecutor(len(tasks)) as threads:
            self._threads = [threads.submit(task) for task in tasks]
            try:
                for turn, fault in enumerate(itertools.cycle(faults)):
                    if self._outcome.repairs >= self._wanted and turn >= len(faults):
                        break
                    self._since = len(self._outcome.actions)
                    fault()
            finally:
                self._traffic.stop.set()
        for thread in self._threads:
            thread.result()
        starts = re.findall(r"^001 \(([\d.]+)\)", self._log.read_text(), re.MULTILINE)
        self._outcome.starts, self._outcome.events = Counter(starts), self._traffic.events()
        self._outcome.log = self._traffic.log_text()
        return self._outcome

    def _repair(self):
        while not self._traffic.stop.is_set():
            result = self._pool.repair(*EVERY_ACTION, config=CONFIG, settle=churn.SETTLE)
            actions = result.json["actions"] if result.stdout else []
            self._outcome.actions += [each | {"at": time.time()} for each in actions]
            self._outcome.exit_codes[
                "crash" if "Traceback" in result.stderr else result.exit_code
            ] += 1
            self._outcome.repairs += 1

    def _healthy_jobs(self):
        short = {"arguments": "$RANDOM_INTEGER(1, 6)", "log": self._log, "schedd": "ap3"}
        while not self._traffic.stop.wait(3):
            with contextlib.suppress(ToolFailed):
                if len(self._pool.jobs(schedd="ap3")) < 2:
                    self._pool.submit(2, on="shared", **short, **MARKED)

    def _await_cure(self, check, *subjects):
        def cured():
            for thread in filter(lambda each: each.done(), self._threads):
                thread.result()
            actions = self._outcome.actions[self._since :]
            seen = {a["subject"] for a in actions if (a["check"], a["outcome"]) == (check, "cured")}
            return seen >= set(subjects)

        wait_for(cured, f"the cure of {check} {subjects}", timeout=300, every=0.5)
        print(f"Cured {check}, after {self._outcome.repairs} repairs", flush=True)
        self._outcome.planted += [(check, subject) for subject in subjects]

    def _remove(self, schedd, *jobs):
        self._pool.tool("condor_rm", *map(job_id, jobs), on=schedd)

    def _phantoms(self):
        once = {"requirements": "NumShadowStarts is undefined || MY.JobStatus == 2"}
        jobs = self._pool.run_jobs(2, on="victim", schedd="ap4", **once, **MARKED)
        slots = [slot_of(self._pool, job) for job in jobs]
        self._pool.crash_and_restart("victim")
        self._await_cure("phantom_job", *jobs)
        self._await_cure("ghost_ad", *slots)
        self._remove("ap4", *jobs)

    def _orphan(self):
        slot = slot_of(self._pool, self._pool.run_job(on="shared", schedd="ap2", **MARKED))
        self._pool.wipe_queue("ap2")
        self._await_cure("orphan_job", slot)

    def _duplicate(self):
        job = self._pool.run_twice("ap2", wait=False, on="shared", **MARKED)
        self._await_cure("duplicate_run", job)
        self._remove("ap2", job)

    def _idle_claim(self):
        slot = self._pool.leave_idle_claim(on="victim", schedd="ap4", **MARKED)
        self._await_cure("idle_claim", slot)

    def _missing_ad(self):
        self._pool.invalidate("slot2@quiet.pool.test", wait=False)
        self._await_cure("missing_ad", "quiet.pool.test")

    def _stuck_slot(self):
        stubborn = self._pool.script("trap '' TERM; exec sleep 7200")
        job = self._pool.run_job(on="quiet", schedd="ap4", executable=stubborn, **MARKED)
        self._await_cure("stuck_slot", slot_of(self._pool, job))
        self._pool.tool("condor_hold", job_id(job), on="ap4")
        self._pool.tool("condor_vacate", "-fast", "-addr", self._pool.daemon("quiet").address)
        self._remove("ap4", job)

    def _stuck_job(self):
        job = self._pool.submit_job(schedd="ap4", hold=True, attributes={"Managed": '"External"'})
        self._remove("ap4", job)
        self._await_cure("stuck_job", job)

    def _restart_schedd(self):
        self._outcome.crashes.append(time.time())
        self._pool.crash_and_restart("ap1")

    def _restart_collector(self):
        self._pool.crash_and_restart("cm1")
        # The first ads that it sends go to the old collector's connection.
        wait_for(
            lambda: self._pool.reconfigure("quiet") or len(self._pool.slots("quiet")) == 2, every=3
        )
        self._pool.wait_until_ready(*self._pool.daemons)
