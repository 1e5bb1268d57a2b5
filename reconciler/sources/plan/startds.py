"""Which startds exist, where they are, and which of them to ask."""

import math
from collections.abc import Iterable

from reconciler.config import Settings
from reconciler.model.memory import KnownDaemon, Memory
from reconciler.model.names import address_in, behind_broker, endpoint, listens_at, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State, Target
from reconciler.model.views import StartdView
from reconciler.sources.client import PoolWorkers, StartdDirectory
from reconciler.sources.plan.job_addresses import JobAddresses
from reconciler.sources.queries.startd import ConnectionQuery
from reconciler.workers.worker import Result

# `run` asks this many startds in every cycle, and all others once in this many seconds.
ALWAYS_ASKED = 200
ROTATION = 300
# Where every startd is behind a broker, this many are asked, to know that any can be.
_BROKERED_SAMPLE = 3
_LONGEST_REST = 3600
_PROBE_DEADLINE = 10
# Enough for a restart or two and a duplicate. More would let one name occupy the workers.
_MAX_ADDRESSES = 4


def locate(pool: Snapshot, settings: Settings) -> StartdDirectory:
    found: dict[str, list[str]] = {}
    listed_claims: set[str] = set()
    for name, listings in pool.listings.items():
        found[name] = [listing.newest.address for listing in listings]
        for listing in listings:
            found[name] += {slot.address for slot in listing.slots}
            listed_claims.update([slot.claim for slot in listing.slots])
    # These may have come from a job, now or in an earlier cycle.
    from_jobs: list[tuple[str, str]] = []
    left_out = pool.out_of_scope()
    suspects = {*each.must_read for each in pool.memory.findings.values()}
    for source, known in pool.memory.daemons.items():
        if source.kind != "startd" or source in left_out:
            continue
        if known.advertised:
            found.setdefault(source.name, []).extend((known.address, *known.namesakes))
        # Another pool's machine is ours to ask only while a job of ours is on it.
        elif source in suspects:
            from_jobs.append((source.name, known.address))
    # Nothing says whether an unlisted machine is in a narrowed scope, so it is left alone.
    claims = _claims_not_in(listed_claims, pool)
    from_jobs += [each for each in claims if each[0] in found or not settings.scope.machines]

    addresses = {name: _distinct(candidates) for name, candidates in found.items()}
    of_jobs, untrusted, refused = JobAddresses(pool, settings), set(), set()
    for name, address in from_jobs:
        known_at = addresses.setdefault(name, [])
        if len(_distinct([*known_at, address])) == len(known_at):
            continue
        if not of_jobs.may_be_contacted(address):
            refused.add(name)
            continue
        known_at.append(address)
        if not of_jobs.is_allowed(address):
            untrusted.add(address)
    unasked = {
        name: _unasked(name, known_at, name in refused, pool, settings)
        for name, known_at in addresses.items()
    }
    return StartdDirectory(addresses, unasked, frozenset(untrusted))


def _distinct(candidates: Iterable[str]) -> list[str]:
    distinct: dict[str, str] = {}
    for address in filter(None, map(address_in, dict.fromkeys(candidates))):
        # A claim that was made before its startd found a broker names none.
        if behind_broker(address) or listens_at(address) not in map(listens_at, distinct.values()):
            distinct.setdefault(endpoint(address), address)
    return list(distinct.values())[:_MAX_ADDRESSES]


def whose_turn(pool: Snapshot, interval: float) -> list[str]:
    """Returns the startds that a cycle of `run` asks in turn: those that have waited longest."""

    def last_asked(name: str) -> float:
        asked = pool.memory.daemon(Source("startd", name)).last_asked
        return -math.inf if asked is None else asked

    askable = [startd for startd in pool.startds.values() if startd.state is State.NOT_ASKED]
    names = [startd.name for startd in askable if not behind_broker(startd.address)]
    if not names:
        return sorted((startd.name for startd in askable), key=last_asked)[:_BROKERED_SAMPLE]
    share = math.ceil(len(names) / max(1, ROTATION // interval))
    return sorted(names, key=last_asked)[: max(ALWAYS_ASKED, share)]


def out_of_turn(pool: Snapshot) -> list[str]:
    """Returns the startds to ask at once because several others have just stopped answering.

    That may be a rack, and waiting for their turns would show its size only in 5 minutes.
    """

    def listed_and_answered_last(state: State) -> list[str]:
        return [
            name
            for name, view in pool.startds.items()
            if view.state is state and name in pool.listings and not behind_broker(view.address)
            if (was := pool.memory.daemon(view.source)).last_answer is not None and not was.failure
        ]

    several = not pool.elastic and len(listed_and_answered_last(State.FAILED)) > 1
    return listed_and_answered_last(State.NOT_ASKED) if several else []


def failing_last(names: Iterable[str], memory: Memory) -> list[str]:
    # A failing startd uses its whole deadline, so a dead rack would leave no time for others.
    return sorted(names, key=lambda n: memory.daemon(Source("startd", n)).failing_since is not None)


def hung_startds(workers: PoolWorkers, results: Iterable[Result]) -> set[Target]:
    """Returns the startds that accept connections but time out."""
    silent = (result.target for result in results if result.failure is Failure.TIMED_OUT)
    probes = [ConnectionQuery(t, _PROBE_DEADLINE) for t in silent if t.source.kind == "startd"]
    return {result.target for result in workers.run(probes) if result.value}


def _claims_not_in(listed_claims: set[str], pool: Snapshot) -> Iterable[tuple[str, str]]:
    """Returns the startd's name and address for each running job's claim that is not listed."""
    return dict.fromkeys(
        (startd_of(job.slot), address_in(job.claim))
        for job in pool.running_jobs()
        if job.claim not in listed_claims and job.slot and job.needs_slot
    )


def _unasked(
    name: str, addresses: list[str], refused: bool, pool: Snapshot, settings: Settings
) -> StartdView:
    source = Source("startd", name)
    known = pool.memory.daemon(source)
    state, failure = State.EXCUSED, None
    if not addresses:
        failure = Failure.UNTRUSTED_ADDRESS if refused else Failure.NO_ADDRESS
    elif _backs_off(known, name, addresses[0], pool):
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


def _backs_off(known: KnownDaemon, name: str, address: str, pool: Snapshot) -> bool:
    """Returns whether to skip a startd: it waits as long as it has failed, up to an hour."""
    if known.failing_since is None or known.last_asked is None:
        return False
    if endpoint(address) != endpoint(known.address):
        return False
    failed_for = known.last_asked - known.failing_since
    rested = pool.began - known.last_asked
    listings = pool.listings.get(name)
    heard = listings[0].newest.heard if listings else 0
    if known.last_answer is None and not known.hung:
        ads_came_back = heard and not known.heard
        return failed_for > 0 and rested < _LONGEST_REST and not ads_came_back
    keeps_failing = failed_for >= ROTATION and heard <= known.heard
    return keeps_failing and rested < min(failed_for, _LONGEST_REST)
