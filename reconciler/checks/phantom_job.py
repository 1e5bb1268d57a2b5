"""The schedd has a job on a slot, and that slot's startd has no such run."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from reconciler.checks import evidence, remedies
from reconciler.checks.check import Check
from reconciler.checks.copies import ORDERING_MARGIN
from reconciler.model.ads import Job, Slot
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import address_in, endpoint, host_of, issuer_of, number_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import State
from reconciler.model.text import duration
from reconciler.model.views import CollectorView, ScheddView, StartdView

Sign = Literal["claim gone", "claim idle", "ad lacks it", "lost contact", "ask the startd"]
DEFAULT_LEASE = 2400
LAST_TRY = 30


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for schedd, job in pool.unpaired.jobs:
        if not (job.running and job.slot and job.needs_slot):
            continue
        if (startd := pool.startd_of(job.slot)) and (
            sign := _sign(pool, schedd, job, startd, grace)
        ):
            yield _suspicion(pool, schedd, job, startd, sign)


def _sign(
    pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView, grace: int
) -> Sign | None:
    if job.parallel:
        return _sign_of_parallel_job(pool, job)
    if startd.ok and (startd.speaks_for(address_in(job.claim)) or job.disconnected):
        if any(startd_of(slot.name) == startd.name for slot in pool.slots_running(job.id)):
            return None
        holder = _claim_holder(pool, job, startd)
        if holder is None:
            return None if _is_last_try(schedd, job) else "claim gone"
        waited = min(schedd.age(job.shadow_started), startd.age(holder.entered_activity))
        return "claim idle" if waited >= grace else None
    if not (startd.ok or startd.cannot_be_asked):
        return "ask the startd"
    if not job.shadow_started or schedd.age(job.shadow_started) < grace:
        return None
    copy = pool.copy_of(job.slot)
    # If a startd of this name answered from elsewhere, its ads say nothing of this job's startd.
    if copy and not startd.ok and _ad_lacks_it(schedd, job, *copy, grace):
        return "ad lacks it"
    return "lost contact" if _lost_contact(pool, schedd, job, copy, grace) else None


def _is_last_try(schedd: ScheddView, job: Job) -> bool:
    """A new shadow whose claim is gone, as after a drain, tries it for 10 s and gives up."""
    not_begun = bool(job.started) and not job.executing
    return not_begun and not job.disconnected and schedd.age(job.shadow_started) < LAST_TRY


def _claim_holder(pool: Snapshot, job: Job, startd: StartdView) -> Slot | None:
    if job.claim:
        return pool.claims_of(startd).get(job.claim)
    slot = pool.named(startd.slots, job.slot)
    return slot if slot and slot.state == "Claimed" and not slot.job else None


def _ad_lacks_it(
    schedd: ScheddView, job: Job, collector: CollectorView, ad: Slot, grace: int
) -> bool:
    if not ad.heard or ad.job == job.id or (ad.claim and ad.claim == job.claim):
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
    if pool.elastic and _lease_left(schedd, job) > 0:
        return False
    if copy is None:
        return not job.remote_pool and any(each.ok for each in pool.collectors.values())
    collector, ad = copy
    return collector.moment(ad.heard) <= schedd.moment(job.disconnected_since) + ORDERING_MARGIN


def _nodes(pool: Snapshot, job: Job) -> list[StartdView | None]:
    return [pool.startd_of(slot) for slot in (job.parallel_slots or job.slot).split(",")]


def _sign_of_parallel_job(pool: Snapshot, job: Job) -> Sign | None:
    """Nodes may finish one by one, and all are named after the cluster's first job."""
    claims = set((job.parallel_claims or job.claim).split(","))
    held = (pool.claims_of(startd).keys() for startd in _nodes(pool, job) if startd)
    if job.id in pool.slot_of_job or any(not each.isdisjoint(claims) for each in held):
        return None
    states = {startd.state if startd else State.FAILED for startd in _nodes(pool, job)}
    if states == {State.OK}:
        return "claim gone"
    return "ask the startd" if states <= {State.OK, State.NOT_ASKED} else None


