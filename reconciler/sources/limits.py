"""Reads the limits on users and groups, for the few idle jobs of which that decides anything.

The collectors are asked first, and a schedd or negotiator only about jobs that nothing holds yet.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from msgspec import Struct, structs

from reconciler.config import Settings
from reconciler.matchmaking import quotas, slots
from reconciler.matchmaking.expressions import distinct
from reconciler.model import signals
from reconciler.model.accounting import (
    AccountingAd,
    CycleAd,
    LimitedSlot,
    ProjectAd,
    SubmitterAd,
    UserAd,
)
from reconciler.model.ads import Ad, DaemonAd
from reconciler.model.idle import Judgement, Limits, Rejection
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import shortened
from reconciler.sources.decoding import decode, value_of
from reconciler.sources.projections import every_attribute, one_of
from reconciler.sources.wire import AdKind, Target, Unreadable, Wire
from reconciler.sources.worker import Result
from reconciler.sources.workers import Workers

A = TypeVar("A", bound=Ad)

_CONSTRAINTS: dict[AdKind, str] = {
    "submitter": "NEGOTIATOR_SUBMITTER_CONSTRAINT",
    "job": "NEGOTIATOR_JOB_CONSTRAINT",
    "slot": "NEGOTIATOR_SLOT_CONSTRAINT",
}
# A negotiator answers nobody in parts of its cycle, and only the wording depends on it.
_NEGOTIATOR_DEADLINE = 5
# Users name concurrency limits, and each setting that is set costs a query.
_MAX_SETTINGS = 300


def read_ads(wire: Wire, target: Target, kind: AdKind, into: type[A]) -> list[A] | None:
    """Returns a daemon's ads of one kind, or None if it does not give them."""
    try:
        return decode(wire.ask(target, kind, every_attribute(into)), into)[0]
    except Unreadable:
        return None


def read_settings(wire: Wire, target: Target, names: Iterable[str]) -> dict[str, str]:
    """Returns those of a daemon's settings that can be read."""
    try:
        return wire.configuration(target, names)
    except Unreadable:
        return {}


class _Accounts(Struct, frozen=True):
    ads: list[AccountingAd]
    submitters: list[SubmitterAd]
    cycles: list[CycleAd]


@dataclass(frozen=True)
class AccountsQuery:
    returns: ClassVar[Any] = _Accounts
    target: Target
    deadline: float

    def run(self, wire: Wire) -> _Accounts:
        return _Accounts(
            read_ads(wire, self.target, "accounting", AccountingAd) or [],
            read_ads(wire, self.target, "submitter", SubmitterAd) or [],
            read_ads(wire, self.target, "negotiator", CycleAd) or [],
        )


class _Records(Struct, frozen=True):
    users: list[UserAd] | None = None
    projects: list[ProjectAd] | None = None
    settings: dict[str, str] = {}


@dataclass(frozen=True)
class RecordsQuery:
    """A schedd's records of users and projects, and its limit on each user's transfers."""

    returns: ClassVar[Any] = _Records
    target: Target
    deadline: float
    projects: bool
    transfers: bool

    def run(self, wire: Wire) -> _Records:
        return _Records(
            read_ads(wire, self.target, "user", UserAd),
            read_ads(wire, self.target, "project", ProjectAd) if self.projects else None,
            read_settings(wire, self.target, quotas.TRANSFER_SETTINGS) if self.transfers else {},
        )


@dataclass(frozen=True)
class SettingsQuery:
    returns: ClassVar[Any] = dict[str, str]
    target: Target
    names: Sequence[str]
    deadline: float = _NEGOTIATOR_DEADLINE

    def run(self, wire: Wire) -> dict[str, str]:
        return wire.configuration(self.target, self.names)


@dataclass(frozen=True)
class LimitedSlotsQuery:
    returns: ClassVar[Any] = list[LimitedSlot]
    target: Target
    deadline: float

    def run(self, wire: Wire) -> list[LimitedSlot]:
        limited = 'State == "Claimed" && ConcurrencyLimits =!= undefined'
        ads = wire.ask(self.target, "slot", every_attribute(LimitedSlot), limited)
        return decode(ads, LimitedSlot)[0]


@dataclass(frozen=True)
class MeetingQuery:
    """The names of the ads that meet a constraint."""

    returns: ClassVar[Any] = frozenset[str]
    target: Target
    deadline: float
    kind: AdKind
    constraint: str

    def run(self, wire: Wire) -> frozenset[str]:
        name = "GlobalJobId" if self.kind == "job" else "Name"
        ads = wire.ask(self.target, self.kind, [name], self.constraint)
        return frozenset(str(value_of(ad, name)) for ad in ads)


