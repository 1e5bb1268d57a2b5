"""Tells a startd that has gone dark from one that was shut down, or that only we cannot reach."""

from collections.abc import Iterator

from reconciler.checks.common.collector_ads import AD_LIFETIME, ORDERING_MARGIN
from reconciler.model.finding import WastedStartd
from reconciler.model.groups import gather
from reconciler.model.names import names_of_host, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import StartdView

# A startd reports every 300 s by default, and within 740 s at large sites.
_OVERDUE, _OVERDUE_ANYWHERE = 330, 800
# The startd is alive, or the failure is our own.
_NO_SIGN_OF_DEATH = (None, Failure.DENIED, Failure.CUT_OFF, Failure.CRASHED)


def dark_startds(pool: Snapshot) -> dict[str, float]:
    """Returns the startds that should be working, and for how long each has been dark."""
    if pool.elastic or not pool.vouches.completeness:
        return {}
    silent = [each for each in pool.startds.values() if not (each.ok or may_leave(pool, each))]
    dark = dict(_stopped_together(pool, silent))
    lasted = {each.name: _by_itself(pool, each) for each in silent}
    return dark | {name: seconds for name, seconds in lasted.items() if seconds is not None}


def dark_for(pool: Snapshot, name: str, lasted: float) -> float:
    """Returns the likely age of a darkness that is certain for `lasted`: an overdue ad dates it."""
    ages = (each.age for each in pool.listings.get(name, ())[:1] if each.age >= AD_LIFETIME)
    return max([lasted, *ages])


def wasted(pool: Snapshot, name: str) -> WastedStartd:
    """Returns a startd with all the cores that it had. Its ads lapse one by one."""
    known = pool.memory.daemon(Source("startd", name))
    return WastedStartd(name, max(known.cores, pool.listed_cores.get(name, 0)))


def may_leave(pool: Snapshot, startd: StartdView) -> bool:
    """Returns whether it is forgotten, a pilot or asleep, or was being drained when last seen."""
    if pool.is_forgotten(startd.source):
        return True
    if best := pool.slots.get(startd.name):
        listings = pool.listings.get(startd.name, ())
        # Some sites give their own machines a glidein's attributes.
        is_expected = not pool.site.expected_machines.isdisjoint(names_of_host(startd.name))
        is_pilot = not is_expected and any(each.newest.is_pilot for each in listings)
        return is_pilot or any(slot.state == "Drained" for slot in best.slots)
    is_offline = any(startd.name in each.slots for each in pool.collectors.values())
    return is_offline or pool.memory.daemon(startd.source).may_leave


def is_unheard(pool: Snapshot, startd: StartdView) -> bool:
    """Returns whether it left its ads behind, so that their end will be no clean shutdown."""
    known, listings = pool.memory.daemon(startd.source), pool.listings.get(startd.name)
    if startd.ok or not listings:
        return known.unheard and not startd.ok
    # A startd may shut down between our reading its ads and asking it. Only a second look reads
    # DaemonStartTime, and it reads the ads last.
    ads_read_since = known.failing_since is not None or listings[0].newest.startd_started > 0
    stopped = ads_read_since and _has_stopped(pool, startd) and not _heard_since(pool, startd)
    return stopped or listings[0].age >= _OVERDUE_ANYWHERE


def _by_itself(pool: Snapshot, startd: StartdView) -> float | None:
    """Returns for how long it has hung, or been without an ad that a live startd would send."""
    known, listings = pool.memory.daemon(startd.source), pool.listings.get(startd.name)
    if (listings or known.advertised) and _hangs(pool, startd) and not _heard_since(pool, startd):
        return max(_silent_for(pool, startd), listings[0].age - AD_LIFETIME if listings else 0)
    lasted = None if known.dark_since is None else pool.now - known.dark_since
    if listings:
        overdue = listings[0].age - AD_LIFETIME
        return max(overdue, lasted or 0) if overdue >= 0 else None
    if known.unheard and (lasted is not None or pool.complete_collectors()):
        return lasted or 0
    return None


def _stopped_together(pool: Snapshot, silent: list[StartdView]) -> Iterator[tuple[str, float]]:
    """Yields the listed startds that used to answer, unless a firewall may be all that is wrong.

    Those that stopped in one cycle share a cause. If one of them has reported to a collector
    since, that cause is in the way to them. If none has, a sign of death in one speaks for all.
    """
    stopped = [each for each in silent if each.name in pool.listings and _has_stopped(pool, each)]
    if not stopped:
        return
    cut_off = {startd_of(job.slot) for _, job in pool.unpaired.jobs if job.disconnected}
    others_answer = any(each.ok for each in pool.startds.values())

    def seems_dead(startd: StartdView, watched: bool) -> bool:
        listing = pool.listings[startd.name][0]
        overdue = watched and listing.age >= _OVERDUE and not listing.newest.may_lag
        refused = others_answer and _failure(pool, startd) is Failure.REFUSED
        return overdue or refused or startd.name in cut_off

    by_cycle = gather((pool.memory.daemon(each.source).failing_since, each) for each in stopped)
    for since, together in by_cycle.items():
        alive = any(_heard_since(pool, each) for each in together)
        if not alive and any(seems_dead(each, since is not None) for each in together):
            yield from ((each.name, _silent_for(pool, each)) for each in together)


def _failure(pool: Snapshot, startd: StartdView) -> Failure | None:
    """Returns how it failed when it was last asked, which may have been in an earlier cycle."""
    asked = startd.state is State.FAILED
    return startd.failure if asked else pool.memory.daemon(startd.source).failure


def _hangs(pool: Snapshot, startd: StartdView) -> bool:
    asked = startd.state is State.FAILED
    return bool(startd.hung) if asked else pool.memory.daemon(startd.source).hung


def _has_stopped(pool: Snapshot, startd: StartdView) -> bool:
    has_answered = pool.memory.daemon(startd.source).last_answer is not None
    failed = _failure(pool, startd) not in _NO_SIGN_OF_DEATH
    return failed and (has_answered or _hangs(pool, startd))


def _silent_for(pool: Snapshot, startd: StartdView) -> float:
    known = pool.memory.daemon(startd.source)
    times = (known.dark_since, known.failing_since, pool.began)
    return pool.now - min(each for each in times if each is not None)


def _heard_since(pool: Snapshot, startd: StartdView) -> bool:
    """Returns whether a collector has had an ad from it since it stopped answering."""
    listings = pool.listings.get(startd.name)
    since = pool.memory.daemon(startd.source).failing_since
    # The ads may have been read as early as the start of this cycle.
    return bool(listings and since and listings[0].age + ORDERING_MARGIN < pool.began - since)
