"""What the checks that compare a collector's copies with their startd have in common."""

from collections.abc import Callable

from reconciler.model.action import SendAds
from reconciler.model.ads import Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.snapshot import BestSlots, Listing
from reconciler.model.subject import AdCopy
from reconciler.model.views import CollectorView, StartdView, View

# Behind forward filtering, a change of activity or job waits for the next periodic forward.
FORWARDING_LAG = 900
# A startd that is getting updates through may still be working off a backlog of them.
BACKLOG = 60
# Ages come in whole seconds, from replies that took time to arrive.
ORDERING_MARGIN = 5
# A live startd replaces each ad well within this time.
AD_LIFETIME = 900
# In the order of Slot.state_key.
_COMPARED = ("State", "Activity", "GlobalJobId", "PublicClaimId", "EnteredCurrentActivity")


def suspicion(
    collector: CollectorView,
    ad: Slot,
    startd: StartdView,
    describe: Callable[[], Description],
    confirmed: bool = True,
) -> Suspicion:
    """Returns a suspicion of one collector's copy. It ends when any update replaces the copy."""
    return Suspicion(
        subject=AdCopy(ad.name, collector.name),
        key=f"{ad.name} in {collector.name}",
        fingerprint=(ad.heard, ad.sent, ad.state_key),
        listed_by=collector.source,
        must_read=frozenset({collector.source, startd.source}),
        blame=startd.source,
        confidence="confirmed" if confirmed else "probable",
        describe=describe,
    )


def send_ads(daemon: View, collector: CollectorView, ad: str, heard: int = 0) -> SendAds:
    """Returns the cure for a collector's ad that arrived at `heard`, or that it lacks."""
    destroys = "also applies any edits to its configuration"
    return SendAds(collector.address, ad, heard, daemon.target, destroys=destroys)


def differences(ad: Slot, own: Slot) -> list[str]:
    """Returns the attributes in which a copy differs from its startd's ad.

    What the copy lacks may have been cut from it, so that counts only beside another difference.
    """
    rows = zip(_COMPARED, ad.state_key, own.state_key, strict=True)
    differing = {name: copied for name, copied, actual in rows if copied != actual}
    return list(differing) if any(differing.values()) else []


def may_be_on_its_way(listing: Listing, startd: StartdView, changed: int) -> bool:
    """Returns whether a change, at this time on the startd's clock, may yet reach the collector."""
    if startd.age(changed) >= BACKLOG:
        return False
    arrived = listing.collector.moment(listing.newest.heard)
    return listing.newest.sent > changed or arrived > startd.moment(changed) + ORDERING_MARGIN


def is_current(best: BestSlots, slot: Slot) -> bool:
    """Returns whether the ad is the startd's own, or so young that its startd must be alive."""
    return best.startd.ok or best.read_from.age(slot.heard) < AD_LIFETIME
