"""Reads the limits on users and groups, for the few idle jobs that they could explain.

The collectors are asked first. A schedd or negotiator is asked only about jobs that have reached
no limit so far.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

from msgspec import field, structs

from reconciler.config import Settings
from reconciler.matchmaking import quotas, slots
from reconciler.matchmaking.autoclusters import last_rejected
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
from reconciler.model.ads import Ad, AdQuery, JobId
from reconciler.model.idle import Judgement, Limits
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, Target
from reconciler.model.text import shortened
from reconciler.sources.client import AdType, PoolWorkers
from reconciler.sources.queries.generic import Replies, SettingsQuery, ask_for_ads
from reconciler.sources.queries.projections import one_of

_ACCOUNTS = AdQuery("collector", "accounting", AccountingAd)
_SUBMITTERS = AdQuery("collector", "submitter", SubmitterAd)
_CYCLES = AdQuery("collector", "negotiator", CycleAd)
_LIMITED = AdQuery(
    "collector", "slot", LimitedSlot, 'State == "Claimed" && ConcurrencyLimits =!= undefined'
)
_USERS = AdQuery("schedd", "user", UserAd)
_PROJECTS = AdQuery("schedd", "project", ProjectAd)
_CONSTRAINTS = {t: f"NEGOTIATOR_{t.upper()}_CONSTRAINT" for t in ("submitter", "job", "slot")}
# A negotiator answers nobody in parts of its cycle, and only the wording depends on it.
_NEGOTIATOR_DEADLINE = 5
# Users name concurrency limits, and each setting that is set costs a query.
_MAX_SETTINGS = 300


class _Name(Ad, frozen=True):
    name: str = field(name="Name")


class LimitsReader:
    def __init__(self, workers: PoolWorkers, pool: Snapshot, settings: Settings) -> None:
        self._workers, self._pool, self._deadlines = workers, pool, settings.deadlines
        self._collectors = pool.answering_collectors()
        ads = {ad.name: ad for view in self._collectors for ad in view.negotiators}
        self._negotiators = [Target(Source("negotiator", n), ad.address) for n, ad in ads.items()]
        # The queries follow one another, and must not add up to a stalled cycle.
        self._ends = time.monotonic() + settings.deadlines.schedd / 2

    def negotiated_ago(self) -> int | None:
        """Returns the age of the newest accounting ad, which outlives a negotiator's own."""
        ads = ((c, _ads(self._accounts, _ACCOUNTS, c.source) or ()) for c in self._collectors)
        return min((c.age(ad.heard) for c, each in ads for ad in each if ad.heard), default=None)

    def add_limits(
        self, judgements: Sequence[Judgement], chosen: Callable[[Judgement], bool]
    ) -> list[Judgement]:
        result, rejected = list(judgements), last_rejected(judgements)
        places = [n for n, each in enumerate(result) if chosen(each)]

        def of_accounting(jobs: list[Judgement]) -> Iterable[Limits]:
            ads, cycles = self._listed(_ACCOUNTS), self._listed(_CYCLES)
            for job in jobs:
                rejection = rejected.get(job.kind.autocluster_key, job).kind.rejection
                submitter = quotas.submitter_of(job, self._submitters)
                limits = quotas.of_accounting(job, submitter, ads, cycles)
                yield Limits() if job.on_schedd else quotas.of_rejection(job, rejection) + limits

        for step in (of_accounting, self._of_concurrency, self._of_schedds, self._of_negotiators):
            if places := [n for n in places if not result[n].limits.reached]:
                for n, limits in zip(places, step([result[n] for n in places]), strict=True):
                    result[n] = structs.replace(result[n], limits=result[n].limits + limits)
        return result

    def _of_concurrency(self, jobs: list[Judgement]) -> Iterable[Limits]:
        """Tries the concurrency limits of jobs that were not offered."""
        unsure = [job for job in jobs if job.limits.open]
        names = distinct(*map(quotas.concurrency_settings, unsure))[:_MAX_SETTINGS]
        if not names:
            return [Limits()] * len(jobs)
        replies = self._ask((_LIMITED, view.target) for view in self._collectors)
        in_use = quotas.concurrency_in_use(self._listed(_LIMITED, replies))
        settings = list(self._settings(self._negotiators, names).values())
        return [
            quotas.of_concurrency(job, settings, in_use) if job.limits.open else Limits()
            for job in jobs
        ]

    def _of_schedds(self, jobs: list[Judgement]) -> Iterable[Limits]:
        views = {job.kind.schedd: self._pool.schedds[job.kind.schedd] for job in jobs}
        versions = {name: self._pool.version_of(view) for name, view in views.items()}
        limiting = {name for name, each in versions.items() if signals.may_limit_each_user(each)}
        curbing = {name for name, each in versions.items() if signals.may_curb_each_user(each)}
        with_projects = limiting & {job.kind.schedd for job in jobs if job.demand.project}
        with_users = limiting | {job.kind.schedd for job in jobs if job.demand.scheduler_universe}
        wanted: dict[AdQuery[Any], set[str]] = {_USERS: with_users, _PROJECTS: with_projects}
        records = self._ask(
            (q, views[name].target) for q, names in wanted.items() for name in names
        )
        settings = self._settings([views[n].target for n in curbing], quotas.TRANSFER_SETTINGS)
        for job in jobs:
            schedd, demand, limits = views[job.kind.schedd], job.demand, Limits()
            users = _ads(records, _USERS, schedd.source)
            if schedd.name in limiting:
                limits += quotas.of_user(job, users)
            if schedd.name in limiting and demand.project:
                limits += quotas.of_project(job, _ads(records, _PROJECTS, schedd.source))
            if schedd.name in curbing and not job.on_schedd:
                limits += quotas.of_transfers(demand.uploads, settings[schedd.source])
            if demand.scheduler_universe and demand.scheduler_jobs_allowed is not None:
                limits += quotas.of_scheduler_jobs(job, demand.scheduler_jobs_allowed, users)
            yield limits

    def _of_negotiators(self, jobs: list[Judgement]) -> Iterable[Limits]:
        negotiated = [job for job in jobs if not job.on_schedd]
        targets = self._negotiators if negotiated else []
        negotiators = [
            (settings, {t: self._meeting(t, settings, negotiated) for t in _CONSTRAINTS})
            for settings in self._settings(targets, list(_CONSTRAINTS.values())).values()
        ]
        for job in jobs:
            each = [] if job.on_schedd else [self._left_out(job, *one) for one in negotiators]
            # One negotiator that serves the job is enough, and an unread one may be that one.
            yield min(each, key=lambda e: (len(e.neglect), len(e.unread)), default=Limits())

    def _meeting(
        self, ad_type: AdType, settings: Mapping[str, str], jobs: list[Judgement]
    ) -> set[str] | None:
        """Returns the ads that meet a negotiator's constraint, or None if it is unset or unread."""
        if not (text := settings.get(_CONSTRAINTS[ad_type])):
            return None
        if ad_type == "job":
            wanted = f"({one_of('GlobalJobId', [job.kind.oldest for job in jobs])}) && ({text}\n)"
            query: AdQuery[Any] = AdQuery("schedd", ad_type, JobId, wanted)
            targets = {self._pool.schedds[job.kind.schedd].target for job in jobs}
        else:
            query = AdQuery("collector", ad_type, _Name, f"{slots.CONSTRAINT} && ({text}\n)")
            targets = {view.target for view in self._collectors}
        replies = self._ask(product([query], targets))
        each = [_ads(replies, query, target.source) for target in targets]
        return None if None in each else {ad.name for ads in each for ad in ads or ()}

    def _left_out(
        self, job: Judgement, settings: Mapping[str, str], meeting: Mapping[AdType, set[str] | None]
    ) -> Limits:
        needed: dict[AdType, Sequence[str]] = {
            "submitter": list(filter(None, [quotas.submitter_of(job, self._submitters)])),
            "job": [job.kind.oldest],
            "slot": job.suitable or ([job.free_slot.name] if job.free_slot else []),
        }
        for ad_type, name in _CONSTRAINTS.items():
            names, met = needed[ad_type], meeting[ad_type]
            if names and met is not None and met.isdisjoint(names):
                what = names[0] if len(names) == 1 else "every slot that could run it"
                setting = f"`{name} = {shortened(settings[name], 200)}`"
                return Limits(
                    neglect=(f"{setting} leaves out {'it' if ad_type == 'job' else what}",)
                )
        if any(meeting[t] is None and settings.get(name) != "" for t, name in _CONSTRAINTS.items()):
            return Limits(unread=("the negotiator's constraints, which could not be read",))
        return Limits()

    @cached_property
    def _accounts(self) -> Replies:
        targets = [view.target for view in self._collectors]
        return self._ask(product((_ACCOUNTS, _SUBMITTERS, _CYCLES), targets))

    @cached_property
    def _submitters(self) -> list[SubmitterAd]:
        return self._listed(_SUBMITTERS)

    def _listed[A: Ad](self, query: AdQuery[A], replies: Replies | None = None) -> list[A]:
        replies = self._accounts if replies is None else replies
        return [*(_ads(replies, query, view.source) or ()) for view in self._collectors]

    def _ask(self, wanted: Iterable[tuple[AdQuery[Any], Target]]) -> Replies:
        return ask_for_ads(self._workers, wanted, self._deadline, self._ends - time.monotonic())

    def _settings(
        self, targets: list[Target], names: Sequence[str]
    ) -> dict[Source, dict[str, str]]:
        queries = [SettingsQuery(target, self._deadline(target), names) for target in targets]
        results = self._workers.run(queries, self._ends - time.monotonic())
        return {result.target.source: result.value or {} for result in results}

    def _deadline(self, target: Target) -> float:
        is_negotiator = target.source.kind == "negotiator"
        usual = _NEGOTIATOR_DEADLINE if is_negotiator else self._deadlines.of(target)
        return min(usual, self._ends - time.monotonic())


def _ads[A: Ad](replies: Replies, query: AdQuery[A], source: Source) -> list[A] | None:
    reply = replies.get(query, {}).get(source)
    return reply if isinstance(reply, list) else None
