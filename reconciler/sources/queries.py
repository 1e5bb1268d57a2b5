"""What a worker asks each kind of daemon, and the view that it makes of the answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

from classad2 import ClassAd
from msgspec import Struct, structs

from reconciler.model.ads import DaemonAd, Job, Slot
from reconciler.model.names import address_in, host_and_port, host_of, parent_of, startd_of
from reconciler.model.signals import without_data_jobs
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import CollectorView, ScheddView, ShadowCount, StartdView
from reconciler.sources import projections
from reconciler.sources.decoding import decode, value_of
from reconciler.sources.projections import one_of
from reconciler.sources.wire import AdKind, Target, Unreadable, Wire
from reconciler.sources.worker import InParts, in_parts


@dataclass(frozen=True)
class DefaultCollectors:
    returns: ClassVar[Any] = list[str]
    # It asks no daemon, so no deadline of the settings applies.
    deadline: float = 60
    target: ClassVar[Target] = Target(Source("collector", ""), "")

    def run(self, wire: Wire) -> list[str]:
        return wire.default_collectors()


@dataclass(frozen=True)
class DaemonsQuery:
    """A collector's clock, and the schedds and negotiators that it lists."""

    returns: ClassVar[Any] = CollectorView
    target: Target
    deadline: float
    schedd_scope: str | None = None

    def run(self, wire: Wire) -> CollectorView:
        schedds, negotiators = self._ads(wire, "schedd"), self._ads(wire, "negotiator")
        out_of_scope: set[str] = set()
        if self.schedd_scope:
            in_scope = self._ads(wire, "schedd", self.schedd_scope)
            out_of_scope = {ad.name for ad in schedds} - {ad.name for ad in in_scope}
        own = max(self._ads(wire, "collector"), key=self._likeness, default=DaemonAd(""))
        clock = max([own.server_time, own.stats_time, *(ad.heard for ad in schedds + negotiators)])
        return CollectorView(
            source=self.target.source,
            state=State.OK,
            address=self.target.address,
            clock=clock,
            taken=wire.moment(self.target),
            uptime=own.uptime + (clock - own.stats_time if own.stats_time else 0),
            schedds={ad.name: ad for ad in sorted(schedds, key=lambda ad: ad.heard)},
            negotiators=negotiators,
            out_of_scope=frozenset(Source("schedd", name) for name in out_of_scope),
        )

    def _ads(self, wire: Wire, kind: AdKind, constraint: str = "true") -> list[DaemonAd]:
        return decode(wire.ask(self.target, kind, projections.DAEMON, constraint), DaemonAd)[0]

    def _likeness(self, ad: DaemonAd) -> tuple[bool, bool, int]:
        """It may list other collectors too, but it refreshes only its own ad for each query."""
        place = host_and_port(ad.address)
        same_port = place is not None and f":{place[1]}" in self.target.address
        return ad.stats_time - ad.sent > 2, same_port, -ad.uptime


class _SomeSlots(Struct):
    by_startd: dict[str, list[Slot]]
    left_out: frozenset[str]
    off_limits: frozenset[str]
    skipped: int
    last_heard: int
    taken: float


