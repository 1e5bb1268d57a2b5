"""The three views of a pool at one look, and the joins between them that checks share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from reconciler.model import signals
from reconciler.model.ads import ON_A_SLOT, Ad, AdQuery, DaemonAd, Job, Slot
from reconciler.model.closed_slots import ClosedSlots
from reconciler.model.finding import WastedStartd
from reconciler.model.groups import gather
from reconciler.model.idle import IdleJobs
from reconciler.model.memory import Memory
from reconciler.model.names import (
    behind_broker,
    endpoint,
    host_and_port,
    listens_at,
    schedd_of,
    startd_of,
)
from reconciler.model.rule_matches import RuleMatches
from reconciler.model.silence import Silence
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import CollectorView, ScheddView, StartdView, View, Vouches

_heard = attrgetter("heard")


class Listing(NamedTuple):
    """One collector's ads of one startd."""

    collector: CollectorView
    slots: Sequence[Slot]
    newest: Slot

    @property
    def age(self) -> int:
        return self.collector.age(self.newest.heard)

    @property
    def dated(self) -> Slot:
        """The newest ad that says when it was sent, which a cut-down ad does not."""
        if self.newest.sent:
            return self.newest
        return max(self.slots, key=lambda ad: (ad.sent > 0, ad.heard))

    def skew(self, startd: StartdView | None, offset: int = 0) -> int | None:
        """Returns how far the startd's clock is ahead of the collector's, if anything tells."""
        ad, collector = self.dated, self.collector
        in_ad = ad.dispatched - ad.heard - offset if ad.sent and ad.heard else None
        if not (startd and startd.ok and startd.vouches.clock and startd.clock and collector.clock):
            return in_ad
        direct = round(collector.moment(startd.clock) - startd.read_at) - offset
        if in_ad is None:
            return direct
        # An ad that was held up on its way looks like a slow clock, so the startd must agree.
        return in_ad if abs(direct - in_ad) <= abs(in_ad) / 2 else min(in_ad, direct, key=abs)


class BestSlots(NamedTuple):
    """A startd's slots: its own ads where it answered, otherwise the freshest collector's."""

    startd: StartdView
    read_from: View
    slots: Sequence[Slot]

    def time_in_activity(self, slot: Slot) -> int:
        """Returns the seconds since the slot entered its activity, counting a copy's own age."""
        if not (slot.entered_activity and slot.sent):
            return 0
        ad_age = 0 if self.startd.ok or slot.may_lag else self.read_from.age(slot.heard)
        return max(0, slot.sent - slot.entered_activity) + ad_age


class Unpaired(NamedTuple):
    jobs: list[tuple[ScheddView, Job]]
    slots: list[Slot]


class FollowUp(NamedTuple):
    """A query that is asked only if what has been read so far calls for it."""

    query: AdQuery[Any]
    # Returns the daemons to ask, each with the constraint that replaces the query's own.
    whom: Callable[[Snapshot], Mapping[Source, str]]


class Site(NamedTuple):
    """What the settings say of the pool."""

    name: str = "htcondor"
    # In lower case.
    expected_machines: frozenset[str] = frozenset()
    ignore_rules: tuple[Silence, ...] = ()


