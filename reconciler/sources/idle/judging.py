"""Reads the slots and tries kinds of job on them, in one worker, so that no slot leaves it."""

import importlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from classad2 import ClassAd, ClassAdException
from msgspec import Struct, structs

from reconciler.matchmaking import devices, policy, slots
from reconciler.matchmaking.autoclusters import mark_hidden
from reconciler.matchmaking.breakdown import break_down
from reconciler.matchmaking.certainty import inputs, may_be_fetched
from reconciler.matchmaking.expressions import distinct, references
from reconciler.matchmaking.judge import Judge
from reconciler.matchmaking.kinds import read_from_the_other, texts_of
from reconciler.matchmaking.schedds import ScheddPolicy
from reconciler.model.idle import Attributes, JobKind, Judgement
from reconciler.model.source import Target
from reconciler.sources.client import PoolClient
from reconciler.sources.idle.queue import ALWAYS_READ
from reconciler.sources.queries.decoding import value_of
from reconciler.sources.queries.projections import one_of
from reconciler.workers.isolation import each_alone
from reconciler.workers.worker import Query

# Attributes that all jobs together may read of slots, and slots of jobs.
MAX_NAMES_IN_ALL = 1000
# Processor time for one kind of job: this much, and more for each kind of slot.
_SECONDS, _SECONDS_PER_SLOT = 2.0, 0.0005
# Once this many of an owner's kinds have hung or crashed, the rest of them are skipped.
_MAX_FAILURES = 2
# In place of the one job whose clauses are counted.
EVERY_JOB = "*"
# Counting takes far longer than judging, so only this many kinds of all the jobs get it.
_MAX_COUNTED = 30


class Judgements(Struct, frozen=True):
    judgements: Sequence[Judgement] = ()
    skipped: Sequence[str] = ()
    # Schedds with kinds that there was no time for.
    unfinished: frozenset[str] = frozenset()
    # What slots and schedds read of jobs. Nothing is judged at a first try that lacks some of it.
    read_of_jobs: Sequence[str] = ()
    must_try_again: bool = False


class _Outcome(NamedTuple):
    """The result for one kind of job. It is empty if the kind is too large or slow to evaluate."""

    judgement: Judgement | None = None


