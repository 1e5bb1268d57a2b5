"""The three views of a pool at one look, and the joins between them that checks share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from reconciler.model import signals
from reconciler.model.ads import ON_A_SLOT, DaemonAd, Job, Slot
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
from reconciler.model.source import Failure, Source, State
from reconciler.model.verdicts import RuleVerdicts
from reconciler.model.views import CollectorView, ScheddView, StartdView, View

_heard = attrgetter("heard")


class Listing(NamedTuple):
    """One collector's ads of one startd."""

    collector: CollectorView
    slots: Sequence[Slot]
    newest: Slot

    @property
    def age(self) -> int:
        return self.collector.age(self.newest.heard)


class BestSlots(NamedTuple):
    """A startd's slots: its own ads where it answered, otherwise the freshest collector's."""

    startd: StartdView
    told_by: View
    slots: Sequence[Slot]

    def age(self, slot: Slot, time: int) -> int:
        """Seconds since a time in one of the ads. A copy stopped when it was sent."""
        if not (time and slot.sent):
            return 0
        stopped_for = 0 if self.startd.ok or slot.may_lag else self.told_by.age(slot.heard)
        return max(0, slot.sent - time) + stopped_for


class Unpaired(NamedTuple):
    jobs: list[tuple[ScheddView, Job]]
    slots: list[Slot]


