"""The schedd has a job on a slot, and that slot's startd has no such run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from reconciler.checks import evidence, lost_runs, remedies, runs
from reconciler.checks.check import Check
from reconciler.checks.lost_runs import CONFIRMING, DEFAULT_LEASE, Sign, lease_left
from reconciler.checks.shadows import Shadow, Shadows
from reconciler.model import signals
from reconciler.model.ads import Job
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import address_in, host_of, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure
from reconciler.model.text import comment, counted, duration
from reconciler.model.views import ScheddView, StartdView

NAME = "phantom_job"
_HUNG = "The schedd kills a hung shadow after NOT_RESPONDING_TIMEOUT, an hour by default"
# With no shadow, nothing but the job's own ad ties it to the machine.
_NO_SHADOW = (Shadow.NONE, Shadow.AWAITED)


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    shadows_of = cache(lambda name: Shadows(pool, pool.schedds[name]))
    for schedd, job in pool.unpaired.jobs:
        # A job that has ended needs its slot no more. If it stays, that is `stuck_job`.
        if not (job.running and job.slot and job.needs_slot) or job.termination_pending:
            continue
        if (startd := pool.startd_of(job.slot)) and (
            sign := lost_runs.sign_of(pool, schedd, job, startd, grace)
        ):
            shadow = shadows_of(schedd.name).of(job, _concluded_earlier(pool, schedd, job))
            yield _Phantom(pool, schedd, job, startd, sign, shadow).suspicion()


def _concluded_earlier(pool: Snapshot, schedd: ScheddView, job: Job) -> Shadow:
    standing = pool.memory.findings.get((NAME, job.id))
    if standing is None or standing.listing != pool.listing(schedd.source, job.id):
        return Shadow.UNKNOWN
    if standing.finding.severity == "critical":
        return Shadow.RUNS
    earlier = standing.finding.evidence.get("shadow")
    return Shadow(earlier) if earlier in (Shadow.RUNS, Shadow.NONE) else Shadow.UNKNOWN


@dataclass(slots=True)
class _Phantom:
    pool: Snapshot
    schedd: ScheddView
    job: Job
    startd: StartdView
    sign: Sign
    shadow: Shadow

    def suspicion(self) -> Suspicion:
        pool, job, startd, confirmed = self.pool, self.job, self.startd, self.sign in CONFIRMING
        needs = {self.schedd.source, startd.source}
        if job.parallel:
            needs.update(node.source for node in lost_runs.nodes(pool, job) if node)
        elif not confirmed and self.sign != "startd replaced":
            # The sign is a collector's, so it must not resolve while that collector is down.
            witnesses = [listing.collector for listing in pool.listings.get(startd.name, ())]
            witnesses += [each for each in pool.collectors.values() if each.ok]
            needs.update(each.source for each in witnesses[:1])
        may_page = confirmed and not (job.disconnected and lease_left(self.schedd, job) > 0)
        critical = may_page and self.shadow is Shadow.RUNS and self._shadow_is_stuck()
        named_elsewhere = job.id in pool.slot_of_job
        return Suspicion(
            subject=job.id,
            same=job.run,
            identity=(job.shadow_starts, job.claim),
            listed_by=self.schedd.source,
            needs=frozenset(needs),
            blame=(self.schedd if self.shadow in _NO_SHADOW else startd).source,
            severity="critical" if critical and not named_elsewhere else "warning",
            lasted=self._lost_for() if critical else 0,
            confidence="confirmed" if confirmed else "probable",
            jobs=(job.id,),
            slots=(job.slot,),
            copies=self._copies_to_read() if confirmed else None,
            startd_in_detail=named_elsewhere,
            count_shadows=may_page,
            explain=self._explain,
        )

    def _shadow_is_stuck(self) -> bool:
        """Returns whether a working shadow would have marked the job or given it up by now."""
        if self.job.disconnected or signals.marks_disconnects(self.pool.version_of(self.schedd)):
            return True
        # A startd that lives on tells a shadow at once that the run is gone.
        lease = self.job.lease or DEFAULT_LEASE
        return self._startd_lives_on() or self._lost_for() > lease

    def _startd_lives_on(self) -> bool:
        return lost_runs.startd_lives_on(self.pool, self.job, self.startd)

    def _copies_to_read(self) -> tuple[str, ...]:
        """Where the startd has spoken, a copy only tells when it restarted, and any slot's will."""
        if self._startd_lives_on():
            return ()
        return (self.startd.slots[0].name if self.startd.slots else self.job.slot,)

    def _restarted_ago(self) -> int | None:
        """Returns how long ago its startd restarted, if that was during this run."""
        telling = self._copies_to_read()
        uptime = evidence.startd_uptime(self.pool, telling[0]) if telling else None
        lasted = self.schedd.age(self.job.started or self.job.shadow_started)
        return uptime if uptime is not None and uptime <= lasted else None

    def _lost_for(self) -> int:
        """Returns the least time for which the run has been gone under its present shadow."""
        pool, job, startd = self.pool, self.job, self.startd
        slot = lost_runs.claim_holder(pool, job, startd) or pool.named(startd.slots, job.slot)
        without_it = startd.age(slot.entered_activity) if slot and not job.parallel else 0
        signs = without_it, self._restarted_ago() or 0, self.schedd.age(job.disconnected_since)
        return min(max(signs), self.schedd.age(job.shadow_started))

    def _explain(self) -> Explanation:
        schedd, job, machine = self.schedd, self.job, host_of(self.job.slot)
        facts = evidence.views(self.pool, job.slot, job.id)
        facts |= {"running_seconds": schedd.age(job.shadow_started), "shadow": self.shadow.value}
        if self.sign in CONFIRMING and job.disconnected and (left := lease_left(schedd, job)) > 0:
            facts["lease_seconds_left"] = left
        outlook = f"; {self._outlook()}" if self.sign in CONFIRMING else ""
        address = self.startd.address if self.startd.trusted else ""
        return Explanation(
            summary=f"Job {number_of(job.id)} is {job.status_name} on {job.slot}, says "
            f"{schedd.name}, but {self._cause()}{outlook}.",
            remedy=self._remedy(),
            verify=self._ask_old_startd()
            or remedies.ask_startd(machine, address, "Do not kill it on this evidence."),
            evidence=facts,
            machine=None if self.shadow in _NO_SHADOW else machine,
            schedd=schedd.name,
            cores=0 if self.shadow is Shadow.NONE else job.cpus or 1,
        )

    def _cause(self) -> str:
        match self.sign:
            case "claim idle":
                return "the startd holds its claim with no such job on it"
            case "startd replaced":
                return (
                    "its startd has gone silent, and another of that name has no such run; "
                    "it may still be running"
                )
            case "lost contact":
                silence = duration(self.schedd.age(self.job.disconnected_since))
                return f"not heard of for {silence}: lost contact; may still be running"
            case "claim gone" if (uptime := self._restarted_ago()) is not None:
                return f"{host_of(self.job.slot)}'s startd restarted {duration(uptime)} ago"
            case "claim gone":
                return "the startd has no such run"
        return "an ad that the slot sent since then does not show it"

    def _outlook(self) -> str:
        if self.shadow is Shadow.AWAITED:
            return "the schedd has restarted, and will find that out when it starts its shadow"
        if self.shadow is Shadow.NONE:
            return "the schedd runs no shadow for it, so its owner probably set that status"
        if self.job.disconnected and (left := lease_left(self.schedd, self.job)) > 0:
            return f"its lease will clear it within {duration(left)}"
        if self.job.disconnected:
            return f"it has outlived its lease. {_HUNG}"
        if self._shadow_is_stuck():
            return f"its shadow has not noticed. {_HUNG}"
        return "this schedd may not mark a disconnect for long, but the job's lease will clear it"

    def _remedy(self) -> str:
        if self.shadow is Shadow.AWAITED:
            return comment("Wait. JOB_START_DELAY and JOB_START_COUNT set how fast shadows start.")
        if self.shadow is Shadow.NONE:
            return remedies.lines(
                comment("On the submit host, as root, hold the job, and ask its owner about it."),
                remedies.on_job("condor_hold", self.schedd, self.job.id),
            )
        destroys = "The run is already dead; the job goes back to Idle and starts anew."
        return remedies.kill_shadow(self.schedd, self.job.id, destroys)

    def _ask_old_startd(self) -> str:
        if self.sign != "startd replaced":
            return ""
        why = "Do not kill it before you know that the silent startd and its jobs are dead."
        return remedies.ask_startd(host_of(self.job.slot), address_in(self.job.claim), why)


def _unjudged(pool: Snapshot) -> Iterator[str]:
    yield from runs.ads_without_jobs(pool)
    if unasked := sum(each.failure is Failure.UNTRUSTED_ADDRESS for each in pool.startds.values()):
        startds = counted(unasked, "startd")
        yield f"only jobs give the address of {startds}, outside of scope.networks"
    old = [
        schedd.name
        for schedd in pool.schedds.values()
        if (version := pool.version_of(schedd)) and not signals.marks_disconnects(version)
    ]
    if old:
        yield (
            f"{counted(len(old), 'schedd')}, such as {min(old)}, may mark a disconnect late, "
            "so a hung shadow of a restarted machine pages only after the job's lease"
        )


CHECK = Check(
    name=NAME,
    title="The schedd calls dead jobs Running",
    suspect=suspect,
    reads=("schedd", "slot"),
    # With the default interval and settle time, a lost job pages within 5 minutes.
    grace=180,
    unusual_jobs="JobCurrentReconnectAttempt > 0 && ShadowBday > 0",
    unjudged=_unjudged,
)