def _suspicion(
    pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView, sign: Sign
) -> Suspicion:
    confirmed = sign in ("claim gone", "claim idle")
    needs = {schedd.source, startd.source}
    if job.parallel:
        needs.update(node.source for node in _nodes(pool, job) if node)
    elif not confirmed:
        # The sign is a collector's, so it must not resolve while that collector is down.
        witnesses = [listing.collector for listing in pool.listings.get(startd.name, ())]
        witnesses += [each for each in pool.collectors.values() if each.ok]
        needs.update(each.source for each in witnesses[:1])
    heals_itself = job.disconnected and _lease_left(schedd, job) > 0
    return Suspicion(
        subject=job.id,
        same=job.run,
        listed_by=schedd.source,
        needs=frozenset(needs),
        blame=startd.source,
        severity="warning" if heals_itself else "critical",
        confidence="confirmed" if confirmed else "probable",
        jobs=(job.id,),
        slots=(job.slot,),
        copies=_copies_to_read(pool, job, startd) if confirmed else None,
        startd_in_detail=False,
        explain=partial(_explain, pool, schedd, job, startd, sign),
    )


def _copies_to_read(pool: Snapshot, job: Job, startd: StartdView) -> tuple[str, ...]:
    """Where the startd has spoken, a copy only tells when it restarted, and any slot's will do."""
    held = next(iter(pool.claims_of(startd)), "")
    if held and issuer_of(held) == issuer_of(job.claim):
        return ()
    return (startd.slots[0].name if startd.slots else job.slot,)


def _lease_left(schedd: ScheddView, job: Job) -> int:
    """At most this long. The lease runs from the last contact, some time before the disconnect."""
    return (job.lease or DEFAULT_LEASE) - schedd.age(job.disconnected_since)


def _explain(
    pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView, sign: Sign
) -> Explanation:
    machine = host_of(job.slot)
    facts = evidence.views(pool, job.slot, job.id)
    facts["running_seconds"] = schedd.age(job.shadow_started)
    claim = f"Job {number_of(job.id)} is {job.status_name} on {job.slot}, says {schedd.name}, but"
    if sign in ("claim gone", "claim idle"):
        summary = f"{claim} {_cause(pool, schedd, job, startd, sign)}; "
        if not job.disconnected:
            summary += "its shadow has not noticed, so this will not clear by itself."
        elif (left := _lease_left(schedd, job)) > 0:
            summary += f"its lease will clear it within {duration(left)}."
            facts["lease_seconds_left"] = left
        else:
            summary += "it has outlived its lease, so this will not clear by itself."
        remedy = remedies.kill_shadow(
            schedd, job.id, "The run is already dead; the job goes back to Idle and starts anew."
        )
    else:
        if sign == "lost contact":
            silence = duration(schedd.age(job.disconnected_since))
            summary = f"{claim} not heard of for {silence}: lost contact; may still be running."
        else:
            summary = f"{claim} an ad that the slot sent since then does not show it."
        remedy = remedies.ask_startd(machine, startd.address, "Do not kill it on this evidence.")
    return Explanation(
        summary=summary,
        remedy=remedy,
        evidence=facts,
        machine=machine,
        schedd=schedd.name,
        cores=job.cpus or 1,
    )


def _cause(pool: Snapshot, schedd: ScheddView, job: Job, startd: StartdView, sign: Sign) -> str:
    if sign == "claim idle":
        return "the startd holds its claim with no such job on it"
    telling = _copies_to_read(pool, job, startd)
    uptime = evidence.startd_uptime(pool, telling[0]) if telling else None
    if uptime is not None and uptime <= schedd.age(job.shadow_started):
        return f"{host_of(job.slot)}'s startd restarted {duration(uptime)} ago"
    return "the startd has no such run"


CHECK = Check(
    name="phantom_job",
    title="The schedd calls dead jobs Running",
    suspect=suspect,
    reads=("schedd", "slot"),
    grace=300,
    unusual_jobs="JobCurrentReconnectAttempt > 0 && ShadowBday > 0",
)
