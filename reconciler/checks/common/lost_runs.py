"""Finds the signs that a run, which the schedd has on a slot, is not there."""

from dataclasses import dataclass
from typing import Literal

from reconciler.checks.common import evidence
from reconciler.checks.common.collector_ads import ORDERING_MARGIN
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
_LAST_TRY = 30
_NO_SIGN_OF_LIFE = (Failure.TIMED_OUT, Failure.NO_ROUTE)


@dataclass(slots=True)
class Run:
    pool: Snapshot
    schedd: ScheddView
    job: Job
    startd: StartdView

    def sign_of_loss(self, grace: int, was_suspect: bool) -> Sign | None:
        pool, schedd, job, startd = self.pool, self.schedd, self.job, self.startd
        if job.parallel:
            return self._sign_of_parallel_job()
        if startd.ok:
            if self._is_on_its_startd():
                return None
            if holder := self.claim_holder():
                waited = min(schedd.age(job.shadow_started), startd.age(holder.entered_activity))
                return "claim idle" if waited >= grace else None
            if pool.speaks_for(startd, address_in(job.claim)) or self._startd_is_successor():
                return None if self._is_last_try() else "claim gone"
            if self._own_startd_is_silent(was_suspect):
                return "startd replaced"
        copy = pool.copy_of(job.slot)
        if not (startd.ok or startd.cannot_be_asked):
            # Where every claimed slot's ad is cut down, the startds are left to their turns.
            cut_down = copy and copy[1].hides_its_job
            return None if cut_down and not job.disconnected else "ask the startd"
        if not job.shadow_started or schedd.age(job.shadow_started) < grace:
            return None
        # If a namesake answered from elsewhere, its ads say nothing of this job's startd.
        if copy and not startd.ok and self._ad_lacks_it(*copy, grace):
            return "ad lacks it"
        return "lost contact" if self._lost_contact(copy, grace) else None

    def claim_holder(self) -> Slot | None:
        if self.job.claim:
            return self.pool.claims_of(self.startd).get(self.job.claim)
        slot = self.pool.own_ad(self.job.slot)
        return slot if slot and slot.state == "Claimed" and not slot.job else None

    def startd_lives_on(self) -> bool:
        held = next(iter(self.pool.claims_of(self.startd)), "")
        return bool(held) and issuer_of(held) == issuer_of(self.job.claim)

    def nodes(self) -> list[StartdView | None]:
        return [*map(self.pool.startd_of, (self.job.parallel_slots or self.job.slot).split(","))]

    def lease_left(self) -> int:
        """Returns the most that is left of a disconnected job's lease, or 0 for any other job."""
        # The lease runs from the last contact, which was some time before the disconnect.
        left = (self.job.lease or DEFAULT_LEASE) - self.schedd.age(self.job.disconnected_since)
        return max(0, left) if self.job.disconnected else 0

    def _is_on_its_startd(self) -> bool:
        job, startd, one = self.job, self.startd, self.pool.slot_of_job.get(self.job.id)
        # Another slot that names the job may be a data slot. Only a detailed read always tells.
        return any(
            startd.detailed or slot.name.lower() == job.slot.lower() or slot.claim == job.claim
            for slot in self.pool.jobs_on_several_slots.get(job.id, [one] if one else [])
            if startd_of(slot.name) == startd.name
        )

    def _startd_is_successor(self) -> bool:
        """Returns whether the job is disconnected, and this startd is no older than its run."""
        job, uptime = self.job, evidence.startd_uptime(self.pool, self.job.slot)
        was_up = uptime is not None and job.started and uptime > self.schedd.age(job.started) + 1
        return job.disconnected and not was_up

    def _own_startd_is_silent(self, was_suspect: bool) -> bool:
        address, known = address_in(self.job.claim), self.pool.memory.daemon(self.startd.source)
        if (place := endpoint(address)) in self.startd.hung:
            return True
        if behind_broker(address) or self.startd.tried.get(place) not in _NO_SIGN_OF_LIFE:
            return False
        return was_suspect or (known.last_answer is not None and endpoint(known.address) == place)

    def _is_last_try(self) -> bool:
        """Returns whether a working shadow is about to give this run up, as after a drain.

        A new shadow tries a claim that is gone for 10 s. A shadow whose starter has just exited
        tries to reconnect after 8 s and after 24 s, and a startd that lives on then refuses it.
        """
        job, age = self.job, self.schedd.age
        if job.started and not job.executing and age(job.shadow_started) < _LAST_TRY:
            return True
        return (
            job.disconnected and age(job.disconnected_since) < _LAST_TRY and self.startd_lives_on()
        )

    def _ad_lacks_it(self, collector: CollectorView, ad: Slot, grace: int) -> bool:
        job = self.job
        if not ad.heard or ad.job == job.id or (ad.claim and ad.claim == job.claim):
            return False
        # An ad that names no claim may be of the job's own, whose run is just starting or ending.
        may_be_its_own = ad.hides_its_job or (ad.state == "Claimed" and not ad.job)
        if may_be_its_own and not (ad.claim and job.claim):
            return False
        began, sent = self.schedd.moment(job.shadow_started), collector.moment(ad.heard)
        # A startd at another address that was already up when the run began is a namesake.
        elsewhere = job.claim and endpoint(ad.address) != endpoint(job.claim)
        up_since = sent - (ad.dispatched - ad.startd_started)
        if elsewhere and ad.startd_started and up_since < began - 1 and not job.disconnected:
            return False
        return sent > began + min(grace, ORDERING_MARGIN)

    def _lost_contact(self, copy: tuple[CollectorView, Slot] | None, grace: int) -> bool:
        since = self.job.disconnected_since
        if not since or self.schedd.age(since) < grace:
            return False
        # In an elastic pool, machines vanish under their jobs all day, and the lease clears up.
        if self.pool.elastic and self.lease_left():
            return False
        if copy is None:
            return not self.job.remote_pool and bool(self.pool.complete_collectors())
        collector, ad = copy
        return collector.moment(ad.heard) <= self.schedd.moment(since) + ORDERING_MARGIN

    def _sign_of_parallel_job(self) -> Sign | None:
        # Nodes may finish one by one, and all are named after the cluster's first job.
        claims = set((self.job.parallel_claims or self.job.claim).split(","))
        held = (*self.pool.claims_of(startd) for startd in self.nodes() if startd)
        if self.job.id in self.pool.slot_of_job or not claims.isdisjoint(held):
            return None
        states = {startd.state if startd else State.FAILED for startd in self.nodes()}
        if states == {State.OK}:
            # A namesake's answer says nothing of this run.
            speaks = self.pool.speaks_for(self.startd, address_in(self.job.claim))
            return "claim gone" if speaks or self._startd_is_successor() else None
        return "ask the startd" if states <= {State.OK, State.NOT_ASKED} else None
