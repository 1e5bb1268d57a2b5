"""What a worker asks a collector, and the view that it makes of the answer."""

from collections.abc import Collection, Iterable, Iterator

from classad2 import ClassAd
from msgspec import structs

from reconciler.model.ads import DaemonAd, Slot
from reconciler.model.groups import gather
from reconciler.model.names import host_and_port, host_of, startd_of
from reconciler.model.signals import without_data_jobs
from reconciler.model.source import Source
from reconciler.model.views import CollectorView
from reconciler.sources.client import AdType, PoolClient
from reconciler.sources.queries import projections
from reconciler.sources.queries.decoding import decode, value_of
from reconciler.sources.queries.projections import one_of
from reconciler.workers.worker import InParts, Query, in_parts


class DefaultCollectors(Query, frozen=True):
    def run(self, client: PoolClient) -> list[str]:
        return client.default_collectors()


class DaemonsQuery(Query, frozen=True):
    schedd_scope: str | None = None

    def run(self, client: PoolClient) -> CollectorView:
        schedds, negotiators = self._ads(client, "schedd"), self._ads(client, "negotiator")
        out_of_scope: set[str] = set()
        if self.schedd_scope:
            in_scope = self._ads(client, "schedd", self.schedd_scope)
            out_of_scope = {ad.name for ad in schedds} - {ad.name for ad in in_scope}
        own = max(self._ads(client, "collector"), key=self._likeness, default=DaemonAd(""))
        clock = max([own.server_time, own.stats_time, *(ad.heard for ad in schedds + negotiators)])
        return client.new_view(
            CollectorView,
            self.target,
            clock=clock,
            uptime=own.uptime + (clock - own.stats_time if own.stats_time else 0),
            schedds={ad.name: ad for ad in sorted(schedds, key=lambda ad: ad.heard)},
            negotiators=negotiators,
            out_of_scope=frozenset(Source("schedd", name) for name in out_of_scope),
        )

    def _ads(self, client: PoolClient, ad_type: AdType, constraint: str = "true") -> list[DaemonAd]:
        return decode(client.ask(self.target, ad_type, projections.DAEMON, constraint), DaemonAd)[0]

    def _likeness(self, ad: DaemonAd) -> tuple[bool, bool, int]:
        """Ranks an ad by how likely it is the collector's own, which each query refreshes."""
        place = host_and_port(ad.address)
        same_port = place is not None and f":{place[1]}" in self.target.address
        return ad.stats_time - ad.sent > 2, same_port, -ad.uptime


class SlotsQuery(InParts, frozen=True):
    """Adds a collector's slots to its view: all of them narrowly, or those named in detail."""

    view: CollectorView
    names: Collection[str] | None = None
    machine_scope: str | None = None
    direct_scope: str | None = None

    def run(self, client: PoolClient) -> Iterator[CollectorView]:
        if self.names is None:
            ads = client.ask(self.target, "slot", projections.SLOT_IN_COLLECTOR)
        else:
            wanted = one_of("Name", self.names)
            ads = client.ask(self.target, "slot", projections.SLOT_IN_DETAIL, wanted)
        empty = client.new_view(CollectorView, self.target)
        in_scope = self._meeting(client, self.machine_scope)
        may_be_asked = self._meeting(client, self.direct_scope)
        asked = {name.lower() for name in self.names or ()}
        for part in in_parts(_by_machine(ads)):
            slots, skipped = decode(part, Slot)
            if self.names is not None:
                slots = [slot for slot in slots if slot.name.lower() in asked]
            by_startd = gather((startd_of(slot.name), slot) for slot in without_data_jobs(slots))
            left_out = _outside(in_scope, by_startd)
            yield structs.replace(
                empty,
                slots={name: each for name, each in by_startd.items() if name not in left_out},
                out_of_scope=frozenset(Source("startd", name) for name in left_out),
                off_limits=_outside(may_be_asked, by_startd),
                skipped_ads=skipped,
                clock=max([slot.heard for slot in slots], default=0),
            )

    def join(self, parts: list[CollectorView]) -> CollectorView:
        by_startd = gather(*part.slots.items() for part in parts)
        clock, read_at = max(view.clock for view in (self.view, *parts)), parts[0].read_at
        # The collector told its time with the daemon ads, a moment ago.
        if self.view.clock:
            clock = max(clock, self.view.clock + int(read_at - self.view.read_at))
        return structs.replace(
            self.view,
            clock=clock,
            read_at=read_at,
            skipped_ads=sum(part.skipped_ads for part in parts),
            slots={name: [*some for some in lists] for name, lists in by_startd.items()},
            out_of_scope=frozenset(*view.out_of_scope for view in (self.view, *parts)),
            off_limits=frozenset(*part.off_limits for part in parts),
        )

    def _meeting(self, client: PoolClient, constraint: str | None) -> set[str] | None:
        """Returns the startds with any slot that meets the constraint, so each is seen whole."""
        if constraint is None:
            return None
        meeting, _ = decode(client.ask(self.target, "slot", ["Name"], constraint), Slot)
        return {startd_of(slot.name) for slot in meeting}


def _outside(scope: set[str] | None, startds: Iterable[str]) -> frozenset[str]:
    return frozenset() if scope is None else frozenset(startds) - scope


def _by_machine(ads: list[ClassAd]) -> list[ClassAd]:
    """Returns the ads sorted by machine. The checks are much faster if those lie together."""
    by_machine = gather((host_of(str(value_of(ad, "Name"))), ad) for ad in ads)
    return [*each for each in by_machine.values()]