class JudgeQuery(Query, frozen=True):
    # Each collector, and its clock.
    collectors: Mapping[Target, int]
    kinds: Sequence[JobKind]
    # How many jobs each schedd runs.
    running: Mapping[str, int]
    policies: Mapping[str, ScheddPolicy]
    # What the jobs were fetched with beyond the usual. On the last try, that must do.
    read_by_slots: Sequence[str]
    last_try: bool
    seconds_to_judge: float
    # A job whose clauses are to be counted as well.
    in_full: str = ""

    def run(self, client: PoolClient) -> Judgements:
        # Until it is loaded, a bare name does not reach the other ad.
        importlib.import_module("htcondor2")
        # A schedd's START_VANILLA_UNIVERSE reads both ads, and is written here as a job's clause.
        added = [each.start_vanilla_for("") for each in self.policies.values()]
        in_added = [*references(text) for text in added]
        in_added = [each for each in in_added if may_be_fetched(each.name)]
        of_slots = {r.name.lower(): r.name for r in in_added if r.scope == "target"}
        of_slots |= _read_by(kind.attributes for kind in self.kinds)
        asked = dict(list(of_slots.items())[:MAX_NAMES_IN_ALL])
        pool, schedds = self._slots(client, asked), self._schedds(client, asked)

        policies = [slot.attributes for slot in pool.emptied] if pool else []
        of_jobs = _read_by([*policies, *schedds.values()])
        of_jobs |= {r.name.lower(): r.name for r in in_added if r.scope == "my"}
        wanted = sorted(of_jobs[name] for name in of_jobs.keys() - ALWAYS_READ)[:MAX_NAMES_IN_ALL]
        lacking = of_jobs.keys() - ALWAYS_READ - {name.lower() for name in self.read_by_slots}
        if lacking and not self.last_try:
            return Judgements(read_of_jobs=wanted, must_try_again=True)
        unread = lacking | (of_slots.keys() - asked.keys())
        now = max(self.collectors.values(), default=0)
        judge = Judge(pool, schedds, self.running, now, unread, self.policies)

        outcomes = list(self._outcomes(judge, _SECONDS + _SECONDS_PER_SLOT * len(policies)))
        return Judgements(
            mark_hidden([(o.judgement, kind.attributes) for kind, o in outcomes if o.judgement]),
            [kind.oldest for kind, outcome in outcomes if not outcome.judgement],
            frozenset(kind.schedd for kind in self.kinds[len(outcomes) :]),
            wanted,
        )

    def _slots(self, client: PoolClient, names: dict[str, str]) -> slots.Slots | None:
        """Returns the slots, or None if unknown: a file may hold none, or few attributes."""
        # A site may have resources of its own, which jobs request as they do memory.
        of_jobs = sorted({*kind.attributes for kind in self.kinds})
        requested = [name.removeprefix("request") for name in of_jobs if name.startswith("request")]
        totals = [f"TotalSlot{resource}" for resource in requested[:MAX_NAMES_IN_ALL]]
        properties = devices.properties_read(kind.attributes for kind in self.kinds)
        of_devices = (devices.attributes_for(*each) for each in properties.items())
        attributes = distinct(slots.ATTRIBUTES, names.values(), totals, *of_devices)
        replies = []
        for collector, clock in self.collectors.items():
            ads = client.ask(collector, "slot", attributes, slots.CONSTRAINT)
            for resource, read in properties.items():
                _list_busy_devices(client, collector, ads, resource, read)
            replies.append((ads, clock))
        whole = any("Requirements" in ad for ads, _ in replies for ad in ads)
        known = bool(replies) if client.vouches.completeness else whole
        return slots.sort_slots(replies, names) if known else None

    def _schedds(self, client: PoolClient, names: dict[str, str]) -> dict[str, Attributes]:
        attributes = distinct(policy.SCHEDD_ATTRIBUTES, names.values())
        ads = (*client.ask(each, "schedd", attributes) for each in self.collectors)
        by_name = {value_of(ad, "Name"): ad for ad in ads}
        needed = {kind.schedd for kind in self.kinds} & by_name.keys()
        return {name: texts_of(by_name[name]) for name in needed}

    def _outcomes(self, judge: Judge, cpu_seconds: float) -> Iterator[tuple[JobKind, _Outcome]]:
        """Yields the outcome of as many kinds of job as there is time for."""
        last_start, failures = time.monotonic() + self.seconds_to_judge, Counter[str]()
        results = each_alone(partial(self._outcome, judge, failures), self.kinds, cpu_seconds)
        with closing(results):
            for kind, outcome in zip(self.kinds, results, strict=True):
                # The child that takes over inherits the count.
                failures[kind.owner] += outcome is None
                yield kind, outcome or _Outcome()
                if time.monotonic() > last_start:
                    return

    def _outcome(self, judge: Judge, failures: Counter[str], kind: JobKind) -> _Outcome:
        if failures[kind.owner] >= _MAX_FAILURES:
            return _Outcome()
        try:
            judgement = judge.judge(kind)
            if kind.oldest == self.in_full:
                breakdown, suitable = break_down(judge, kind)
                judgement = structs.replace(judgement, breakdown=breakdown, suitable=suitable)
            elif self.in_full == EVERY_JOB and self._is_worth_counting(judgement):
                # The names of the suitable slots would be too many for every kind.
                judgement = structs.replace(judgement, breakdown=break_down(judge, kind)[0])
            return _Outcome(judgement)
        except ClassAdException, ValueError, OverflowError:
            # Past a limit of ours, or a value that the library cannot hand to Python.
            return _Outcome()

    def _is_worth_counting(self, job: Judgement) -> bool:
        early = any(kind.oldest == job.kind.oldest for kind in self.kinds[:_MAX_COUNTED])
        return not job.impasse and (early or job.parallel or job.on_schedd)


def _list_busy_devices(
    client: PoolClient,
    collector: Target,
    ads: list[ClassAd],
    resource: str,
    properties: Sequence[str],
) -> None:
    unlike: dict[str, ClassAd] = {}
    names: list[str] = []
    for ad in ads:
        busy = devices.has_busy_devices(ad, resource)
        differ = busy and not devices.list_alike_devices(ad, resource, properties)
        # A collector looks for each name in each ad, so only so many can be asked for.
        if differ and len(names) < MAX_NAMES_IN_ALL:
            unlike[str(value_of(ad, "Name"))] = ad
            names += devices.record_names(ad, resource)
    if names:
        for records in client.ask(collector, "slot", ["Name", *names], one_of("Name", unlike)):
            if (name := str(value_of(records, "Name"))) in unlike:
                devices.list_devices(unlike[name], resource, records)


def _read_by(ads: Iterable[Attributes]) -> dict[str, str]:
    # Only expressions and the names beside them matter, and most ads agree in those.
    shapes = {(*ad, *filter(inputs, ad.values())): ad for ad in ads}
    return {**read_from_the_other(ad) for ad in shapes.values()}
