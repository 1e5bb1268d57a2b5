"""A machine's clock is far from the collector's."""

from collections.abc import Iterator
from functools import partial
from statistics import median_low

from reconciler.checks import evidence, remedies
from reconciler.checks.check import Check
from reconciler.model.ads import Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import Listing, Snapshot
from reconciler.model.text import comment, counted, duration
from reconciler.model.views import CollectorView, StartdView

# Fewer machines than this may well share a wrong clock.
MANY = 3
# An ad takes a moment to arrive, and both times are whole seconds.
IN_TRANSIT = 3
EFFECT = "This distorts activity times and time-based policy such as preemption."


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    grace = max(grace, IN_TRANSIT)
    offsets = {}
    for collector in pool.collectors.values():
        shared = _shared_skew(pool, collector, grace)
        offsets[collector.name] = shared[0] if shared else 0
        if shared:
            yield _of_collector(collector, *shared)

    judged = set()
    for name, listings in pool.listings.items():
        listing, startd = listings[0], pool.startds.get(name)
        offset = offsets[listing.collector.name]
        skew = skew_of(pool, listing, startd, offset)
        if skew is None:
            continue
        # A machine that agrees with a wrong collector is mended with it, or found afterwards.
        wrong = abs(skew) > grace and abs(skew + offset) > grace
        if startd and wrong and host_of(name) not in judged:
            judged.add(host_of(name))
            yield Suspicion(
                subject=host_of(listing.newest.name),
                same=skew > 0,
                listed_by=listing.collector.source,
                needs=frozenset({listing.collector.source, startd.source}),
                blame=startd.source,
                confidence=evidence.confidence(startd),
                slots=(_dated(listing).name,),
                explain=partial(_explain, pool, listing, skew),
            )


def skew_of(
    pool: Snapshot, listing: Listing, startd: StartdView | None, offset: int = 0
) -> int | None:
    """Returns how far a startd's clock is ahead of the collector's, or None if nothing tells."""
    ad, collector = _dated(listing), listing.collector
    in_ad = ad.dispatched - ad.heard - offset if ad.sent and ad.heard else None
    if pool.from_files or not (startd and startd.ok and startd.clock and collector.clock):
        return in_ad
    direct = round(collector.moment(startd.clock) - startd.taken) - offset
    if in_ad is None:
        return direct
    # An ad that was held up on its way looks like a slow clock, so the startd must agree.
    return in_ad if abs(direct - in_ad) <= abs(in_ad) / 2 else min(in_ad, direct, key=abs)


def _dated(listing: Listing) -> Slot:
    """Returns the newest ad that says when it was sent, which a cut-down ad does not."""
    if listing.newest.sent:
        return listing.newest
    return max(listing.slots, key=lambda ad: (ad.sent > 0, ad.heard))


def _unjudged(pool: Snapshot) -> Iterator[str]:
    skews = (skew_of(pool, each[0], pool.startds.get(name)) for name, each in pool.listings.items())
    if count := sum(skew is None for skew in skews):
        yield f"the collector's ads of {counted(count, 'startd')} do not say when they were sent"


def _shared_skew(
    pool: Snapshot, collector: CollectorView, grace: int
) -> tuple[int, list[str]] | None:
    """The skew that most of many machines share, and a slot of each that does."""
    skews = {
        host_of(name): (skew, _dated(listing).name)
        for name, listings in pool.listings.items()
        for listing in listings
        if listing.collector is collector
        and (skew := skew_of(pool, listing, pool.startds.get(name))) is not None
    }
    if len(skews) < MANY or abs(usual := median_low(s for s, _ in skews.values())) <= grace:
        return None
    sharing = [slot for skew, slot in skews.values() if abs(skew - usual) <= grace]
    return (usual, sharing) if len(sharing) >= MANY and len(sharing) > len(skews) / 2 else None


def _of_collector(collector: CollectorView, machines_skew: int, slots: list[str]) -> Suspicion:
    sharing = len(slots)
    skew = -machines_skew
    explanation = Explanation(
        summary=f"The clock of collector {collector.name} is {_how_far(skew)}, going by "
        f"{sharing:,} machines that agree with each other. {EFFECT}",
        remedy=_set_the_clock("the central manager"),
        evidence={"skew_seconds": skew, "collector": collector.name, "machines": sharing},
    )
    return Suspicion(
        subject=collector.name,
        same=skew > 0,
        listed_by=collector.source,
        needs=frozenset({collector.source}),
        blame=collector.source,
        slots=tuple(slots),
        explain=lambda: explanation,
    )


def _explain(pool: Snapshot, listing: Listing, skew: int) -> Explanation:
    ad = listing.newest
    return Explanation(
        summary=f"The clock of {ad.machine} is {_how_far(skew)}; its ads are not stale. {EFFECT}",
        remedy=_set_the_clock(ad.machine),
        verify=remedies.lines(
            comment("Its ads may only have been held up on their way. Compare what this prints on"),
            comment(f"{ad.machine} and on the central manager (read only):"),
            "date -u",
        ),
        evidence=evidence.views(pool, ad.name, collector=listing.collector)
        | {"skew_seconds": skew, "collector": listing.collector.name},
        machine=ad.machine,
    )


def _how_far(skew: int) -> str:
    return f"{duration(skew)} {'slow' if skew < 0 else 'fast'}"


def _set_the_clock(host: str) -> str:
    return remedies.lines(
        comment(f"On {host}, as root, turn time synchronisation on. A clock that jumps forward"),
        comment("can set off time-based policy at once, and so evict jobs: drain first if it may."),
        "timedatectl set-ntp true",
    )


CHECK = Check(
    name="clock_skew",
    title="A clock is wrong",
    suspect=suspect,
    reads=("collector's clock",),
    grace=60,
    unjudged=_unjudged,
)
