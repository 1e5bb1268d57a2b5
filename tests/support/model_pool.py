"""A pool as a timeline of legal steps, for histories that real daemons would take hours to walk.

Time passes with every query, so no two views are read at the same moment. Each step lasts at most
as long as on real daemons. As at real sites, its daemons are of several versions and lack some
signals, one startd is behind a firewall, its collector may cut ads down, and slot names are reused
at once. `ModelReader` is the product's own reader over this pool.
"""

import heapq
import itertools
from collections import deque
from typing import NamedTuple

from classad2 import ClassAd, ExprTree

from reconciler.model.source import Failure, Unreadable
from reconciler.sources.client import PoolClient
from reconciler.sources.reader import Reader
from reconciler.workers.worker import InParts, Result
from tests.support.jobs import HELD, IDLE, REMOVED, RUNNING

COLLECTOR = "cm.test:9618"
START = 1_800_000_000
UPDATE_INTERVAL = 300
LONGEST_LAG = 7
LONGEST_VACATE = 600
SUSPENDED, TRANSFERRING_OUTPUT, BLOCKED = 7, 6, 9
FIREWALLED = "ep4.test"
# What COLLECTOR_FORWARD_PROJECTION keeps of a claimed slot's ad, as HTCondor's manual suggests.
FORWARDED = {"Name", "Machine", "MyAddress", "Cpus", "State", "Activity", "EnteredCurrentActivity"}


class Platform(NamedTuple):
    version: tuple[int, int]
    # The jobs whose processes it counts: "all", "none", or "some", if pilots leave their cgroup.
    counts: str


PLATFORMS = [
    Platform((23, 0), "none"),
    Platform((23, 0), "some"),
    Platform((23, 9), "none"),
    Platform((24, 0), "some"),
    Platform((25, 0), "all"),
    Platform((25, 0), "none"),
    Platform((25, 10), "all"),
    Platform((25, 14), "all"),
]


def condor_version(version):
    return "$CondorVersion: {}.{}.1 2026-01-01 $".format(*version)


class ModelPool(PoolClient):
    def __init__(self, generator, failure_rate=0.0):
        self.random, self.failure_rate, self.now = generator, failure_rate, START
        self.numbers = itertools.count(1)
        self._timeline = []
        self.queues = {f"ap{n}.test": {} for n in range(1, generator.randint(1, 2) + 1)}
        self.schedd_version = generator.choice([(23, 0), (24, 0), (25, 14)])
        self.copies, self.cuts_ads = {}, generator.random() < 0.4
        # Names of daemons that do not answer, and of those that the collector does not list.
        self.silent, self.unlisted = set(), set()
        self.startds = {f"ep{n}.test": _Startd(self, n) for n in range(1, 5)}

    def start(self, steps):
        """`steps` is a generator that yields the seconds until its next step."""
        heapq.heappush(self._timeline, (self.now, next(self.numbers), steps))

    def let_pass(self, seconds):
        end = self.now + int(seconds)
        while self._timeline[0][0] <= end:
            self.now, _, steps = heapq.heappop(self._timeline)
            if (delay := next(steps, None)) is not None:
                heapq.heappush(self._timeline, (self.now + delay, next(self.numbers), steps))
        self.now = end

    def halt_a_run(self):
        """An executing job that from now on does nothing else: its startd, slot name and id."""
        while True:
            self.let_pass(10)
            for startd in self.startds.values():
                for name in startd.lives:
                    ad = startd.slots.get(name, {})
                    queue = self.queues.get(ad.get("RemoteScheddName"), {})
                    status = queue.get(ad.get("GlobalJobId"), {}).get("JobStatus")
                    executing = status == RUNNING and ad["Activity"] == "Busy" and ad["NumPids"]
                    if executing and startd.name != FIREWALLED:
                        startd.lives.pop(name).close()
                        self.let_pass(10)
                        return startd, name, ad["GlobalJobId"]

    def forget(self, job):
        del self.queues[job.partition("#")[0]][job]

    def default_collectors(self):
        return [COLLECTOR]

    def ask(self, target, kind, attributes, constraint="true"):
        self.let_pass(self.random.choice([0, 0, 1]))
        silent = target.source.name in (FIREWALLED, *self.silent)
        if silent or self.random.random() < self.failure_rate:
            raise Unreadable(Failure.TIMED_OUT)
        wanted, names = ExprTree(constraint), {*attributes, "ServerTime"}
        return [
            ClassAd({name: value for name, value in ad.items() if name in names})
            for ad in self._ads(target.source, kind)
            if constraint == "true" or wanted.eval(ClassAd(ad)) is True
        ]

    def configuration(self, target, names):
        return dict.fromkeys(names, "")

    def takes_connections(self, target):
        return False

    def moment(self, target):
        return self.now

    def _ads(self, source, kind):
        if source.kind == kind == "schedd":
            shadows = sum("ShadowBday" in job for job in self.queues[source.name].values())
            return [{"Name": source.name, "ShadowsRunning": shadows}]
        if source.kind == "schedd":
            return [job | {"ServerTime": self.now} for job in self.queues[source.name].values()]
        if source.kind == "startd":
            return self.startds[source.name].ads()
        if kind == "slot":
            return list(self.copies.values())
        times = dict.fromkeys(("MyCurrentTime", "LastHeardFrom", "StatsLastUpdateTime"), self.now)
        names = {"schedd": self.queues, "collector": ["cm.test"], "negotiator": ["cm.test"]}[kind]
        ad = times | {"StatsLifetime": 10**6, "LastNegotiationCycleEnd0": self.now}
        ad["CondorVersion"] = condor_version(self.schedd_version)
        listed = [name for name in names if name not in self.unlisted]
        return [ad | {"Name": name, "MyAddress": f"<{name}:9618>"} for name in listed]


