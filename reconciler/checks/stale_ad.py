"""A collector's ad of a slot differs from what the startd says, and is not being replaced."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import copies, evidence, remedies
from reconciler.checks.check import Check
from reconciler.model.ads import Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import duration
from reconciler.model.views import CollectorView, StartdView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for startd, listing in copies.answered_and_listed(pool):
        own, collector = {slot.name: slot for slot in startd.slots}, listing.collector
        for ad in listing.slots:
            slot = own.get(ad.name)
            if slot is None or slot.doing == ad.doing or not copies.differences(ad, slot):
                continue
            if not pool.speaks_for(startd, ad.address) or _may_be_filtered(collector, ad, slot):
                continue
            if pool.from_files and _saved_apart(collector, ad, startd, slot):
                continue
            changed = slot.entered_activity
            if ad.sent <= changed and copies.may_be_on_its_way(listing, startd, changed):
                continue
            explain = partial(_explain, pool, collector, ad, startd, slot)
            yield copies.suspicion(collector, ad, startd, explain)


def _may_be_filtered(collector: CollectorView, ad: Slot, slot: Slot) -> bool:
    """An ad that is cut down does not show whether updates are filtered, but its state never is."""
    lags = ad.forwarded or (ad.may_lag and ad.state == slot.state)
    return bool(lags) and collector.age(ad.heard) < copies.FORWARDING_LAG


def _saved_apart(collector: CollectorView, ad: Slot, startd: StartdView, slot: Slot) -> bool:
    """The startd's file is the older, or adds only a change of activity after the other's time."""
    later = startd.moment(slot.entered_activity) > collector.taken
    same_work = (slot.state, slot.job, slot.claim) == (ad.state, ad.job, ad.claim)
    return slot.sent < ad.sent or (later and same_work)


def _explain(
    pool: Snapshot, collector: CollectorView, ad: Slot, startd: StartdView, slot: Slot
) -> Explanation:
    differing = copies.differences(ad, slot)
    age = collector.age(ad.heard)
    return Explanation(
        summary=f"Collector {collector.name} serves an ad of {ad.name} that is {duration(age)} old "
        f"and differs from the startd in {', '.join(differing)}; an update did not reach it.",
        remedy=remedies.send_ads(startd),
        evidence=evidence.views(pool, ad.name, collector=collector)
        | {"collector": collector.name, "attributes": differing, "ad_age_seconds": age},
        machine=slot.machine,
    )


CHECK = Check(
    name="stale_ad",
    title="The collector serves old ads",
    suspect=suspect,
    reads=("collector", "startd"),
)
