"""Which startds exist, where they are, and which of them to ask."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import structs

from reconciler.config import Settings
from reconciler.model.memory import KnownDaemon, Memory
from reconciler.model.names import address_in, behind_broker, endpoint, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import StartdView
from reconciler.sources.worker import Result

# `run` asks this many startds in every cycle, and all others once in this many seconds.
ALWAYS_ASKED = 200
ROTATION = 300
_LONGEST_REST = 3600
# Enough for a restart or two and a duplicate. More would let one name occupy the workers.
_MAX_ADDRESSES = 4


@dataclass(frozen=True)
class Directory:
    # The addresses of each startd in scope, likeliest first.
    addresses: dict[str, list[str]]
    # Views for those that are not asked.
    unasked: dict[str, StartdView]


def locate(pool: Snapshot, settings: Settings) -> Directory:
    """Finds startds through collectors, the claims of running jobs, and memory."""
    found: dict[str, list[str]] = {}
    listed_claims: set[str] = set()
    for name, listings in pool.listings.items():
        found[name] = [listing.newest.address for listing in listings]
        for listing in listings:
            found[name] += {slot.address for slot in listing.slots}
            listed_claims.update([slot.claim for slot in listing.slots])
    left_out = pool.out_of_scope()
    suspects = frozenset[Source]().union(*{each.needs for each in pool.memory.findings.values()})
    for source, known in pool.memory.daemons.items():
        # Another pool's machine is ours to ask only while a job of ours is on it.
        ours = known.advertised or source in suspects
        if source.kind == "startd" and ours and source not in left_out:
            found.setdefault(source.name, []).extend((known.address, *known.namesakes))
    for name, claim in _claims_not_in(listed_claims, pool):
        # Nothing says whether an unlisted machine is in a narrowed scope, so it is left alone.
        if name in found or not settings.scope.machines:
            found.setdefault(name, []).append(claim)

    addresses, unasked = {}, {}
    for name, candidates in found.items():
        distinct: dict[str, str] = {}
        for address in filter(None, map(address_in, dict.fromkeys(candidates))):
            distinct.setdefault(endpoint(address), address)
        addresses[name] = list(distinct.values())[:_MAX_ADDRESSES]
        unasked[name] = _unasked(name, addresses[name], pool, settings)
    return Directory(addresses, unasked)


def whose_turn(pool: Snapshot, interval: float) -> list[str]:
    """The startds that a cycle of `run` asks unsuspected: those that have waited longest."""

    def last_asked(name: str) -> float:
        known = pool.memory.daemons.get(Source("startd", name))
        return -math.inf if known is None or known.last_asked is None else known.last_asked

    names = [
        name
        for name, startd in pool.startds.items()
        if startd.state is State.NOT_ASKED and not behind_broker(startd.address)
    ]
    share = math.ceil(len(names) / max(1, ROTATION // interval))
    return sorted(names, key=last_asked)[: max(ALWAYS_ASKED, share)]


def failing_last(names: Iterable[str], memory: Memory) -> list[str]:
    """Each uses up its whole deadline, so a dark rack would leave no time to ask the others."""
    failing = {
        source.name
        for source, known in memory.daemons.items()
        if source.kind == "startd" and known.failing_since is not None
    }
    return sorted(names, key=failing.__contains__)


def combine(unasked: StartdView, attempts: list[tuple[str, Result]]) -> StartdView:
    """One view of a startd from what happened at each of its addresses."""
    if any(result.value is None and result.failure is None for _, result in attempts):
        return unasked
    tried = {endpoint(address): result.failure for address, result in attempts}
    seconds = max(result.seconds for _, result in attempts)
    answers: dict[str, StartdView] = {}
    for _, result in attempts:
        if result.value:
            answers.setdefault(endpoint(result.value.processes[0]), result.value)
    if not answers:
        failure = attempts[0][1].failure
        return structs.replace(
            unasked, state=State.FAILED, failure=failure, tried=tried, seconds=seconds
        )
    first, *others = answers.values()
    return structs.replace(
        first,
        tried=tried,
        seconds=seconds,
        slots=[slot for view in answers.values() for slot in view.slots] if others else first.slots,
        processes=[view.processes[0] for view in answers.values()],
    )


def _claims_not_in(listed_claims: set[str], pool: Snapshot) -> Iterable[tuple[str, str]]:
    """Each such claim with its startd's name. A claim begins with that startd's address."""
    claims: dict[tuple[str, str], None] = {}
    for schedd in pool.schedds.values():
        for job in schedd.jobs.values():
            if job.claim not in listed_claims and job.slot and job.running and job.needs_slot:
                claims[startd_of(job.slot), address_in(job.claim)] = None
    return claims


def _unasked(name: str, addresses: list[str], pool: Snapshot, settings: Settings) -> StartdView:
    source = Source("startd", name)
    known = pool.memory.daemons.get(source)
    state, failure = State.EXCUSED, None
    if not addresses:
        failure = Failure.NO_ADDRESS
    elif known and _resting(known, name, addresses[0], pool):
        failure = known.failure
    elif _allowed(name, pool, settings):
        state = State.NOT_ASKED
    address = addresses[0] if addresses else ""
    return StartdView(source=source, state=state, address=address, failure=failure)


def _allowed(name: str, pool: Snapshot, settings: Settings) -> bool:
    if isinstance(settings.scope.direct, bool):
        return settings.scope.direct
    listings = pool.listings.get(name, ())
    return bool(listings) and all(name not in each.collector.off_limits for each in listings)


def _resting(known: KnownDaemon, name: str, address: str, pool: Snapshot) -> bool:
    """A startd that fails for a whole rotation waits as long again as it has, up to an hour."""
    if known.failing_since is None or known.last_asked is None:
        return False
    if endpoint(address) != endpoint(known.address):
        return False
    failed_for = known.last_asked - known.failing_since
    rested = pool.began - known.last_asked
    listings = pool.listings.get(name)
    heard = listings[0].newest.heard if listings else 0
    if known.last_answer is None:
        ads_came_back = heard and not known.heard
        return failed_for > 0 and rested < _LONGEST_REST and not ads_came_back
    keeps_failing = failed_for >= ROTATION and heard <= known.heard
    return keeps_failing and rested < min(failed_for, _LONGEST_REST)
