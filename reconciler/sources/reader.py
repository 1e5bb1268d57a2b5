"""Takes looks at a pool: decides whom to ask what, and gathers the answers into Snapshots."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from msgspec import structs

from reconciler.config import Settings
from reconciler.model.errors import UserError
from reconciler.model.finding import Suspicion
from reconciler.model.idle import IdleJobs
from reconciler.model.memory import Memory, OpenFinding, Watch
from reconciler.model.names import parent_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import CollectorView, ScheddView, View
from reconciler.sources import collectors, idle, rules, schedds, startds
from reconciler.sources.queries import (
    DaemonsQuery,
    DefaultCollectors,
    JobsQuery,
    ShadowsQuery,
    SlotsQuery,
    StartdQuery,
)
from reconciler.sources.saved import holdings
from reconciler.sources.wire import Target
from reconciler.sources.worker import NO_LIBRARY, Query, Result
from reconciler.sources.workers import Workers

V = TypeVar("V", bound=View)


@dataclass(frozen=True)
class Wants:
    """What the checks need beyond a narrow read of the three views."""

    # A constraint for the jobs to read in detail.
    unusual_jobs: str | None
    idle_jobs: bool
    rules: bool
    # How long after its start a collector is taken to be refilling.
    refill_grace: int
    # The grace of each check of idle jobs that has one.
    idle_graces: dict[str, int]


class Reader:
    def __init__(
        self,
        workers: Workers,
        settings: Settings,
        *,
        rotate: bool = False,
        clock_start: float = 0.0,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        """With `rotate`, a look asks a share of the startds, as `run` does; otherwise all."""
        self.settings = settings
        self.workers = workers
        self._rotate = rotate
        self._origin = time.monotonic() - clock_start
        self._progress = progress
        self._directory = startds.Directory({}, {})
        # Each has been silent for longer than two looks take, and is not waited for again.
        self.silent_collectors: dict[str, CollectorView] = {}

    def now(self) -> float:
        """The watch clock."""
        return time.monotonic() - self._origin

    def collector_addresses(self) -> list[str]:
        if self.workers.wire.saved is not None:
            return self.workers.wire.default_collectors()
        if self.settings.collectors:
            return list(dict.fromkeys(self.settings.collectors))
        [result] = self.workers.run([DefaultCollectors()])
        if result.value is None:
            raise UserError(NO_LIBRARY)
        if not result.value:
            raise UserError(
                "No collector to ask: this machine's HTCondor configuration sets no "
                "COLLECTOR_HOST. Name one with --pool HOST[:PORT]."
            )
        return list(dict.fromkeys(result.value))

    def first_look(self, memory: Memory, wants: Wants) -> Snapshot:
        pool = self.survey(memory, wants)
        # Those with a standing finding go first, and those that are watched are read in detail.
        watched = _startds_needed(memory.watches.values())
        standing = watched | _startds_needed(memory.findings.values())
        others = startds.whose_turn(pool, self.settings.interval) if self._rotate else pool.startds
        names = startds.failing_last([*sorted(standing), *others], memory)
        pool = self.ask_startds(pool, names, detailed=watched)
        return self._analyse(pool, wants)

    def survey(self, memory: Memory, wants: Wants) -> Snapshot:
        """Reads the collectors and schedds. It finds the startds, and asks none of them."""
        pool = Snapshot(
            memory=memory,
            began=self.now(),
            elastic=self.settings.elastic,
            from_files=self.workers.wire.from_files,
        )
        self._progress("Asking the collectors for their daemons")
        pool = replace(pool, collectors=self.ask_collectors(self.collector_addresses()))
        slot_queries = [self._all_slots(view) for view in pool.collectors.values() if view.answered]
        job_queries = [self._all_jobs(target, wants) for target in self._schedds(pool, wants)]
        self._progress("Reading slots and queues")
        listed, queues = self._read(slot_queries, job_queries)
        pool = replace(pool, collectors=pool.collectors | listed, schedds=queues)
        pool = collectors.mark_refilling(pool, wants.refill_grace)
        pool = schedds.without_retired(pool, self.settings)
        self._directory = startds.locate(pool, self.settings)
        if (saved := self.workers.wire.saved) is not None:
            self._directory = holdings.startds(saved, self._directory, pool, self.settings)
        return replace(pool, startds=self._directory.unasked, now=self.now())

    def ask_startds(
        self, pool: Snapshot, names: Iterable[str], detailed: Collection[str] = ()
    ) -> Snapshot:
        """Swaps in fresh answers from those of the startds that may be asked."""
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
        hung = startds.hung_startds(self.workers, queries, results)
        attempts: dict[str, list[tuple[Target, Result]]] = {}
        for query, result in zip(queries, results, strict=True):
            attempts.setdefault(query.target.source.name, []).append((query.target, result))
        views, left_out = dict(pool.startds), set(pool.left_out)
        for name, attempted in attempts.items():
            views[name] = startds.combine(self._directory, name, attempted, hung)
            if views[name].ok and not views[name].slots:
                left_out.add(views.pop(name).source)
        return replace(pool, startds=views, left_out=frozenset(left_out), now=self.now())

    def ask_for_jobs(self, pool: Snapshot, job_ids: Iterable[str]) -> Snapshot:
        """Swaps in these jobs, read in detail, or the word that they are not in the queue."""
        queries = [
            JobsQuery(_target(pool.schedds[name]), self.settings.deadlines.schedd, ids=ids)
            for name, ids in _by_schedd(pool, job_ids).items()
        ]
        return _with_queues(pool, self._read([], queries)[1])

    def settle(self) -> None:
        self._progress(f"Waiting {self.settings.settle:g} s for a second look")
        due = self.now() + self.settings.settle
        self.workers.let_pass(self.settings.settle)
        # A capture's second look is there at once, though that time passed before it.
        self._origin -= max(0, due - self.now())

    def second_look(self, pool: Snapshot, suspects: Sequence[Suspicion], wants: Wants) -> Snapshot:
        """Reads again, in detail, just what the suspicions are about."""
        needs = frozenset[Source]().union(*{suspect.needs for suspect in suspects})
        names = {name for s in suspects for name in (s.slots if s.copies is None else s.copies)}
        names |= {parent_of(name) for name in names}
        ids = {source.name: frozenset[str]() for source in needs if source.kind == "schedd"}
        ids |= _by_schedd(pool, (job_id for suspect in suspects for job_id in suspect.jobs))

        # The startds go first. A job that ends between the reads is then gone from its queue too,
        # and the collector has had the longest time to catch up with them.
        detailed = _startds_needed(suspect for suspect in suspects if suspect.startd_in_detail)
        detailed |= _startds_needed(pool.memory.watches.values())
        pool = self.ask_startds(pool, sorted(_startds_needed(suspects)), detailed)
        self._progress("Taking a second look")
        fresh = self.ask_collectors(
            name for name, view in pool.collectors.items() if view.source in needs or view.answered
        )
        # One that failed at first is read whole: it may answer small queries and fail on that one.
        whole = {name for name in fresh if not pool.collectors[name].answered}
        fresh = {name: collectors.carry_over(pool.collectors[name], v) for name, v in fresh.items()}
        pool = replace(pool, collectors=pool.collectors | fresh)
        limit = self.settings.deadlines
        slot_queries = [
            self._all_slots(view)
            if view.name in whole
            else SlotsQuery(
                _target(view), limit.collector, structs.replace(view, slots={}), frozenset(names)
            )
            for view in fresh.values()
            if view.answered and (names or view.name in whole)
        ]
        job_queries = [
            self._all_jobs(target, wants)
            if not pool.schedds[name].ok
            else JobsQuery(target, limit.schedd, ids=ids[name])
            for target in self._schedds(pool, wants)
            if (name := target.source.name) in ids and name in pool.schedds
        ]
        listed, queues = self._read(slot_queries, job_queries)
        by_startd: dict[str, set[str]] = {}
        for name in names:
            by_startd.setdefault(startd_of(name), set()).add(name.lower())
        pool = replace(
            _with_queues(pool, queues),
            collectors=pool.collectors
            | {
                n: v if n in whole else collectors.patch(pool.collectors[n], v, by_startd)
                for n, v in listed.items()
            },
        )
        pool = collectors.mark_refilling(pool, wants.refill_grace)
        pool = self._count_shadows(pool, {s.listed_by.name for s in suspects if s.count_shadows})
        return self._analyse(schedds.without_retired(pool, self.settings), wants)

    def ask_collectors(self, addresses: Iterable[str]) -> dict[str, CollectorView]:
        """For their daemon ads alone."""
        limit, scope = self.settings.deadlines.collector, self.settings.scope.schedds
        addresses, silent = list(addresses), self.silent_collectors
        targets = [Target(Source("collector", a), a) for a in addresses if a not in silent]
        queries = [DaemonsQuery(target, limit, scope) for target in targets]
        views = self._noting_silence(_views(CollectorView, queries, self.workers.run(queries)))
        return {address: views.get(address) or silent[address] for address in addresses}

    def _noting_silence(self, views: dict[str, CollectorView]) -> dict[str, CollectorView]:
        for name, view in views.items():
            if view.failure is Failure.TIMED_OUT and view.seconds >= self.settings.settle:
                self.silent_collectors[name] = view
        return views

    def _count_shadows(self, pool: Snapshot, names: Iterable[str]) -> Snapshot:
        views = [pool.schedds[name] for name in sorted(names) if pool.schedds[name].ok]
        queries = [ShadowsQuery(_target(view), self.settings.deadlines.schedd) for view in views]
        counted = {
            view.name: structs.replace(view, shadow_count=result.value)
            for view, result in zip(views, self.workers.run(queries), strict=True)
        }
        return replace(pool, schedds=pool.schedds | counted)

    def _all_slots(self, view: CollectorView) -> SlotsQuery:
        scope, limit = self.settings.scope, self.settings.deadlines.collector
        direct = scope.direct if isinstance(scope.direct, str) else None
        return SlotsQuery(_target(view), limit, view, None, scope.machines, direct)

    def _all_jobs(self, target: Target, wants: Wants) -> JobsQuery:
        return JobsQuery(target, self.settings.deadlines.schedd, wants.unusual_jobs)

    def _idle_jobs(self, pool: Snapshot, wants: Wants) -> IdleJobs:
        return idle.analyse(self.workers, pool, self.settings, wants.idle_graces)

    def _schedds(self, pool: Snapshot, wants: Wants) -> list[Target]:
        if (saved := self.workers.wire.saved) is not None:
            return holdings.schedds(saved, pool)
        return schedds.locate(pool, self.settings, wants.refill_grace)

    def _read(
        self, slots: Sequence[Query], jobs: Sequence[Query]
    ) -> tuple[dict[str, CollectorView], dict[str, ScheddView]]:
        results = self.workers.run([*slots, *jobs])
        return (
            self._noting_silence(_views(CollectorView, slots, results[: len(slots)])),
            _views(ScheddView, jobs, results[len(slots) :]),
        )

    def _analyse(self, pool: Snapshot, wants: Wants) -> Snapshot:
        if wants.rules:
            self._progress("Trying the site's rules")
            pool = replace(pool, rules=rules.apply(self.workers, pool, self.settings))
        if wants.idle_jobs:
            self._progress("Trying idle jobs against slots")
            pool = replace(pool, idle=self._idle_jobs(pool, wants))
        return replace(pool, now=self.now())


def _startds_needed(by: Iterable[Suspicion | OpenFinding | Watch]) -> set[str]:
    distinct = {each.needs for each in by}
    return {source.name for needs in distinct for source in needs if source.kind == "startd"}


def _by_schedd(pool: Snapshot, job_ids: Iterable[str]) -> dict[str, frozenset[str]]:
    by_schedd: dict[str, list[str]] = {}
    for job_id in job_ids:
        if schedd := pool.schedd_of(job_id):
            by_schedd.setdefault(schedd.name, []).append(job_id)
    return {name: frozenset(ids) for name, ids in by_schedd.items()}


def _with_queues(pool: Snapshot, replies: dict[str, ScheddView]) -> Snapshot:
    patched = {name: schedds.patch(pool.schedds[name], reply) for name, reply in replies.items()}
    return replace(pool, schedds=pool.schedds | patched)


def _target(view: View) -> Target:
    return Target(view.source, view.address)


def _listed_parents(pool: Snapshot, startd: str) -> frozenset[str]:
    listings = pool.listings.get(startd, ())
    return frozenset(parent_of(slot.name) for listing in listings for slot in listing.slots)


def _views(kind: type[V], queries: Sequence[Query], results: Sequence[Result]) -> dict[str, V]:
    views = {}
    for query, result in zip(queries, results, strict=True):
        source, address = query.target
        view = result.value or kind(
            source=source, state=State.FAILED, address=address, failure=result.failure
        )
        views[source.name] = structs.replace(view, seconds=view.seconds + result.seconds)
    return views