class LimitsReader:
    def __init__(self, workers: Workers, pool: Snapshot, settings: Settings) -> None:
        self._workers, self._pool, self._deadlines = workers, pool, settings.deadlines
        self._collectors = [view for view in pool.collectors.values() if view.answered]
        self._negotiators = {ad.name: ad for view in self._collectors for ad in view.negotiators}
        # Its queries follow one another, and must not add up to a stalled cycle.
        self._ends = time.monotonic() + settings.deadlines.schedd / 2

    def negotiated_ago(self) -> int | None:
        """Returns the age of the newest accounting ad, which outlives a negotiator's own."""
        accounts = zip(self._collectors, self._accounts(), strict=True)
        ages = (view.age(ad.heard) for view, each in accounts for ad in each.ads if ad.heard)
        return min(ages, default=None)

    def add_limits(
        self, judgements: Sequence[Judgement], chosen: Callable[[Judgement], bool]
    ) -> list[Judgement]:
        """Returns the judgements, with the limits on users and groups tried on the chosen ones."""
        result = list(judgements)
        places = [n for n, each in enumerate(result) if chosen(each)]
        if not any(not result[n].limits.reached for n in places):
            return result
        accounts = self._accounts()
        ads = [ad for each in accounts for ad in each.ads]
        cycles = [ad for each in accounts for ad in each.cycles]
        submitters = [ad for each in accounts for ad in each.submitters]
        rejections = _last_rejections(judgements)

        def of_negotiator(jobs: list[Judgement]) -> Iterable[Limits]:
            for job in jobs:
                rejection = rejections.get(job.kind.autocluster_key, job.kind.rejection)
                limits = quotas.of_accounting(
                    job, quotas.submitter_of(job, submitters), ads, cycles
                )
                yield Limits() if job.on_schedd else quotas.of_rejection(job, rejection) + limits

        left_out = partial(self._left_out, submitters=submitters)
        for step in (of_negotiator, self._of_concurrency, self._of_schedds, left_out):
            places = [n for n in places if not result[n].limits.reached]
            for n, limits in zip(places, step([result[n] for n in places]), strict=True):
                result[n] = structs.replace(result[n], limits=result[n].limits + limits)
        return result

    def _run(self, queries: Sequence[Any]) -> list[Result]:
        if (left := self._ends - time.monotonic()) <= 0:
            return [Result() for _ in queries]
        return self._workers.run([replace(q, deadline=min(q.deadline, left)) for q in queries])

    def _accounts(self) -> list[_Accounts]:
        limit = self._deadlines.collector
        queries = [AccountsQuery(Target(c.source, c.address), limit) for c in self._collectors]
        return [result.value or _Accounts([], [], []) for result in self._run(queries)]

    def _settings(self, names: Sequence[str]) -> list[dict[str, str]]:
        """Returns these settings of each negotiator, or none of them where it does not answer."""
        queries = [SettingsQuery(_target(ad), names) for ad in self._negotiators.values()]
        return [result.value or {} for result in self._run(queries)]

    def _of_concurrency(self, jobs: list[Judgement]) -> Iterable[Limits]:
        """Tries the concurrency limits of jobs that the negotiator has not been offered."""
        unsure = [job for job in jobs if job.limits.open]
        names = distinct(*map(quotas.concurrency_settings, unsure))[:_MAX_SETTINGS]
        if not names:
            return [Limits()] * len(jobs)
        limit = self._deadlines.collector
        queries = [LimitedSlotsQuery(Target(c.source, c.address), limit) for c in self._collectors]
        in_use = quotas.concurrency_in_use(ad for r in self._run(queries) for ad in r.value or ())
        negotiators = self._settings(names)
        return [
            quotas.of_concurrency(job, negotiators, in_use) if job.limits.open else Limits()
            for job in jobs
        ]

    def _of_schedds(self, jobs: list[Judgement]) -> Iterable[Limits]:
        versions = {job.kind.schedd: self._version(job.kind.schedd) for job in jobs}
        limiting = {name for name, each in versions.items() if signals.may_limit_each_user(each)}
        curbing = {name for name, each in versions.items() if signals.may_curb_each_user(each)}
        with_projects = limiting & {job.kind.schedd for job in jobs if job.demand.project}
        asked = limiting | {job.kind.schedd for job in jobs if job.demand.scheduler_universe}
        queries = [
            RecordsQuery(self._schedd(n), self._deadlines.schedd, n in with_projects, n in curbing)
            for n in sorted(asked)
        ]
        records = {
            query.target.source.name: result.value or _Records()
            for query, result in zip(queries, self._run(queries), strict=True)
        }
        for job in jobs:
            name, demand, limits = job.kind.schedd, job.demand, Limits()
            if name in limiting:
                limits += quotas.of_user(job, records[name].users)
            if name in limiting and demand.project:
                limits += quotas.of_project(job, records[name].projects)
            if name in curbing and not job.on_schedd:
                limits += quotas.of_transfers(demand.uploads, records[name].settings)
            if demand.scheduler_universe and demand.scheduler_jobs_allowed is not None:
                allowed = demand.scheduler_jobs_allowed
                limits += quotas.of_scheduler_jobs(job, allowed, records[name].users)
            yield limits

    def _left_out(self, jobs: list[Judgement], submitters: list[SubmitterAd]) -> Iterable[Limits]:
        """Yields for each job whether the constraints of every negotiator leave it out."""
        matched = [job for job in jobs if not job.on_schedd]
        negotiators = self._settings(list(_CONSTRAINTS.values())) if matched else []
        meeting = [self._meeting(settings, matched) for settings in negotiators]
        for job in jobs:
            names: dict[AdKind, Sequence[str]] = {
                "submitter": list(filter(None, [quotas.submitter_of(job, submitters)])),
                "job": [job.kind.oldest],
                "slot": job.suitable or ([job.free_slot.name] if job.free_slot else []),
            }
            each = [_of_constraints(one, names) for one in meeting] if not job.on_schedd else []
            # One negotiator that serves it is enough, and one that is unread may be that one.
            yield min(each, key=lambda e: (len(e.neglect), len(e.unread)), default=Limits())

    def _meeting(
        self, settings: Mapping[str, str], jobs: list[Judgement]
    ) -> dict[AdKind, tuple[str, frozenset[str]] | None]:
        """Returns each constraint that is set, with the ads that meet it. None if it is unread."""
        found: dict[AdKind, tuple[str, frozenset[str]] | None] = {}
        for kind, name in _CONSTRAINTS.items():
            if name not in settings:
                found[kind] = None
            elif text := settings[name]:
                results = self._run(self._meeting_queries(kind, text, jobs))
                names = [result.value for result in results if result.value is not None]
                whole = len(names) == len(results)
                found[kind] = (text, frozenset[str]().union(*names)) if whole else None
        return found

    def _meeting_queries(
        self, kind: AdKind, text: str, jobs: list[Judgement]
    ) -> list[MeetingQuery]:
        if kind == "job":
            wanted = f"({one_of('GlobalJobId', [job.kind.oldest for job in jobs])}) && ({text}\n)"
            schedds = sorted({self._schedd(job.kind.schedd) for job in jobs})
            return [MeetingQuery(each, self._deadlines.schedd, kind, wanted) for each in schedds]
        wanted = f"{slots.CONSTRAINT} && ({text}\n)"
        return [
            MeetingQuery(Target(view.source, view.address), self._deadlines.collector, kind, wanted)
            for view in self._collectors
        ]

    def _version(self, schedd: str) -> signals.Version | None:
        return self._pool.version_of(self._pool.schedds[schedd])

    def _schedd(self, name: str) -> Target:
        return Target(self._pool.schedds[name].source, self._pool.schedds[name].address)


def _of_constraints(
    meeting: Mapping[AdKind, tuple[str, frozenset[str]] | None],
    names: Mapping[AdKind, Sequence[str]],
) -> Limits:
    unread = ("the negotiator's constraints, which could not be read",)
    for kind, met in meeting.items():
        if met and names[kind] and met[1].isdisjoint(names[kind]):
            what = names[kind][0] if len(names[kind]) == 1 else "every slot that could run it"
            setting = f"{_CONSTRAINTS[kind]} = {shortened(met[0], 200)}"
            return Limits(neglect=(f"`{setting}` leaves out {'it' if kind == 'job' else what}",))
    return Limits(unread=unread if None in meeting.values() else ())


def _last_rejections(judgements: Iterable[Judgement]) -> dict[object, Rejection]:
    """Returns the last rejection in each autocluster. Only its first job is offered."""
    latest: dict[object, Rejection] = {}
    for each in judgements:
        key, rejection = each.kind.autocluster_key, each.kind.rejection
        if rejection and each.kind.autocluster is not None:
            latest[key] = min(rejection, latest.get(key, rejection), key=lambda r: r.ago)
    return latest


def _target(negotiator: DaemonAd) -> Target:
    return Target(Source("negotiator", negotiator.name), negotiator.address)
