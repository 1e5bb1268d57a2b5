"""A collector's ad of a slot differs from what the startd says, and is not being replaced."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import collector_ads, evidence
from reconciler.checks.common.check import Check
from reconciler.model import ages
from reconciler.model.ads import Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.snapshot import Listing, Snapshot
from reconciler.model.views import CollectorView, StartdView


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for name, listings in pool.listings.items():
        startd = pool.startds.get(name)
        # Two startds under one name overwrite each other's ads, which is `duplicate_name`.
        if startd and startd.ok and len(startd.processes) == 1:
            for listing in listings:
                yield from _stale_copies(pool, startd, listing)


def _stale_copies(pool: Snapshot, startd: StartdView, listing: Listing) -> Iterator[Suspicion]:
    own, collector = {slot.name: slot for slot in startd.slots}, listing.collector
    for ad in listing.slots:
        slot = own.get(ad.name)
        if not slot or slot.state_key == ad.state_key or not collector_ads.differences(ad, slot):
            continue
        if not pool.speaks_for(startd, ad.address) or _may_be_filtered(collector, ad, slot):
            continue
        if not startd.vouches.second_look and _saved_apart(collector, ad, startd, slot):
            continue
        changed = slot.entered_activity
        if ad.sent > changed or not collector_ads.may_be_on_its_way(listing, startd, changed):
            describe = partial(_describe, pool, collector, ad, startd, slot)
            yield collector_ads.suspicion(collector, ad, startd, describe)


def _may_be_filtered(collector: CollectorView, ad: Slot, slot: Slot) -> bool:
    # A cut-down ad does not show whether updates are filtered, but a change of State never is.
    lags = ad.forwarded or (ad.may_lag and ad.state == slot.state)
    return bool(lags) and collector.age(ad.heard) < collector_ads.FORWARDING_LAG


def _saved_apart(collector: CollectorView, ad: Slot, startd: StartdView, slot: Slot) -> bool:
    """Returns whether the two files may differ only because they were saved at different times."""
    later = startd.moment(slot.entered_activity) > collector.read_at
    same_work = (slot.state, slot.job, slot.claim) == (ad.state, ad.job, ad.claim)
    return slot.sent < ad.sent or (later and same_work)


def _describe(
    pool: Snapshot, collector: CollectorView, ad: Slot, startd: StartdView, slot: Slot
) -> Description:
    differing = collector_ads.differences(ad, slot)
    age = collector.age(ad.heard)
    return Description(
        summary=f"Collector {collector.name} serves an ad of {ad.name} that is "
        f"{ages.growing(age)} old and differs from the startd in {', '.join(differing)}; "
        "an update did not reach it.",
        actions=[collector_ads.send_ads(startd, collector, ad.name, ad.heard)],
        evidence=evidence.views(pool, ad.name, collector=collector)
        | {"collector": collector.name, "attributes": differing, "ad_age_seconds": age},
        machine=slot.machine,
        age=min(age, startd.age(slot.entered_activity)),
    )


CHECK = Check(
    name="stale_ad",
    title="The collector serves old ads",
    suspect=suspect,
    repaired="by default",
    reads=("collector", "startd"),
)
