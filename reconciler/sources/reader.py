"""Takes looks at a pool: decides whom to ask what, and gathers the answers into Snapshots."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from msgspec import structs

from reconciler.config import Settings
from reconciler.model.ads import AdQuery
from reconciler.model.errors import UserError
from reconciler.model.finding import Suspicion
from reconciler.model.groups import gather
from reconciler.model.idle import IdleJobs
from reconciler.model.memory import Memory, OpenFinding, Watch
from reconciler.model.names import parent_of
from reconciler.model.snapshot import FollowUp, Site, Snapshot
from reconciler.model.source import Failure, Source, State, Target
from reconciler.model.views import CollectorView, ScheddView
from reconciler.sources import closed_slots, merge, rules
from reconciler.sources.client import PoolWorkers, StartdDirectory
from reconciler.sources.idle import analysis
from reconciler.sources.plan import collectors, schedds, startds
from reconciler.sources.queries.collector import DaemonsQuery, DefaultCollectors, SlotsQuery
from reconciler.sources.queries.generic import ask_for_ads
from reconciler.sources.queries.schedd import JobsQuery
from reconciler.sources.queries.startd import StartdQuery
from reconciler.workers.worker import NO_LIBRARY, Query


@dataclass(frozen=True)
class CheckNeeds:
    """What the checks need beyond a narrow read of the three views."""

    # A constraint for the jobs to read in detail.
    unusual_jobs: str | None
    queries: Sequence[AdQuery[Any]]
    idle_jobs: bool
    rules: bool
    closed_slots: bool
    # How long after its start a collector is taken to be refilling.
    refill_grace: int
    # The grace of each check of idle jobs that has one.
    idle_graces: dict[str, int]
    follow_ups: Sequence[FollowUp] = ()


class Reader:
    def __init__(
        self,
        workers: PoolWorkers,
        settings: Settings,
        *,
        rotate: bool = False,
        clock_start: float = 0.0,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        # With `rotate`, a look asks a share of the startds, as `run` does; otherwise all.
        self.settings = settings
        self.workers = workers
        self._rotate = rotate
        self._origin = time.monotonic() - clock_start
        self._progress = progress
        self._directory = StartdDirectory({}, {})
        # Collectors that timed out after more than the settle time. They are not asked again.
        self.silent_collectors: dict[str, CollectorView] = {}

    def now(self) -> float:
        return time.monotonic() - self._origin

    def collector_addresses(self) -> list[str]:
        if (known := self.workers.client.collectors_to_ask(self.settings.collectors)) is not None:
            return list(dict.fromkeys(known))
        # This asks no daemon, so no deadline of the settings applies.
        [result] = self.workers.run([DefaultCollectors(Target(Source("collector", ""), ""), 60)])
        if result.value is None:
            raise UserError(NO_LIBRARY)
        if not result.value:
            raise UserError(
                "No collector to ask: this machine's HTCondor configuration sets no "
                "COLLECTOR_HOST. Name one with --pool HOST[:PORT]."
            )
        return list(dict.fromkeys(result.value))

    def first_look(self, memory: Memory, needs: CheckNeeds) -> Snapshot:
        pool = self._survey(memory, needs)
        # Startds with a standing finding go first, and watched startds are read in detail.
        watched = startds_needed(memory.watches.values())
        standing = watched | startds_needed(memory.findings.values())
        others = startds.whose_turn(pool, self.settings.interval) if self._rotate else pool.startds
        names = startds.failing_last([*sorted(standing), *others], memory)
        pool = self.ask_startds(pool, names, detailed=watched)
        if self._rotate and (rest := startds.out_of_turn(pool)):
            pool = self.ask_startds(pool, rest)
        return self._analyse(pool, needs)

    def _survey(self, memory: Memory, needs: CheckNeeds) -> Snapshot:
        """Reads the collectors and schedds, and locates the startds without asking them."""
        expected = frozenset(self.settings.scope.expected_machines)
        ignored = tuple(rule.as_silence() for rule in self.settings.ignore)
        site = Site(self.settings.pool, expected, ignored)
        pool = Snapshot(memory=memory, began=self.now(), elastic=self.settings.elastic, site=site)
        self._progress("Asking the collectors for their daemons")
        pool = replace(pool, collectors=self.ask_collectors(self.collector_addresses()))
        self._progress("Reading slots and queues")
        pool = self._with_slots_and_queues(pool, needs)
        pool = collectors.mark_refilling(pool, needs.refill_grace)
        pool = schedds.without_retired(pool, self.settings)
        located, direct = startds.locate(pool, self.settings), bool(self.settings.scope.direct)
        self._directory = self.workers.client.startds_to_ask(located, pool, direct)
        return replace(pool, startds=self._directory.unasked, now=self.now())

    def _with_slots_and_queues(self, pool: Snapshot, needs: CheckNeeds) -> Snapshot:
        slot_queries = map(self._all_slots, pool.answering_collectors())
        job_queries = [self._all_jobs(target, needs) for target in self._schedds(pool, needs)]
        listed, queues = self._read([*slot_queries, *job_queries])
        return replace(pool, collectors=pool.collectors | listed, schedds=queues)

    def ask_startds(
        self, pool: Snapshot, names: Iterable[str], detailed: Collection[str] = ()
    ) -> Snapshot:
        unasked, limit = self._directory.unasked, self.settings.deadlines
        queries = [
            StartdQuery(
                Target(unasked[name].source, address),
                limit.startd,
                name in detailed,
                _listed_parents(pool, name) if name in detailed else None,
                None if name in pool.listings else self.settings.scope.machines,
            )
            for name in dict.fromkeys(names)
            if name in pool.startds and unasked[name].state is State.NOT_ASKED
            for address in self._directory.addresses[name]
        ]
        results = self.workers.run(
            queries,
            limit.direct_queries,
            lambda done: self._progress(f"Asking startds: {done:,} of {len(queries):,}"),
        )
        hung = startds.hung_startds(self.workers, results)
        attempts = gather((result.target.source.name, result) for result in results)
        views, left_out = dict(pool.startds), set(pool.left_out)
        for name, attempted in attempts.items():
            views[name] = merge.startd_view(self._directory, attempted, hung)
            if views[name].ok and not views[name].slots:
                left_out.add(views.pop(name).source)
        return replace(pool, startds=views, left_out=frozenset(left_out), now=self.now())

    def ask_for_jobs(self, pool: Snapshot, job_ids: Iterable[str]) -> Snapshot:
        queries = [
            JobsQuery(pool.schedds[name].target, self.settings.deadlines.schedd, ids=ids)
            for name, ids in _by_schedd(pool, job_ids).items()
        ]
        return _with_queues(pool, self._read(queries)[1])

    def settle(self) -> None:
        self._progress(f"Waiting {self.settings.settle:g} s for a second look")
        due = self.now() + self.settings.settle
        self.workers.let_pass(self.settings.settle)
        # The time counts on the watch clock even if the client did not have to sleep through it.
        self._origin -= max(0, due - self.now())

    def second_look(
        self, pool: Snapshot, suspects: Sequence[Suspicion], needs: CheckNeeds
    ) -> Snapshot:
        """Reads again, in detail, just what the suspicions are about."""
        must_read = {*suspect.must_read for suspect in suspects}
        names = {*suspect.slot_names for suspect in suspects}
        names |= {parent_of(name) for name in names}
        ids = {source.name: frozenset[str]() for source in must_read if source.kind == "schedd"}
        ids |= _by_schedd(pool, (*suspect.subject.job_ids for suspect in suspects))

        # The startds go first. A job that ends between the reads is then gone from its queue too,
        # and the collector has had the longest time to catch up with them.
        detailed = startds_needed(suspect for suspect in suspects if suspect.startd_in_detail)
        detailed |= startds_needed(pool.memory.watches.values())
        pool = self.ask_startds(pool, sorted(startds_needed(suspects)), detailed)
        self._progress("Taking a second look")
        fresh = self.ask_collectors(
            name
            for name, view in pool.collectors.items()
            if view.source in must_read or view.answered
        )
        # A collector that failed at first is read whole, since it may answer only small queries.
        whole = {name for name in fresh if not pool.collectors[name].answered}
        fresh = {name: merge.carry_over(pool.collectors[name], v) for name, v in fresh.items()}
        pool = replace(pool, collectors=pool.collectors | fresh)
        limit = self.settings.deadlines
        slot_queries = [
            self._all_slots(view)
            if view.name in whole
            else SlotsQuery(view.target, limit.collector, structs.replace(view, slots={}), names)
            for view in fresh.values()
            if view.answered and (names or view.name in whole)
        ]
        job_queries = [
            self._all_jobs(target, needs)
            if not pool.schedds[name].ok
            else JobsQuery(target, limit.schedd, ids=ids[name])
            for target in self._schedds(pool, needs)
            if (name := target.source.name) in ids and name in pool.schedds
        ]
        listed, queues = self._read([*slot_queries, *job_queries])
        for name in listed.keys() - whole:
            listed[name] = merge.patch_slots(pool.collectors[name], listed[name], names)
        pool = replace(_with_queues(pool, queues), collectors=pool.collectors | listed)
        pool = collectors.mark_refilling(pool, needs.refill_grace)
        extra = {(s.queries, s.must_read) for s in suspects if s.queries}
        pool = self._ask_for_checks(pool, [*product(*each) for each in extra])
        return self._analyse(schedds.without_retired(pool, self.settings), needs)

    def ask_collectors(self, addresses: Iterable[str]) -> dict[str, CollectorView]:
        """Reads the collectors' daemon ads, without slots."""
        limit, scope = self.settings.deadlines.collector, self.settings.scope.schedds
        addresses, silent = list(addresses), self.silent_collectors
        targets = [Target(Source("collector", a), a) for a in addresses if a not in silent]
        views, _ = self._read([DaemonsQuery(target, limit, scope) for target in targets])
        return {address: views.get(address) or silent[address] for address in addresses}

    def _ask_for_checks(
        self, pool: Snapshot, wanted: Iterable[tuple[AdQuery[Any], Source]]
    ) -> Snapshot:
        pairs = ((q, v.target) for q, source in wanted if (v := pool.view(source)) and v.answered)
        replies = ask_for_ads(self.workers, pairs, self.settings.deadlines.of)
        return replace(pool, replies=pool.replies | replies)

    def _follow_up(self, pool: Snapshot, follow_up: FollowUp) -> Snapshot:
        wanted = [
            (replace(follow_up.query, constraint=constraint), view.target)
            for source, constraint in follow_up.whom(pool).items()
            if (view := pool.view(source)) and view.answered
        ]
        if not (wanted or follow_up.query in pool.replies):
            # A new snapshot would have to work out its joins again.
            return pool
        replies = ask_for_ads(self.workers, wanted, self.settings.deadlines.of)
        by_daemon = {**each for each in replies.values()}
        return replace(pool, replies=pool.replies | {follow_up.query: by_daemon})

    def _all_slots(self, view: CollectorView) -> SlotsQuery:
        scope, limit = self.settings.scope, self.settings.deadlines.collector
        direct = scope.direct if isinstance(scope.direct, str) else None
        return SlotsQuery(view.target, limit, view, None, scope.machines, direct)

    def _all_jobs(self, target: Target, needs: CheckNeeds) -> JobsQuery:
        return JobsQuery(target, self.settings.deadlines.schedd, needs.unusual_jobs)

    def _idle_jobs(self, pool: Snapshot, needs: CheckNeeds) -> IdleJobs:
        return analysis.analyse(self.workers, pool, self.settings, needs.idle_graces)

    def _schedds(self, pool: Snapshot, needs: CheckNeeds) -> list[Target]:
        located = schedds.locate(pool, self.settings, needs.refill_grace)
        return self.workers.client.schedds_to_ask(located, pool)

    def _read(
        self, queries: Sequence[Query]
    ) -> tuple[dict[str, CollectorView], dict[str, ScheddView]]:
        results = self.workers.run(queries)
        listed = merge.views_of(CollectorView, "collector", results)
        queues = merge.views_of(ScheddView, "schedd", results)
        for name, view in listed.items():
            if view.failure is Failure.TIMED_OUT and view.seconds >= self.settings.settle:
                self.silent_collectors[name] = view
        return listed, queues

    def _analyse(self, pool: Snapshot, needs: CheckNeeds) -> Snapshot:
        daemons = [view.source for view in pool.collectors_and_schedds()]
        pool = self._ask_for_checks(pool, product(needs.queries, daemons))
        for follow_up in needs.follow_ups:
            pool = self._follow_up(pool, follow_up)
        if needs.rules:
            self._progress("Trying the site's rules")
            pool = replace(pool, rules=rules.apply(self.workers, pool, self.settings))
        if needs.closed_slots:
            limit = self.settings.deadlines.collector
            pool = replace(pool, closed=closed_slots.find(self.workers, pool, limit))
        if needs.idle_jobs:
            self._progress("Trying idle jobs against slots")
            pool = replace(pool, idle=self._idle_jobs(pool, needs))
        return replace(pool, now=self.now())


def startds_needed(by: Iterable[Suspicion | OpenFinding | Watch]) -> set[str]:
    return {source.name for source in {*each.must_read for each in by} if source.kind == "startd"}


def _by_schedd(pool: Snapshot, job_ids: Iterable[str]) -> dict[str, frozenset[str]]:
    by_schedd = gather((s.name, job_id) for job_id in job_ids if (s := pool.schedd_of(job_id)))
    return {name: frozenset(ids) for name, ids in by_schedd.items()}


def _with_queues(pool: Snapshot, replies: dict[str, ScheddView]) -> Snapshot:
    patched = {name: merge.patch_jobs(pool.schedds[name], reply) for name, reply in replies.items()}
    return replace(pool, schedds=pool.schedds | patched)


def _listed_parents(pool: Snapshot, startd: str) -> frozenset[str]:
    listings = pool.listings.get(startd, ())
    return frozenset(parent_of(slot.name) for listing in listings for slot in listing.slots)