@dataclass(frozen=True)
class Snapshot:
    collectors: dict[str, CollectorView] = field(default_factory=dict)
    schedds: dict[str, ScheddView] = field(default_factory=dict)
    # Every startd in scope that a collector, a job or memory knows of, asked or not.
    startds: dict[str, StartdView] = field(default_factory=dict)
    # Startds that no collector lists, and whose own answer put them out of scope.
    left_out: frozenset[Source] = frozenset()
    rules: RuleMatches = field(default_factory=RuleMatches)
    idle: IdleJobs = field(default_factory=IdleJobs)
    closed: ClosedSlots = field(default_factory=ClosedSlots)
    memory: Memory = field(default_factory=Memory)
    # The watch clock when the cycle began, and when this look ended.
    began: float = 0.0
    now: float = 0.0
    # Machines come and go by design.
    elastic: bool = False
    site: Site = field(default_factory=Site)
    # What each daemon gave for the queries of the checks.
    replies: dict[AdQuery[Any], dict[Source, list[Any] | Failure]] = field(default_factory=dict)
    # Caches, each filled as it is asked.
    _indexes: dict[int, tuple[object, dict[str, Slot]]] = field(default_factory=dict, init=False)
    _signals: dict[str, signals.StartdSignals] = field(default_factory=dict, init=False)
    _claims: dict[str, dict[str, Slot]] = field(default_factory=dict, init=False)

    @cached_property
    def vouches(self) -> Vouches:
        return Vouches(*map(all, zip(*{view.vouches for view in self.views()}, strict=True)))

    def answers[A: Ad](self, query: AdQuery[A]) -> dict[Source, Sequence[A]]:
        """Returns the ads of each daemon that answered a check's query, and still answers."""
        replies = self.replies.get(query, {}).items()
        return {by: ads for by, ads in replies if isinstance(ads, list) and self.answered(by)}

    def view(self, source: Source) -> View | None:
        match source.kind:
            case "collector":
                return self.collectors.get(source.name)
            case "schedd":
                return self.schedds.get(source.name)
            case "startd":
                return self.startds.get(source.name)
        return None

    def state(self, source: Source) -> State:
        view = self.view(source)
        return view.state if view else State.NOT_ASKED

    def answered(self, source: Source) -> bool:
        return self.state(source) in (State.OK, State.REFILLING)

    def complete_collectors(self) -> list[Source]:
        return [each.source for each in self.collectors.values() if each.ok]

    def answering_collectors(self) -> list[CollectorView]:
        return [each for each in self.collectors.values() if each.answered]

    def collectors_and_schedds(self) -> list[View]:
        return [*self.collectors.values(), *self.schedds.values()]

    def views(self) -> list[View]:
        return [*self.collectors_and_schedds(), *self.startds.values()]

    def out_of_scope(self) -> frozenset[Source]:
        return self.left_out.union(*(view.out_of_scope for view in self.collectors.values()))

    def schedd_named(self, name: str) -> ScheddView | None:
        return self.schedds.get(name) or self._schedds_in_lower_case.get(name.lower())

    def schedd_of(self, job_id: str) -> ScheddView | None:
        if "#" not in job_id and not self.vouches.completeness:
            # Saved output may know a job by its number alone.
            return next((each for each in self.schedds.values() if job_id in each.jobs), None)
        return self.schedd_named(schedd_of(job_id))

    def schedd_ad(self, name: str) -> tuple[CollectorView, DaemonAd] | None:
        ads = [(c, c.schedds[name]) for c in self.collectors.values() if name in c.schedds]
        return min(ads, key=lambda pair: pair[0].age(pair[1].heard), default=None)

    def silences(self, today: datetime) -> list[Silence]:
        """Returns the ignore rules and silences that hold."""
        both = *self.site.ignore_rules, *self.memory.silences
        return [each for each in both if each.holds(today)]

    def is_forgotten(self, source: Source) -> bool:
        """Returns whether `forget` retired the daemon, and it has not been heard from since."""
        if not (forgotten := self.memory.forgotten.get(source)):
            return False
        if source.kind == "schedd":
            listed = self.schedd_ad(source.name)
            ages = [listed[0].age(listed[1].heard)] if listed else []
        else:
            ages = [listing.age for listing in self.listings.get(source.name, ())]
        # An ad's age is in whole seconds.
        return not self.answered(source) and all(age + 2 > forgotten.age for age in ages)

    def startd_of(self, slot_name: str) -> StartdView | None:
        return self.startds.get(startd_of(slot_name))

    def has_left(self, startd: StartdView, address: str) -> bool:
        """Returns whether the startd that was at this address is known to be there no more."""
        failure = startd.tried.get(endpoint(address))
        # Behind a broker the host and port are private, and many machines may share them.
        if failure is Failure.DENIED_OR_GONE and not behind_broker(address):
            # A startd that restarts behind shared port, under any name, keeps only host and port.
            place = host_and_port(address)
            return any(each != endpoint(address) for each in self._answering.get(place, ()))
        return failure in (Failure.REFUSED, Failure.REPLACED)

    def speaks_for(self, startd: StartdView, address: str) -> bool:
        """Returns whether a startd's answer also holds for the startd that was at this address.

        It does, unless that may be a namesake which is still alive and out of our reach.
        """
        if not (startd.ok and address):
            return startd.ok
        answered = startd.tried.get(endpoint(address), Failure.NO_ADDRESS) is None
        # A claim that was made before its startd found a broker names none.
        before_broker = not behind_broker(address) and any(
            listens_at(each) == listens_at(address) for each in startd.processes
        )
        return answered or before_broker or self.has_left(startd, address)

    def own_ad(self, slot_name: str) -> Slot | None:
        startd = self.startd_of(slot_name)
        return self.named(startd.slots, slot_name) if startd else None

    def signals_of(self, startd: StartdView) -> signals.StartdSignals:
        cached = self._signals.get(startd.name)
        if cached is None:
            known = self.memory.daemon(startd.source)
            same_process = endpoint(known.address) == endpoint(startd.address)
            cached = known.signals if same_process else signals.StartdSignals()
            # Two machines under one name may differ, and neither vouches for the other.
            if len(startd.processes) == 1:
                cached = signals.updated(cached, startd.slots)
            self._signals[startd.name] = cached
        return cached

    def version_of(self, schedd: ScheddView) -> signals.Version | None:
        listed = self.schedd_ad(schedd.name)
        return signals.version_of(listed[1].version) if listed else None

    @cached_property
    def listings(self) -> dict[str, list[Listing]]:
        """Each startd's listings, freshest first. Offline ads are left out."""
        listings: dict[str, list[Listing]] = {}
        for collector in self.collectors.values():
            for name, ads in collector.slots.items():
                # An offline ad is old by design.
                if slots := [slot for slot in ads if not slot.offline]:
                    listing = Listing(collector, slots, max(slots, key=_heard))
                    listings.setdefault(name, []).append(listing)
        if len(self.collectors) > 1:
            for of_one_startd in listings.values():
                of_one_startd.sort(key=attrgetter("age"))
        return listings

    @cached_property
    def waiting_jobs(self) -> int:
        """How many jobs are idle, as the schedds last told a collector."""
        return sum(ad[1].idle_jobs for ad in map(self.schedd_ad, self.schedds) if ad)

    @cached_property
    def listed_cores(self) -> dict[str, int]:
        """Each listed startd's cores, in the collector that lists the most of them."""
        cores: dict[str, int] = {}
        for collector in self.collectors.values():
            for name, slots in collector.slots.items():
                # Ads from before a restart would count the same cores again.
                at = endpoint(max(slots, key=_heard).address)
                here = sum([slot.cpus for slot in slots if endpoint(slot.address) == at])
                cores[name] = max(here, cores.get(name, 0))
        return cores

    def cores_with(self, lost: Iterable[WastedStartd]) -> int:
        """Returns the cores that the pool should have: those listed, and of these lost startds."""
        cores = dict(self.listed_cores)
        for name, had in lost:
            cores[name] = max(had, cores.get(name, 0))
        return sum(cores.values())

    @cached_property
    def slots(self) -> dict[str, BestSlots]:
        best = {}
        for name, startd in self.startds.items():
            if startd.ok:
                best[name] = BestSlots(startd, startd, startd.slots)
            elif listings := self.listings.get(name):
                best[name] = BestSlots(startd, listings[0].collector, listings[0].slots)
        return best

    @cached_property
    def slots_with_jobs(self) -> list[Slot]:
        return [slot for best in self.slots.values() for slot in best.slots if slot.job]

    @cached_property
    def slot_of_job(self) -> dict[str, Slot]:
        return {slot.job: slot for slot in self.slots_with_jobs}

    @cached_property
    def jobs_on_several_slots(self) -> dict[str, list[Slot]]:
        several: dict[str, list[Slot]] = {}
        one = self.slot_of_job
        if len(one) < len(self.slots_with_jobs):
            for slot in self.slots_with_jobs:
                if one[slot.job] is not slot:
                    several.setdefault(slot.job, [one[slot.job]]).append(slot)
        return several

    @cached_property
    def unpaired(self) -> Unpaired:
        """The jobs and slots, except each connected job and slot that name each other."""
        unmet = self.slot_of_job.copy()
        jobs = []
        slots = [slot for several in self.jobs_on_several_slots.values() for slot in several[1:]]
        for schedd in self.schedds.values():
            for job_id, job in schedd.jobs.items():
                slot = unmet.pop(job_id, None)
                if (
                    slot is None
                    or slot.name != job.slot
                    or job.status not in ON_A_SLOT
                    or job.disconnected_at
                    or job.reconnect_attempt is not None
                ):
                    jobs.append((schedd, job))
                    slots += [slot] if slot else []
        return Unpaired(jobs, [*slots, *unmet.values()])

    def claims_of(self, startd: StartdView) -> dict[str, Slot]:
        if (claims := self._claims.get(startd.name)) is None:
            claims = self._claims[startd.name] = {s.claim: s for s in startd.slots if s.claim}
        return claims

    @cached_property
    def unusual_slots(self) -> list[tuple[BestSlots, Slot]]:
        """The slots, except the many that are unclaimed, or busy with a process."""
        return [
            (best, slot)
            for best in self.slots.values()
            for slot in best.slots
            if (slot.processes == 0 if slot.activity == "Busy" else slot.state != "Unclaimed")
        ]

    def job(self, job_id: str) -> Job | None:
        schedd = self.schedd_of(job_id)
        return schedd.jobs.get(job_id) if schedd else None

    def running_jobs(self) -> list[Job]:
        queues = (schedd.jobs.values() for schedd in self.schedds.values())
        return [job for queue in queues for job in queue if job.status in ON_A_SLOT]

    def copy_of(
        self, slot_name: str, collector: CollectorView | None = None
    ) -> tuple[CollectorView, Slot] | None:
        """Returns a slot's ad in this collector, or in the freshest."""
        for listing in self.listings.get(startd_of(slot_name), ()):
            wanted = collector is None or collector is listing.collector
            if wanted and (slot := self.named(listing.slots, slot_name)):
                return listing.collector, slot
        return None

    def named(self, slots: Sequence[Slot], name: str) -> Slot | None:
        """Returns the slot of this name in one daemon's list, which is indexed on first use."""
        if (indexed := self._indexes.get(id(slots))) is None:
            indexed = self._indexes[id(slots)] = slots, {slot.name.lower(): slot for slot in slots}
        return indexed[1].get(name.lower())

    @cached_property
    def _answering(self) -> dict[tuple[str, int] | None, list[str]]:
        addresses = (*startd.processes for startd in self.startds.values())
        return gather((host_and_port(a), endpoint(a)) for a in addresses if not behind_broker(a))

    @cached_property
    def _schedds_in_lower_case(self) -> dict[str, ScheddView]:
        return {name.lower(): schedd for name, schedd in self.schedds.items()}
