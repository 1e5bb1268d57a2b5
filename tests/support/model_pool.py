"""A pool as a timeline of legal steps, for histories that real daemons would take hours to walk.

Time passes with every query, so no two views are read at the same moment. Each step lasts at most
as long as on real daemons. `ModelReader` is the product's own reader over this pool.
"""

import heapq
import itertools
from collections import deque

from classad2 import ClassAd, ExprTree

from reconciler.model.source import Failure
from reconciler.sources.reader import Reader
from reconciler.sources.wire import Unreadable
from reconciler.sources.worker import InParts, Result
from tests.support.jobs import HELD, IDLE, REMOVED, RUNNING

COLLECTOR = "cm.test:9618"
START = 1_800_000_000
UPDATE_INTERVAL = 300
LONGEST_LAG = 7
LONGEST_VACATE = 600
SUSPENDED, TRANSFERRING_OUTPUT = 7, 6


class ModelPool:
    from_files = False
    saved = None

    def __init__(self, generator, failure_rate=0.0):
        self.random, self.failure_rate, self.now = generator, failure_rate, START
        self.numbers = itertools.count(1)
        self._timeline = []
        self.queues = {f"ap{n}.test": {} for n in range(1, generator.randint(1, 2) + 1)}
        self.copies = {}
        # Names of daemons that do not answer, and of those that the collector does not list.
        self.silent, self.unlisted = set(), set()
        self.startds = {f"ep{n}.test": _Startd(self, n) for n in range(1, 4)}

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
                    if status == RUNNING and ad["Activity"] == "Busy" and ad["NumPids"]:
                        startd.lives.pop(name).close()
                        self.let_pass(10)
                        return startd, name, ad["GlobalJobId"]

    def forget(self, job):
        del self.queues[job.partition("#")[0]][job]

    def default_collectors(self):
        return [COLLECTOR]

    def ask(self, target, kind, attributes, constraint="true"):
        self.let_pass(self.random.choice([0, 0, 1]))
        if target.source.name in self.silent or self.random.random() < self.failure_rate:
            raise Unreadable(Failure.TIMED_OUT)
        wanted, names = ExprTree(constraint), {*attributes, "ServerTime"}
        return [
            ClassAd({name: value for name, value in ad.items() if name in names})
            for ad in self._ads(target.source, kind)
            if constraint == "true" or wanted.eval(ClassAd(ad)) is True
        ]

    def configuration(self, target, names):
        return {}

    def moment(self, target):
        return self.now

    def _ads(self, source, kind):
        if source.kind == "schedd":
            return [job | {"ServerTime": self.now} for job in self.queues[source.name].values()]
        if source.kind == "startd":
            return self.startds[source.name].ads()
        if kind == "slot":
            return list(self.copies.values())
        times = dict.fromkeys(("MyCurrentTime", "LastHeardFrom", "StatsLastUpdateTime"), self.now)
        names = {"schedd": self.queues, "collector": ["cm.test"], "negotiator": ["cm.test"]}[kind]
        ad = times | {"StatsLifetime": 10**6, "LastNegotiationCycleEnd0": self.now}
        listed = [name for name in names if name not in self.unlisted]
        return [ad | {"Name": name, "MyAddress": f"<{name}:9618>"} for name in listed]


class _Startd:
    def __init__(self, pool, number):
        self.pool, self.name = pool, f"ep{number}.test"
        self.address = f"<10.0.0.{number}:9618>"
        self.skew = pool.random.randint(-40, 40)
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
        return [ad | {"MyCurrentTime": clock, "LastHeardFrom": clock} for ad in self.slots.values()]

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
        if ad:
            self.pool.copies[name] = ad | {"LastHeardFrom": self.pool.now}
        else:
            self.pool.copies.pop(name, None)

    def _periodic_updates(self):
        while True:
            yield UPDATE_INTERVAL
            for name in self.slots:
                self.send(name)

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

        ending = choose.choice(["done", "done", "output", "suspend", "held", "removed", "preempt"])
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
        self.wire, self.let_pass = pool, pool.let_pass

    def run(self, queries, *_):
        results = {}
        for index in self.wire.random.sample(range(len(queries)), len(queries)):
            try:
                results[index] = Result(self._answer(queries[index]))
            except Unreadable as error:
                results[index] = Result(failure=error.failure)
        return [results[index] for index in range(len(queries))]

    def _answer(self, query):
        answer = query.run(self.wire)
        return query.join(list(answer)) if isinstance(query, InParts) else answer


class ModelReader(Reader):
    def __init__(self, pool, settings):
        super().__init__(_InlineWorkers(pool), settings, rotate=True)

    def now(self):
        return self.workers.wire.now - START
