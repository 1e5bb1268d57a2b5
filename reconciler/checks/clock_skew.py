"""A machine's clock is far from the collector's."""

from collections.abc import Iterator
from functools import partial
from statistics import median_low

from reconciler.checks.common import evidence
from reconciler.checks.common.check import Check
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import host_of
from reconciler.model.snapshot import Listing, Snapshot
from reconciler.model.subject import Daemon
from reconciler.model.text import counted, duration
from reconciler.model.views import CollectorView

# Fewer machines than this may well share a wrong clock.
MANY = 3
# An ad takes a moment to arrive, and both times are whole seconds.
IN_TRANSIT = 3
EFFECT = "This distorts activity times and time-based policy such as preemption."
_SET = "Turn on time synchronisation on {}, minding that a jump forward can evict jobs."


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
        if (skew := listing.skew(startd, offset)) is None:
            continue
        # A machine that agrees with a wrong collector is mended with it, or found afterwards.
        wrong = abs(skew) > grace and abs(skew + offset) > grace
        if startd and wrong and host_of(name) not in judged:
            judged.add(host_of(name))
            yield Suspicion(
                subject=Daemon(host_of(listing.newest.name), "startd"),
                fingerprint=skew > 0,
                listed_by=listing.collector.source,
                must_read=frozenset({listing.collector.source, startd.source}),
                blame=startd.source,
                confidence=evidence.confidence(startd),
                collector_ads=(listing.dated.name,),
                describe=partial(_describe, pool, listing, skew),
            )


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    skews = (each[0].skew(pool.startds.get(name)) for name, each in pool.listings.items())
    if count := sum(skew is None for skew in skews):
        yield f"the collector's ads of {counted(count, 'startd')} do not say when they were sent"


def _shared_skew(
    pool: Snapshot, collector: CollectorView, grace: int
) -> tuple[int, list[str]] | None:
    skews = {
        host_of(name): (skew, listing.dated.name)
        for name, listings in pool.listings.items()
        for listing in listings
        if listing.collector is collector
        and (skew := listing.skew(pool.startds.get(name))) is not None
    }
    if len(skews) < MANY or abs(usual := median_low(s for s, _ in skews.values())) <= grace:
        return None
    sharing = [slot for skew, slot in skews.values() if abs(skew - usual) <= grace]
    return (usual, sharing) if len(sharing) >= MANY and len(sharing) > len(skews) / 2 else None


def _of_collector(collector: CollectorView, machines_skew: int, slots: list[str]) -> Suspicion:
    skew, sharing = -machines_skew, len(slots)
    description = Description(
        summary=f"The clock of collector {collector.name} is {_how_far(skew)}, going by "
        f"{sharing:,} machines that agree with each other. {EFFECT}",
        actions=[Advice(_SET.format("the central manager"))],
        evidence={"skew_seconds": skew, "collector": collector.name, "machines": sharing},
    )
    return Suspicion(
        subject=Daemon(collector.name, "collector"),
        fingerprint=skew > 0,
        listed_by=collector.source,
        must_read=frozenset({collector.source}),
        blame=collector.source,
        collector_ads=tuple(slots),
        describe=lambda: description,
    )


def _describe(pool: Snapshot, listing: Listing, skew: int) -> Description:
    ad = listing.newest
    compare = f"Compare the time on {ad.machine} and on the central manager"
    return Description(
        summary=f"The clock of {ad.machine} is {_how_far(skew)}; its ads are not stale. {EFFECT}",
        actions=[Advice(_SET.format(ad.machine))],
        verify=[Inspect(f"Its ads may only have been held up. {compare}", ("date -u",))],
        evidence=evidence.views(pool, ad.name, collector=listing.collector)
        | {"skew_seconds": skew, "collector": listing.collector.name},
        machine=ad.machine,
    )


def _how_far(skew: int) -> str:
    return f"{duration(skew)} {'slow' if skew < 0 else 'fast'}"


CHECK = Check(
    name="clock_skew",
    title="A clock is wrong",
    suspect=suspect,
    reads=("collector's clock",),
    grace=60,
    unjudged=_unjudged,
)
