"""A collector or schedd does not answer, or a startd hangs or has stopped answering."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import dark_machines
from reconciler.checks.common.check import Check
from reconciler.checks.common.collector_ads import ORDERING_MARGIN
from reconciler.model import ages
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Loss, Suspicion
from reconciler.model.names import bracketed, host_of, is_numeric, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import WHAT_TO_CHECK, Failure, State
from reconciler.model.subject import Daemon
from reconciler.model.text import command, counted
from reconciler.model.views import StartdView, View

NAME = "unreachable_daemon"
# A live schedd reports this often, and the collector drops an ad after three such periods.
UPDATE_INTERVAL = 300


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    collectors = pool.collectors.values()
    every_collector_down = all(view.state is State.FAILED for view in collectors)
    dark = dark_machines.dark_startds(pool)
    for view in pool.views():
        # A crashed worker is our own fault, and says nothing of the daemon.
        if view.state is not State.FAILED or view.failure is Failure.CRASHED:
            continue
        listings, critical, lasted = [], False, _down_for(pool, view)
        if isinstance(view, StartdView):
            listings = pool.listings.get(view.name, [])
            if not _should_answer(pool, view):
                continue
        elif view.source.kind == "schedd":
            critical = not _is_alive(pool, view)
        elif critical := every_collector_down:
            lasted = min(_down_for(pool, each) for each in collectors)
        is_dark = isinstance(view, StartdView) and view.name in dark
        yield Suspicion(
            subject=Daemon(view.name, view.source.kind),
            key=str(view.source),
            # An open finding is worded anew when its machine turns out to be dark.
            fingerprint=is_dark or None,
            listed_by=view.source,
            must_read=frozenset({view.source}),
            blame=view.source,
            severity="critical" if critical else "warning",
            lasted=lasted,
            # A startd that is shutting down cleanly withdraws these ads.
            collector_ads=tuple(slot.name for listing in listings for slot in listing.slots),
            describe=partial(_describe, pool, view, is_dark),
        )


def _should_answer(pool: Snapshot, startd: StartdView) -> bool:
    if pool.is_forgotten(startd.source):
        return False
    # A firewall looks like a dead startd, but accepts no connection and never let an answer by.
    if pool.memory.suspects(NAME, str(startd.source)):
        return True
    has_answered = pool.memory.daemon(startd.source).last_answer is not None and not pool.elastic
    return startd.name in pool.listings and (has_answered or bool(startd.hung))


def _failing_for(pool: Snapshot, view: View) -> float:
    since = pool.memory.daemon(view.source).failing_since
    return pool.now - (pool.began if since is None else since)


def _ad_age(pool: Snapshot, view: View) -> int | None:
    listed = pool.schedd_ad(view.name) if view.source.kind == "schedd" else None
    return listed[0].age(listed[1].heard) if listed else None


def _down_for(pool: Snapshot, view: View) -> float:
    # A schedd's overdue ad lets a single `check` tell that the schedd has long been down.
    return max(_failing_for(pool, view), (_ad_age(pool, view) or 0) - UPDATE_INTERVAL)


def _is_alive(pool: Snapshot, view: View) -> bool:
    """Returns whether a schedd is up, and only we cannot read it."""
    if view.failure in (Failure.DENIED, Failure.CUT_OFF):
        return True
    ad_age = _ad_age(pool, view)
    if ad_age is None or ad_age >= 3 * UPDATE_INTERVAL:
        return False
    return ad_age + ORDERING_MARGIN < _failing_for(pool, view)


def _describe(pool: Snapshot, view: View, is_dark: bool) -> Description:
    kind, down_for = view.source.kind, _down_for(pool, view)
    advice = f"Check {WHAT_TO_CHECK[view.failure or Failure.TIMED_OUT]}."
    seen = f"has not answered for {ages.growing(down_for)}: {view.failure}"
    if isinstance(view, StartdView) and view.hung:
        seen += ", although it takes connections"
        advice = "It is hung or overloaded. Check whether it is stopped, or waits on a file system."
    elif view.failure is Failure.NO_ADDRESS:
        seen = "is expected, but no collector lists it, so it could not be asked"
        if jobs := sum(schedd_of(job).lower() == view.name.lower() for job in pool.slot_of_job):
            seen += f"; slots here run {counted(jobs, 'job')} of it"
        advice = (
            "If it runs, it probably reports only to another pool, such as one that it flocks to: "
            f"check its COLLECTOR_HOST. Otherwise check {WHAT_TO_CHECK[view.failure]}."
        )
    return Description(
        summary=f"The {kind} {view.name} {seen}. {advice}",
        actions=[Advice(advice), _ping(view.address)] if view.address else [Advice(advice)],
        evidence={
            "views": {kind: {"state": f"not read: {view.failure}"}},
            "kind": kind,
            "address": view.address,
            "reason": str(view.failure),
            "down_seconds": round(down_for),
        },
        machine=host_of(view.name) if kind == "startd" else None,
        schedd=view.name if kind == "schedd" else None,
        loss=Loss(startds=(dark_machines.wasted(pool, view.name),) if is_dark else ()),
        age=down_for,
    )


def _ping(address: str) -> Inspect:
    which = ["-address", bracketed(address)]
    if not is_numeric(bracketed(address)):
        # Only a collector may be given by host name, but any daemon answers such a ping.
        which = ["-pool", address.strip("<>"), "-type", "collector"]
    return Inspect(
        "From this host and account, this shows where the connection fails",
        (command("condor_ping", "-verbose", *which, "READ"),),
    )


CHECK = Check(
    name=NAME,
    title="A daemon does not answer",
    suspect=suspect,
    reads=(),
    grace=300,
)
