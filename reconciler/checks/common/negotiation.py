"""Tells for how long no negotiation cycle has finished, from an ad that may be minutes old."""

from collections.abc import Iterator
from typing import NamedTuple

from reconciler.model.ads import DaemonAd
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import duration

_USUAL_UPDATE_INTERVAL = 300
_SLACK = 3
# A rejection shows a negotiator in the middle of a long cycle. A user can forge one, so it excuses
# only this much more silence: three times what a cycle may take by default.
_LONGEST_CYCLE = 3600


class Stall(NamedTuple):
    # None if no collector lists a negotiator.
    ad: DaemonAd | None
    seconds: int
    # No ad tells when the stall began, so it must be watched for the grace.
    undated: bool = False
    # Only the ages of jobs tell when it began, and their owners can write those.
    dated_by_jobs: bool = False


def stall(pool: Snapshot, grace: int) -> Stall | None:
    found = _silence(pool, grace)
    return None if found is None or _is_excused(found, pool, grace) else found


def is_listed(pool: Snapshot) -> bool:
    return any(collector.negotiators for collector in pool.collectors.values())


def stall_of_listed(pool: Snapshot, grace: int) -> Stall | None:
    """Returns the stall that the ads show, going by the negotiator that worked last."""
    ads = [(ad, view.age(ad.heard)) for view in pool.collectors.values() for ad in view.negotiators]
    if not ads:
        return None
    ad, age = min(ads, key=lambda pair: _quiet_when_sent(pair[0]) + pair[1])
    return Stall(ad, _quiet_when_sent(ad) + age) if _has_stalled(ad, age, grace) else None


def unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    """Yields why it is not known whether the jobs that wait have a working negotiator."""
    if (found := _silence(pool, grace)) and found.ad and _is_excused(found, pool, grace):
        yield (
            f"negotiator {found.ad.name} has finished no cycle for {duration(found.seconds)}, "
            "but a job was rejected since, so it may be in a long one"
        )
    if not is_listed(pool) and any(pool.idle.waiting(grace)) and not _would_be_listed(pool):
        yield "jobs wait and no negotiator is listed, but not every collector's ads are known"


def _silence(pool: Snapshot, grace: int) -> Stall | None:
    if not (waiting := list(pool.idle.waiting(grace))):
        return None
    if is_listed(pool):
        return stall_of_listed(pool, grace)
    local = [each for each in waiting if not each.flocks]
    if not local or not _would_be_listed(pool):
        return None
    if (ago := pool.idle.negotiated_ago) is not None:
        return Stall(None, ago) if ago >= grace else None
    # The negotiator may have shut down a moment ago, unless a job has long matched a free slot.
    untaken = [j.matched_for for j in local if j.free_slot and not (j.limits.reached or j.parallel)]
    if (longest := max(untaken, default=-1)) >= grace:
        return Stall(None, longest, dated_by_jobs=True)
    return Stall(None, grace, undated=True)


def _would_be_listed(pool: Snapshot) -> bool:
    return pool.vouches.completeness and all(view.ok for view in pool.collectors.values())


def _is_excused(found: Stall, pool: Snapshot, grace: int) -> bool:
    rejections = [each.kind.rejection.ago for each in pool.idle.judgements if each.kind.rejection]
    return min(rejections, default=grace) < grace and found.seconds < grace + _LONGEST_CYCLE


def _quiet_when_sent(ad: DaemonAd) -> int:
    return max(0, ad.sent - (ad.last_negotiation or ad.started or ad.sent))


def _has_stalled(ad: DaemonAd, age: int, grace: int) -> bool:
    quiet, patience = _quiet_when_sent(ad), max(grace, 2 * ad.last_negotiation_seconds)
    # Cycles may have finished since the ad was sent, unless the next two ads are overdue as well.
    overdue = age > 2 * _update_interval(ad) + _SLACK
    return quiet > max(patience, _SLACK) or (overdue and quiet + age >= patience)


def _update_interval(ad: DaemonAd) -> float:
    """Returns the mean time between its ads. That can be set, even to once after every cycle."""
    if ad.updates < 3 or not ad.started:
        return _USUAL_UPDATE_INTERVAL
    return (ad.sent - ad.started + 1) / (ad.updates - 2)
