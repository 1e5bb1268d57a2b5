"""The signs that a run which the schedd has on a slot is not there. `phantom_job` reads them."""

from typing import Literal

from reconciler.checks import evidence
from reconciler.checks.copies import ORDERING_MARGIN
from reconciler.model.ads import Job, Slot
from reconciler.model.names import address_in, behind_broker, endpoint, issuer_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, State
from reconciler.model.views import CollectorView, ScheddView, StartdView

Sign = Literal[
    "claim gone", "claim idle", "startd replaced", "ad lacks it", "lost contact", "ask the startd"
]
CONFIRMING: tuple[Sign, ...] = ("claim gone", "claim idle")
DEFAULT_LEASE = 2400
LAST_TRY = 30
_NO_SIGN_OF_LIFE = (Failure.TIMED_OUT, Failure.NO_ROUTE)


def sign_of(
    pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView, grace: int
) -> Sign | None:
    if job.parallel:
        return _sign_of_parallel_job(pool, job)
    if startd.ok:
        if any(_is_its_run(job, slot, startd) for slot in pool.slots_running(job.id)):
            return None
        if holder := claim_holder(pool, job, startd):
            waited = min(schedd.age(job.shadow_started), startd.age(holder.entered_activity))
            return "claim idle" if waited >= grace else None
        if pool.speaks_for(startd, address_in(job.claim)) or _is_successor(pool, schedd, job):
            return None if _is_last_try(pool, schedd, job, startd) else "claim gone"
        if _has_gone_dark(pool, job, startd):
            return "startd replaced"
    copy = pool.copy_of(job.slot)
    if not (startd.ok or startd.cannot_be_asked):
        # Where every claimed slot's ad is cut down, the startds are left to their turns.
        return None if copy and copy[1].hides_its_job and not job.disconnected else "ask the startd"
    if not job.shadow_started or schedd.age(job.shadow_started) < grace:
        return None
    # If a startd of this name answered from elsewhere, its ads say nothing of this job's startd.
    if copy and not startd.ok and _ad_lacks_it(schedd, job, *copy, grace):
        return "ad lacks it"
    return "lost contact" if _lost_contact(pool, schedd, job, copy, grace) else None


def claim_holder(pool: Snapshot, job: Job, startd: StartdView) -> Slot | None:
    if job.claim:
        return pool.claims_of(startd).get(job.claim)
    slot = pool.named(startd.slots, job.slot)
    return slot if slot and slot.state == "Claimed" and not slot.job else None


def startd_lives_on(pool: Snapshot, job: Job, startd: StartdView) -> bool:
    """Returns whether its other claims show it to be the process that issued the job's claim."""
    held = next(iter(pool.claims_of(startd)), "")
    return bool(held) and issuer_of(held) == issuer_of(job.claim)


def nodes(pool: Snapshot, job: Job) -> list[StartdView | None]:
    return [pool.startd_of(slot) for slot in (job.parallel_slots or job.slot).split(",")]


def lease_left(schedd: ScheddView, job: Job) -> int:
    """At most this long. The lease runs from the last contact, some time before the disconnect."""
    return (job.lease or DEFAULT_LEASE) - schedd.age(job.disconnected_since)


def _is_its_run(job: Job, slot: Slot, startd: StartdView) -> bool:
    """Another slot of its startd may be a data slot, which only a detailed read always shows."""
    its_own = slot.name.lower() == job.slot.lower() or slot.claim == job.claim
    return startd_of(slot.name) == startd.name and (its_own or startd.detailed)


def _is_successor(pool: Snapshot, schedd: ScheddView, job: Job) -> bool:
    """Returns whether the job is cut off, and the startd of its name is no clone that was up."""
    uptime = evidence.startd_uptime(pool, job.slot)
    was_up = uptime is not None and job.started and uptime > schedd.age(job.started) + 1
    return job.disconnected and not was_up


def _has_gone_dark(pool: Snapshot, job: Job, startd: StartdView) -> bool:
    """Returns whether the job's own startd hangs, or has stopped answering where it did."""
    address = address_in(job.claim)
    place = endpoint(address)
    if place in startd.hung:
        return True
    if behind_broker(address) or startd.tried.get(place) not in _NO_SIGN_OF_LIFE:
        return False
    known = pool.memory.daemons.get(startd.source)
    answered_there = known and known.last_answer is not None and endpoint(known.address) == place
    return bool(answered_there) or pool.memory.suspects("phantom_job", job.id)


def _is_last_try(pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView) -> bool:
    """Returns whether a working shadow is about to give this run up, as after a drain.

    A new one tries a claim that is gone for 10 s. One whose starter has just exited tries to
    reconnect after 8 s and after 24 s, and a startd that lives on then tells it so.
    """
    if job.started and not job.executing and schedd.age(job.shadow_started) < LAST_TRY:
        return True
    just_cut_off = job.disconnected and schedd.age(job.disconnected_since) < LAST_TRY
    return just_cut_off and startd_lives_on(pool, job, startd)


def _ad_lacks_it(
    schedd: ScheddView, job: Job, collector: CollectorView, ad: Slot, grace: int
) -> bool:
    if not ad.heard or ad.job == job.id or (ad.claim and ad.claim == job.claim):
        return False
    # An ad that names no claim may be of the job's own, whose run is just starting or ending.
    may_be_its_own = ad.hides_its_job or (ad.state == "Claimed" and not ad.job)
    if may_be_its_own and not (ad.claim and job.claim):
        return False
    began = schedd.moment(job.shadow_started)
    sent = collector.moment(ad.heard)
    # A startd at another address that was already up when the run began is a namesake.
    elsewhere = job.claim and endpoint(ad.address) != endpoint(job.claim)
    up_since = sent - (ad.dispatched - ad.startd_started)
    if elsewhere and ad.startd_started and up_since < began - 1 and not job.disconnected:
        return False
    return sent > began + min(grace, ORDERING_MARGIN)


def _lost_contact(
    pool: Snapshot,
    schedd: ScheddView,
    job: Job,
    copy: tuple[CollectorView, Slot] | None,
    grace: int,
) -> bool:
    if not job.disconnected_since or schedd.age(job.disconnected_since) < grace:
        return False
    # In an elastic pool, machines vanish under their jobs all day, and the lease clears up.
    if pool.elastic and lease_left(schedd, job) > 0:
        return False
    if copy is None:
        return not job.remote_pool and any(each.ok for each in pool.collectors.values())
    collector, ad = copy
    return collector.moment(ad.heard) <= schedd.moment(job.disconnected_since) + ORDERING_MARGIN


def _sign_of_parallel_job(pool: Snapshot, job: Job) -> Sign | None:
    """Nodes may finish one by one, and all are named after the cluster's first job."""
    claims = set((job.parallel_claims or job.claim).split(","))
    held = (pool.claims_of(startd).keys() for startd in nodes(pool, job) if startd)
    if job.id in pool.slot_of_job or any(not each.isdisjoint(claims) for each in held):
        return None
    states = {startd.state if startd else State.FAILED for startd in nodes(pool, job)}
    if states == {State.OK}:
        return "claim gone"
    return "ask the startd" if states <= {State.OK, State.NOT_ASKED} else None