class _Startd:
    def __init__(self, pool, number):
        self.pool, self.name = pool, f"ep{number}.test"
        self.address = f"<10.0.0.{number}:9618>"
        self.skew = pool.random.randint(-40, 40)
        self.platform = pool.random.choice(PLATFORMS)
        self.slots, self.lives, self.muted = {}, {}, False
        self._updates = deque()
        self.dynamic = pool.random.random() < 0.5
        if self.dynamic:
            self.change(f"slot1@{self.name}", "Unclaimed", "Idle", PartitionableSlot=True)
        for n in range(1, 4):
            name = f"slot1_{n}@{self.name}" if self.dynamic else f"slot{n}@{self.name}"
            self.lives[name] = self._life(name)
            pool.start(self.lives[name])
        pool.start(self._periodic_updates())

    def ads(self):
        clock = self.pool.now + self.skew
        times = {"MyCurrentTime": clock, "LastHeardFrom": clock}
        return [ad | times | self._signals(ad) for ad in self.slots.values()]

    def _signals(self, ad):
        """`NumPids` in `slots` is the truth. This is what the platform makes of it."""
        version, counts = self.platform
        signals = {"CondorVersion": condor_version(version)}
        if "NumPids" in ad:
            number = ad["GlobalJobId"].split("#")[1]
            counted = counts == "all" or (counts == "some" and float(number) % 2)
            signals |= {"JobId": number, "NumPids": ad["NumPids"] if counted else 0}
            if ad["NumPids"] or "ResidentSetSize" in ad:
                signals |= {"ResidentSetSize": 100, "CgroupEnforced": version >= (23, 3)}
        return signals

    def change(self, name, state, activity, **attributes):
        entered = self.pool.now + self.skew
        self.slots[name] = attributes | {
            "Name": name,
            "Machine": self.name,
            "MyAddress": self.address,
            "Cpus": 1,
            "State": state,
            "Activity": activity,
            "EnteredCurrentActivity": entered,
        }
        self.send(name)

    def release(self, name):
        if self.dynamic:
            self.slots.pop(name, None)
            self.send(name)
        else:
            self.change(name, "Unclaimed", "Idle")

    def send(self, name):
        if not self.muted:
            ad = next((ad for ad in self.ads() if ad["Name"] == name), None)
            self._updates.append((name, ad))
            self.pool.start(self._deliver_the_oldest_update())

    def _deliver_the_oldest_update(self):
        yield self.pool.random.randint(0, LONGEST_LAG)
        name, ad = self._updates.popleft()
        if ad and ad["State"] == "Claimed" and self.pool.cuts_ads:
            ad = {name: value for name, value in ad.items() if name in FORWARDED}
        if ad:
            self.pool.copies[name] = ad | {"LastHeardFrom": self.pool.now}
        else:
            self.pool.copies.pop(name, None)

    def _periodic_updates(self):
        while True:
            yield UPDATE_INTERVAL
            for name in self.slots:
                self.send(name)

    def add_data_slot(self, job_id, claim):
        """Returns the name of a slot that holds the files that a job shares with others."""
        name = f"slot1_{100 + next(self.pool.numbers)}@{self.name}"
        mark = {"IsDataSlot": True} if self.platform.version > (25, 10) else {}
        own_claim = claim | {"PublicClaimId": f"{self.address}#1#{next(self.pool.numbers)}#..."}
        self.change(name, "Claimed", "Busy", GlobalJobId=job_id, **own_claim | mark)
        return name

    def _release_later(self, name):
        yield self.pool.random.choice([100, 2000])
        self.release(name)

    def _life(self, name):
        pool, choose = self.pool, self.pool.random
        while True:
            self.release(name)
            yield choose.choice([0, 1, 20, 200])
            schedd = choose.choice(list(pool.queues))
            claim = {"PublicClaimId": f"{self.address}#1#{next(pool.numbers)}#..."}
            claim["RemoteScheddName"] = schedd
            self.change(name, "Claimed", "Idle", **claim)
            while (yield from self._run(name, schedd, claim)) and choose.random() < 0.7:
                pass
            yield choose.choice([0, 0, 5, 600])

    def _run(self, name, schedd, claim):
        """One job under a claim. Returns whether the claim survives it."""
        pool, choose, queue = self.pool, self.pool.random, self.pool.queues[schedd]
        cluster = next(pool.numbers)
        job_id = f"{schedd}#{cluster}.0#{pool.now}"
        running = {"GlobalJobId": job_id, "NumPids": 1} | claim
        job = queue[job_id] = {"GlobalJobId": job_id, "ClusterId": cluster, "ProcId": 0}

        def enter(status):
            job.update(LastJobStatus=job.get("JobStatus", IDLE), JobStatus=status)
            job.update(JobUniverse=5, EnteredCurrentStatus=pool.now)

        if self.dynamic and self.platform.version >= (25, 10) and choose.random() < 0.3:
            pool.start(self._release_later(self.add_data_slot(job_id, claim)))
            enter(BLOCKED)
            yield choose.choice([5, 1200])
        enter(RUNNING)
        yield choose.choice([0, 0, 30])
        job.update(RemoteHost=name, PublicClaimId=claim["PublicClaimId"], NumShadowStarts=1)
        job.update(ShadowBday=pool.now, JobCurrentStartDate=pool.now)
        yield choose.choice([0, 1, 50])
        self.change(name, "Claimed", "Busy", **running | {"NumPids": 0})
        yield choose.choice([0, 1, 400])
        job["JobCurrentStartExecutingDate"] = pool.now
        self.slots[name]["NumPids"] = 1
        yield choose.choice([0, 2, 10, 60, 3000])

        endings = ["output", "suspend", "held", "removed", "preempt", "slow log"]
        ending = choose.choice(["done", "done", *endings])
        if ending == "slow log":
            job["TerminationPending"] = True
            self.release(name)
            yield choose.choice([40, 400])
            del queue[job_id]
            return False
        if ending == "suspend":
            self.change(name, "Claimed", "Suspended", **running)
            enter(SUSPENDED)
            yield choose.randint(1, 3000)
        elif ending == "output":
            enter(TRANSFERRING_OUTPUT)
            yield choose.randint(1, 1000)
        elif ending in ("held", "removed"):
            enter(HELD if ending == "held" else REMOVED)
            yield choose.choice([1, LONGEST_VACATE])
        elif ending == "preempt":
            self.change(name, "Claimed", "Retiring", **running)
            yield choose.choice([0, 2000])
            self.change(name, "Preempting", "Vacating", GlobalJobId=job_id, NumPids=1)
            yield choose.choice([1, LONGEST_VACATE])
            self.release(name)
            yield choose.randint(0, 2)
            del queue[job_id]
            return False
        # Either side may be the first to know that it is over.
        if choose.random() < 0.5:
            del queue[job_id]
            yield choose.randint(0, 2)
            self.change(name, "Claimed", "Idle", **claim)
        else:
            self.change(name, "Claimed", "Idle", **claim)
            yield choose.choice([0, 2, 100])
            del queue[job_id]
        return True


class _InlineWorkers:
    def __init__(self, pool):
        self.client, self.let_pass = pool, pool.let_pass

    def run(self, queries, *_):
        results = {}
        for index in self.client.random.sample(range(len(queries)), len(queries)):
            try:
                results[index] = Result(queries[index].target, self._answer(queries[index]))
            except Unreadable as error:
                results[index] = Result(queries[index].target, failure=error.failure)
        return [results[index] for index in range(len(queries))]

    def _answer(self, query):
        answer = query.run(self.client)
        return query.join(list(answer)) if isinstance(query, InParts) else answer


class ModelReader(Reader):
    def __init__(self, pool, settings):
        super().__init__(_InlineWorkers(pool), settings, rotate=True)

    def now(self):
        return self.workers.client.now - START
