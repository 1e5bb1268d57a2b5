"""What the checks that compare a collector's copies with their startd have in common."""

from collections.abc import Callable, Iterator

from reconciler.model.ads import Slot
from reconciler.model.finding import Confidence, Explanation, Suspicion
from reconciler.model.snapshot import BestSlots, Listing, Snapshot
from reconciler.model.views import CollectorView, StartdView

# Behind forward filtering, a change of activity or job waits for the next periodic forward.
FORWARDING_LAG = 900
# A startd that is getting updates through may still be working off a backlog of them.
BACKLOG = 60
# Ages come in whole seconds, from replies that took time to arrive.
ORDERING_MARGIN = 5
# A live startd replaces each ad well within this time.
AD_LIFETIME = 900
# In the order of Slot.doing.
_COMPARED = ("State", "Activity", "GlobalJobId", "PublicClaimId", "EnteredCurrentActivity")


def answered_and_listed(pool: Snapshot) -> Iterator[tuple[StartdView, Listing]]:
    """Two startds under one name overwrite each other's ads, which is `duplicate_name`."""
    for name, listings in pool.listings.items():
        startd = pool.startds.get(name)
        if startd and startd.ok and len(startd.processes) == 1:
            for listing in listings:
                yield startd, listing


def suspicion(
    collector: CollectorView,
    ad: Slot,
    startd: StartdView,
    explain: Callable[[], Explanation],
    confidence: Confidence = "confirmed",
) -> Suspicion:
    """Of one copy in one collector. It passes as soon as any update replaces the copy."""
    return Suspicion(
        subject=ad.name,
        key=f"{ad.name} in {collector.name}",
        same=(ad.heard, ad.sent, ad.doing),
        listed_by=collector.source,
        needs=frozenset({collector.source, startd.source}),
        blame=startd.source,
        confidence=confidence,
        slots=(ad.name,),
        explain=explain,
    )


def differences(ad: Slot, own: Slot) -> list[str]:
    """Returns the attributes in which a copy differs from its startd's ad.

    What the copy lacks may have been cut from it, so that counts only beside another difference.
    """
    pairs = [
        each for each in zip(_COMPARED, ad.doing, own.doing, strict=True) if each[1] != each[2]
    ]
    return [name for name, *_ in pairs] if any(copied for _, copied, _ in pairs) else []


def may_be_on_its_way(listing: Listing, startd: StartdView, changed: int) -> bool:
    """Whether the collector can be forgiven for lacking a change, timed on the startd's clock."""
    if startd.age(changed) >= BACKLOG:
        return False
    arrived = listing.collector.moment(listing.newest.heard)
    return listing.newest.sent > changed or arrived > startd.moment(changed) + ORDERING_MARGIN


def is_current(best: BestSlots, slot: Slot) -> bool:
    """The startd's own ad, or a copy young enough that its startd is still alive."""
    return best.startd.ok or best.told_by.age(slot.heard) < AD_LIFETIME