@dataclass(frozen=True)
class Snapshot:
    collectors: dict[str, CollectorView] = field(default_factory=dict)
    schedds: dict[str, ScheddView] = field(default_factory=dict)
    # Every startd in scope that a collector, a job or memory knows of, asked or not.
    startds: dict[str, StartdView] = field(default_factory=dict)
    # Startds that no collector lists, and whose own answer put them out of scope.
    left_out: frozenset[Source] = frozenset()
    rules: RuleVerdicts = field(default_factory=RuleVerdicts)
    idle: IdleJobs = field(default_factory=IdleJobs)
    memory: Memory = field(default_factory=Memory)
    # The watch clock when the cycle began, and when this look ended.
    began: float = 0.0
    now: float = 0.0
    # Machines come and go by design.
    elastic: bool = False
    # Saved tool output: any part of a pool, with no second look.
    from_files: bool = False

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

    def views(self) -> Iterator[View]:
        yield from self.collectors.values()
        yield from self.schedds.values()
        yield from self.startds.values()

    def out_of_scope(self) -> frozenset[Source]:
        return self.left_out.union(*(view.out_of_scope for view in self.collectors.values()))

    def schedd_named(self, name: str) -> ScheddView | None:
        return self.schedds.get(name) or self._schedds_in_lower_case.get(name.lower())

    def schedd_of(self, job_id: str) -> ScheddView | None:
        if self.from_files and "#" not in job_id:
            # Saved output may know a job by its number alone.
            return next((each for each in self.schedds.values() if job_id in each.jobs), None)
        return self.schedd_named(schedd_of(job_id))

    def schedd_ad(self, name: str) -> tuple[CollectorView, DaemonAd] | None:
        """The freshest ad of a schedd."""
        ads = [(c, c.schedds[name]) for c in self.collectors.values() if name in c.schedds]
        return min(ads, key=lambda pair: pair[0].age(pair[1].heard), default=None)

    def startd_of(self, slot_name: str) -> StartdView | None:
        return self.startds.get(startd_of(slot_name))

    def has_left(self, startd: StartdView, address: str) -> bool:
        """Returns whether the startd that was at this address is known to be there no more."""
        failure = startd.tried.get(endpoint(address))
        # Behind a broker the host and port are private, and many machines may share them.
        if failure is Failure.DENIED_OR_GONE and not behind_broker(address):
            # One that restarts behind shared port, under any name, keeps only its host and port.
            place = host_and_port(address)
            return any(each != endpoint(address) for each in self._answering.get(place, ()))
        return failure in (Failure.REFUSED, Failure.REPLACED)

    def speaks_for(self, startd: StartdView, address: str) -> bool:
        """Returns whether a startd's answer covers the one that was at this address.

        It does unless that one may still be alive out of our reach, under the same name.
        """
        if not (startd.ok and address):
            return startd.ok
        answered = startd.tried.get(endpoint(address), Failure.NO_ADDRESS) is None
        # A claim that was made before its startd found a broker names none.
        before_broker = not behind_broker(address) and any(
            listens_at(each) == listens_at(address) for each in startd.processes
        )
        return answered or before_broker or self.has_left(startd, address)

    def signals_of(self, startd: StartdView) -> signals.StartdSignals:
        """Returns what this startd process is known to report, from memory and its answer."""
        cached = self._signals.get(startd.name)
        if cached is None:
            known = self.memory.daemons.get(startd.source)
            cached = signals.StartdSignals()
            if known and endpoint(known.address) == endpoint(startd.address):
                cached = known.signals
            # Two machines under one name may differ, and neither vouches for the other.
            if len(startd.processes) == 1:
                cached = signals.learnt(cached, startd.slots)
            self._signals[startd.name] = cached
        return cached

    def version_of(self, schedd: ScheddView) -> signals.Version | None:
        listed = self.schedd_ad(schedd.name)
        return signals.version_of(listed[1].version) if listed else None

    @cached_property
    def listings(self) -> dict[str, list[Listing]]:
        """By startd, freshest collector first. Offline ads are old by design and left out."""
        listings: dict[str, list[Listing]] = {}
        for collector in self.collectors.values():
            for name, ads in collector.slots.items():
                if slots := [slot for slot in ads if not slot.offline]:
                    listing = Listing(collector, slots, max(slots, key=_heard))
                    listings.setdefault(name, []).append(listing)
        if len(self.collectors) > 1:
            for of_one_startd in listings.values():
                of_one_startd.sort(key=attrgetter("age"))
        return listings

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
        """For each job that a slot names, one such slot."""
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

    def slots_running(self, job_id: str) -> Sequence[Slot]:
        one = self.slot_of_job.get(job_id)
        return self.jobs_on_several_slots.get(job_id, (one,)) if one else ()

    @cached_property
    def unpaired(self) -> Unpaired:
        """All but the healthy majority: a connected job and a slot that name each other."""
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
        """The claims that a startd itself says it holds."""
        if (claims := self._claims.get(startd.name)) is None:
            claims = self._claims[startd.name] = {s.claim: s for s in startd.slots if s.claim}
        return claims

    @cached_property
    def slots_not_plain(self) -> list[tuple[BestSlots, Slot]]:
        """All but the healthy majority, which is unclaimed or busy and shows a process."""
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

    @cached_property
    def claims_in_use(self) -> frozenset[str]:
        """Claims under which a schedd says that a job runs."""
        running = self.running_jobs()
        parallel = (job.parallel_claims.split(",") for job in running if job.parallel_claims)
        return frozenset(job.claim for job in running).union(*parallel) - {""}

    def copy_of(
        self, slot_name: str, collector: CollectorView | None = None
    ) -> tuple[CollectorView, Slot] | None:
        """The ad of a slot in one collector, or else in the freshest that has it."""
        for listing in self.listings.get(startd_of(slot_name), ()):
            wanted = collector is None or collector is listing.collector
            if wanted and (slot := self.named(listing.slots, slot_name)):
                return listing.collector, slot
        return None

    def named(self, slots: Sequence[Slot], name: str) -> Slot | None:
        """Finds a slot in one daemon's list, which is indexed the first time it is searched."""
        if (indexed := self._indexes.get(id(slots))) is None:
            indexed = self._indexes[id(slots)] = slots, {slot.name.lower(): slot for slot in slots}
        return indexed[1].get(name.lower())

    def listing(self, source: Source, subject: str) -> str | None:
        """What a daemon lists under this subject: a job's run, "" for all else, or None."""
        view = self.view(source)
        if view is None or subject == source.name:
            return ""
        if isinstance(view, ScheddView):
            job = view.jobs.get(subject)
            return f"{job.shadow_starts} {job.claim}" if job and job.running else None
        startd = startd_of(subject)
        if isinstance(view, CollectorView):
            if subject in view.schedds or subject.lower() in view.slots:
                return ""
            return "" if self.named(view.slots.get(startd, ()), subject) else None
        return "" if isinstance(view, StartdView) and self.named(view.slots, subject) else None

    @cached_property
    def _indexes(self) -> dict[int, tuple[Sequence[Slot], dict[str, Slot]]]:
        return {}

    @cached_property
    def _signals(self) -> dict[str, signals.StartdSignals]:
        return {}

    @cached_property
    def _answering(self) -> dict[tuple[str, int] | None, set[str]]:
        """The endpoints of the startds that answered with no broker, by their host and port."""
        answering: dict[tuple[str, int] | None, set[str]] = {}
        for startd in self.startds.values():
            for address in startd.processes:
                if not behind_broker(address):
                    answering.setdefault(host_and_port(address), set()).add(endpoint(address))
        return answering

    @cached_property
    def _claims(self) -> dict[str, dict[str, Slot]]:
        return {}

    @cached_property
    def _schedds_in_lower_case(self) -> dict[str, ScheddView]:
        return {name.lower(): schedd for name, schedd in self.schedds.items()}
