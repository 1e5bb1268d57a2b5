"""A collector lists a slot that its startd no longer has."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import collector_ads, evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model import ages
from reconciler.model.action import InvalidateAd
from reconciler.model.ads import Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import endpoint, parent_of
from reconciler.model.snapshot import Listing, Snapshot
from reconciler.model.views import CollectorView, StartdView

_DESTROYS = "touches nothing else"


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for name, listings in pool.listings.items():
        startd = pool.startds.get(name)
        if startd is None or len(startd.processes) > 1:
            continue
        own = {slot.name for slot in startd.slots}
        for listing in listings:
            collector = listing.collector
            # In an elastic pool, machines vanish all day without withdrawing their ads.
            overdue = 0 if pool.elastic else collector.clock - grace
            for ad in _unconfirmed(listing, startd, own, overdue):
                confirmed = pool.speaks_for(startd, ad.address)
                if confirmed and _may_be_on_its_way(pool, listing, startd, ad):
                    continue
                if confirmed or not startd.ok or 0 < ad.heard <= overdue:
                    describe = partial(_describe, pool, collector, ad, confirmed)
                    yield collector_ads.suspicion(collector, ad, startd, describe, confirmed)


def _unconfirmed(listing: Listing, startd: StartdView, own: set[str], overdue: int) -> list[Slot]:
    if startd.ok:
        return [ad for ad in listing.slots if ad.name not in own]
    # An ad at an address that the startd has left is a reason to ask it now.
    present = None if startd.cannot_be_asked else listing.newest.address
    return [
        ad for ad in listing.slots if 0 < ad.heard <= overdue or (present and ad.address != present)
    ]


def _may_be_on_its_way(pool: Snapshot, listing: Listing, startd: StartdView, ad: Slot) -> bool:
    # No ad says when a slot was removed, only that it was after the slot last reported.
    read_too_early = not startd.vouches.second_look and startd.clock < ad.sent
    if read_too_early or pool.named(startd.slots, ad.name):
        return True
    parent = pool.named(listing.slots, parent_of(ad.name))
    if parent is None or parent is ad or endpoint(parent.address) != endpoint(ad.address):
        return False
    sent = ad.sent or startd.clock - listing.collector.age(ad.heard)
    return collector_ads.may_be_on_its_way(listing, startd, sent + collector_ads.ORDERING_MARGIN)


def _describe(pool: Snapshot, collector: CollectorView, ad: Slot, confirmed: bool) -> Description:
    age = collector.age(ad.heard)
    summary = f"Collector {collector.name} lists {ad.name}, "
    if confirmed:
        summary += "which its startd no longer has"
        uptime = evidence.startd_uptime(pool, ad.name)
        restarted = uptime is not None and uptime <= age
        summary += f"; the startd restarted {ages.growing(uptime or 0)} ago." if restarted else "."
    else:
        summary += f"which has not reported for {ages.growing(age)} and cannot be asked."
    return Description(
        summary=summary,
        actions=[InvalidateAd(collector.address, ad.name, ad.heard, destroys=_DESTROYS)],
        verify=[runs.ask_startd(ad.machine, ad.address, "The machine may be down.")],
        evidence=evidence.views(pool, ad.name, collector=collector)
        | {"collector": collector.name, "ad_age_seconds": age},
        machine=ad.machine,
        age=age,
    )


CHECK = Check(
    name="ghost_ad",
    title="The collector lists slots that no longer exist",
    suspect=suspect,
    repaired="by default",
    reads=("collector",),
    grace=900,
)