@dataclass(frozen=True)
class SlotsQuery(InParts):
    """Adds a collector's slots to its view: all of them narrowly, or those named in detail."""

    returns: ClassVar[Any] = _SomeSlots
    target: Target
    deadline: float
    view: CollectorView
    names: frozenset[str] | None = None
    machine_scope: str | None = None
    direct_scope: str | None = None

    def run(self, wire: Wire) -> Iterator[_SomeSlots]:
        if self.names is None:
            ads = wire.ask(self.target, "slot", projections.SLOT_IN_COLLECTOR)
        else:
            wanted = one_of("Name", self.names)
            ads = wire.ask(self.target, "slot", projections.SLOT_IN_DETAIL, wanted)
        taken = wire.moment(self.target)
        in_scope = self._meeting(wire, self.machine_scope)
        may_be_asked = self._meeting(wire, self.direct_scope)
        asked = {name.lower() for name in self.names or ()}
        for part in in_parts(_by_machine(ads)):
            slots, skipped = decode(part, Slot)
            if self.names is not None:
                slots = [slot for slot in slots if slot.name.lower() in asked]
            by_startd = _by_startd(without_data_jobs(slots))
            left_out = _outside(in_scope, by_startd)
            yield _SomeSlots(
                by_startd={name: each for name, each in by_startd.items() if name not in left_out},
                left_out=left_out,
                off_limits=_outside(may_be_asked, by_startd),
                skipped=skipped,
                last_heard=max([slot.heard for slot in slots], default=0),
                taken=taken,
            )

    def join(self, parts: list[_SomeSlots]) -> CollectorView:
        slots: defaultdict[str, list[Slot]] = defaultdict(list)
        for part in parts:
            for name, some in part.by_startd.items():
                slots[name] += some
        # The daemon ads were read a moment ago, and a saved view has no later moment.
        clock, taken = max(self.view.clock, *(part.last_heard for part in parts)), parts[0].taken
        if self.view.clock:
            clock = max(clock, self.view.clock + int(taken - self.view.taken))
        left_out = {Source("startd", name) for part in parts for name in part.left_out}
        return structs.replace(
            self.view,
            clock=clock,
            taken=taken,
            skipped_ads=sum(part.skipped for part in parts),
            slots=dict(slots),
            out_of_scope=self.view.out_of_scope | left_out,
            off_limits=frozenset[str]().union(*(part.off_limits for part in parts)),
        )

    def _meeting(self, wire: Wire, constraint: str | None) -> set[str] | None:
        """A startd meets a constraint if any of its slots does, so that it is seen whole."""
        if constraint is None:
            return None
        meeting, _ = decode(wire.ask(self.target, "slot", ["Name"], constraint), Slot)
        return {startd_of(slot.name) for slot in meeting}


class _SomeJobs(Struct):
    jobs: list[Job]
    skipped: int
    clock: int
    taken: float


@dataclass(frozen=True)
class JobsQuery(InParts):
    """A schedd's jobs: those on a slot narrowly and the unusual in detail, or those named."""

    returns: ClassVar[Any] = _SomeJobs
    target: Target
    deadline: float
    unusual: str | None = None
    ids: frozenset[str] | None = None

    def run(self, wire: Wire) -> Iterator[_SomeJobs]:
        ads = []
        if self.ids is None:
            ads = wire.ask(self.target, "job", projections.JOB, projections.JOB_ON_A_SLOT)
        unusual = f"{projections.JOB_ON_A_MADE_UP_SLOT} || {self.unusual or 'false'}"
        wanted = unusual if self.ids is None else one_of("GlobalJobId", self.ids)
        ads += wire.ask(self.target, "job", projections.JOB_IN_DETAIL, wanted)
        clock = max((job.server_time for job in decode(ads[-1:], Job)[0]), default=0)
        taken = wire.moment(self.target)
        for part in in_parts(ads):
            jobs, skipped = decode(part, Job)
            genuine = [job for job in jobs if not (job.cluster and job.is_impostor)]
            yield _SomeJobs(genuine, skipped, clock, taken)

    def join(self, parts: list[_SomeJobs]) -> ScheddView:
        by_id = {job.id: job for part in parts for job in part.jobs}
        withheld = sum([job.withheld for job in by_id.values()])
        return ScheddView(
            source=self.target.source,
            state=State.OK,
            address=self.target.address,
            clock=parts[0].clock,
            taken=parts[0].taken,
            skipped_ads=withheld + sum(part.skipped for part in parts),
            jobs=by_id,
            missing=frozenset() if self.ids is None else self.ids.difference(by_id),
        )


