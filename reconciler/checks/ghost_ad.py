"""A collector lists a slot that its startd no longer has."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import copies, evidence, remedies
from reconciler.checks.check import Check
from reconciler.model.ads import Slot
from reconciler.model.finding import Confidence, Explanation, Suspicion
from reconciler.model.names import endpoint, parent_of
from reconciler.model.snapshot import Listing, Snapshot
from reconciler.model.text import duration
from reconciler.model.views import CollectorView, StartdView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for name, listings in pool.listings.items():
        startd = pool.startds.get(name)
        if startd is None or len(startd.processes) > 1:
            continue
        own = {slot.name for slot in startd.slots}
        for listing in listings:
            # In an elastic pool, machines vanish all day without withdrawing their ads.
            overdue = 0 if pool.elastic else listing.collector.clock - grace
            for ad in _unconfirmed(listing, startd, own, overdue):
                if pool.speaks_for(startd, ad.address):
                    if not _may_be_on_its_way(pool, listing, startd, ad):
                        yield _suspicion(pool, listing.collector, ad, startd, confirmed=True)
                elif not startd.ok or 0 < ad.heard <= overdue:
                    yield _suspicion(pool, listing.collector, ad, startd, confirmed=False)


def _unconfirmed(listing: Listing, startd: StartdView, own: set[str], overdue: int) -> list[Slot]:
    if startd.ok:
        return [ad for ad in listing.slots if ad.name not in own]
    # An ad at an address that the startd has left is a reason to ask it now.
    present = None if startd.cannot_be_asked else listing.newest.address
    return [
        ad for ad in listing.slots if 0 < ad.heard <= overdue or (present and ad.address != present)
    ]


def _may_be_on_its_way(pool: Snapshot, listing: Listing, startd: StartdView, ad: Slot) -> bool:
    """No ad says when a slot was removed, only that it was after the slot last reported."""
    if pool.named(startd.slots, ad.name) or (pool.from_files and startd.clock < ad.sent):
        return True
    parent = pool.named(listing.slots, parent_of(ad.name))
    if parent is None or parent is ad or endpoint(parent.address) != endpoint(ad.address):
        return False
    sent = ad.sent or startd.clock - listing.collector.age(ad.heard)
    return copies.may_be_on_its_way(listing, startd, sent + copies.ORDERING_MARGIN)


def _suspicion(
    pool: Snapshot, collector: CollectorView, ad: Slot, startd: StartdView, confirmed: bool
) -> Suspicion:
    explain = partial(_explain, pool, collector, ad, startd, confirmed)
    confidence: Confidence = "confirmed" if confirmed else "probable"
    return copies.suspicion(collector, ad, startd, explain, confidence)


def _explain(
    pool: Snapshot, collector: CollectorView, ad: Slot, startd: StartdView, confirmed: bool
) -> Explanation:
    age = collector.age(ad.heard)
    summary = f"Collector {collector.name} lists {ad.name}, "
    if confirmed:
        summary += "which its startd no longer has"
        uptime = evidence.startd_uptime(pool, ad.name)
        restarted = uptime is not None and uptime <= age
        summary += f"; the startd restarted {duration(uptime or 0)} ago." if restarted else "."
    else:
        summary += f"which has not reported for {duration(age)} and cannot be asked."
    return Explanation(
        summary=summary,
        remedy=remedies.invalidate_ad(collector, ad.name, ad.address),
        verify=remedies.ask_startd(ad.machine, ad.address, "The machine may be down."),
        evidence=evidence.views(pool, ad.name, collector=collector)
        | {"collector": collector.name, "ad_age_seconds": age},
        machine=ad.machine,
    )


CHECK = Check(
    name="ghost_ad",
    title="The collector lists slots that no longer exist",
    suspect=suspect,
    reads=("collector",),
    grace=900,
)