@dataclass(frozen=True)
class ShadowsQuery:
    """Counts a schedd's shadows. A user can write anything into a job, but cannot add to them."""

    returns: ClassVar[Any] = ShadowCount
    target: Target
    deadline: float

    def run(self, wire: Wire) -> ShadowCount | None:
        own, _ = decode(wire.ask(self.target, "schedd", ("Name", "ShadowsRunning")), DaemonAd)
        if not own or own[0].shadows is None:
            return None
        ads = wire.ask(self.target, "job", ["GlobalJobId"], projections.JOB_WITH_A_SHADOW)
        return ShadowCount(own[0].shadows, frozenset(job.id for job in decode(ads, Job)[0]))


@dataclass(frozen=True)
class ConnectionQuery:
    """Whether a daemon that timed out takes connections, which one behind a firewall does not."""

    returns: ClassVar[Any] = bool
    target: Target
    deadline: float = 10

    def run(self, wire: Wire) -> bool:
        return wire.takes_connections(self.target)


@dataclass(frozen=True)
class StartdQuery:
    """The slots at one address. It is a single query, since each makes a startd rebuild its ads."""

    returns: ClassVar[Any] = StartdView
    target: Target
    deadline: float
    detailed: bool = False
    # The top-level slots that collectors list. Given, the startd is asked why it has others.
    listed: frozenset[str] | None = None
    # A startd with none of these slots is out of scope, and its view is empty.
    scope: str | None = None

    def run(self, wire: Wire) -> StartdView:
        projection = projections.SLOT_IN_DETAIL if self.detailed else projections.SLOT_IN_STARTD
        slots, skipped = decode(wire.ask(self.target, "slot", projection), Slot)
        name = self.target.source.name
        if not slots or startd_of(slots[0].name) != name or startd_of(slots[-1].name) != name:
            slots = [slot for slot in slots if startd_of(slot.name) == name]
            if not slots:
                raise Unreadable(Failure.REPLACED)
        taken = wire.moment(self.target)
        if self.scope and not wire.ask(self.target, "slot", ["Name"], self.scope):
            slots.clear()
        return StartdView(
            source=self.target.source,
            state=State.OK,
            address=self.target.address,
            clock=slots[0].sent if slots else 0,
            taken=taken,
            skipped_ads=skipped,
            slots=without_data_jobs(slots),
            processes=[(address_in(slots[0].address) if slots else "") or self.target.address],
            detailed=self.detailed,
            unadvertised=self._unadvertised(wire, slots),
        )

    def _unadvertised(self, wire: Wire, slots: list[Slot]) -> frozenset[str] | None:
        """No attribute marks a HIDDEN slot, or a startd that is attached directly to a schedd."""
        if self.listed is None:
            return None
        unlisted = [slot for slot in slots if parent_of(slot.name) not in self.listed]
        if not unlisted:
            return frozenset()
        hidden = {slot.slot_type: f"SLOT_TYPE_{slot.slot_type}_HIDDEN" for slot in unlisted}
        attached = "STARTD_DIRECT_ATTACH_SCHEDD_NAME"
        try:
            settings = wire.configuration(self.target, [attached, *hidden.values()])
        except Unreadable:
            return None
        if not settings.keys() >= {attached, *hidden.values()}:
            return None
        return frozenset(
            parent_of(slot.name)
            for slot in unlisted
            if settings.get(attached)
            or settings.get(hidden[slot.slot_type], "").lower() in ("true", "t", "yes", "1")
        )


def _outside(scope: set[str] | None, startds: Iterable[str]) -> frozenset[str]:
    return frozenset() if scope is None else frozenset(startds) - scope


def _by_machine(ads: list[ClassAd]) -> list[ClassAd]:
    """The checks walk a machine's slots much faster if they lie together in memory."""
    by_machine = defaultdict(list)
    for ad in ads:
        by_machine[host_of(str(value_of(ad, "Name")))].append(ad)
    return list(chain.from_iterable(by_machine.values()))


def _by_startd(slots: list[Slot]) -> dict[str, list[Slot]]:
    by_startd: dict[str, list[Slot]] = {}
    for slot in slots:
        by_startd.setdefault(startd_of(slot.name), []).append(slot)
    return by_startd
