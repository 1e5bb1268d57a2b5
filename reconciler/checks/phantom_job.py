"""The schedd has a job on a slot, and that slot's startd has no such run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from reconciler.checks.common import evidence, job_constraints, runs, shadows
from reconciler.checks.common.check import Check
from reconciler.checks.common.lost_runs import CONFIRMING, DEFAULT_LEASE, Run, Sign
from reconciler.checks.common.shadows import RunsSeen, Shadow, Shadows
from reconciler.model import ages, signals
from reconciler.model.action import Advice, AnyAction, HoldJobs, Inspect
from reconciler.model.ads import Job
from reconciler.model.finding import Description, Loss, Suspicion, WastedSlot
from reconciler.model.names import address_in, host_of, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure
from reconciler.model.text import counted

NAME = "phantom_job"
_HUNG_SHADOW = "The schedd kills a hung shadow after NOT_RESPONDING_TIMEOUT, an hour by default"
# With no shadow, nothing but the job's own ad ties it to the machine.
_NO_SHADOW = (Shadow.NONE, Shadow.AWAITED)


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    runs_seen = pool.memory.state(NAME, RunsSeen)
    shadows_of = cache(lambda name: Shadows(pool, pool.schedds[name], runs_seen))
    for schedd, job in pool.unpaired.jobs:
        # A job that has ended needs its slot no more. If it stays, that is `stuck_job`.
        if not (job.running and job.slot and job.needs_slot) or job.termination_pending:
            continue
        startd, was_suspect = pool.startd_of(job.slot), pool.memory.suspects(NAME, job.id)
        if startd and (sign := Run(pool, schedd, job, startd).sign_of_loss(grace, was_suspect)):
            shadow = shadows_of(schedd.name).of(job, _concluded_earlier(pool, job))
            yield _Phantom(pool, schedd, job, startd, sign, shadow).suspicion()


def _concluded_earlier(pool: Snapshot, job: Job) -> Shadow:
    """Returns what this run's open finding says of its shadow, which holds across a restart."""
    standing = pool.memory.findings.get((NAME, job.id))
    if standing is None or runs.subject(job).replaces(standing.finding.subject):
        return Shadow.UNKNOWN
    if standing.finding.severity == "critical":
        return Shadow.RUNS
    earlier = standing.finding.evidence.get("shadow")
    return Shadow(earlier) if earlier in (Shadow.RUNS, Shadow.NONE) else Shadow.UNKNOWN


@dataclass(slots=True)
class _Phantom(Run):
    sign: Sign
    shadow: Shadow

    def suspicion(self) -> Suspicion:
        pool, job, startd, confirmed = self.pool, self.job, self.startd, self.sign in CONFIRMING
        must_read = {self.schedd.source, startd.source}
        if job.parallel:
            must_read.update(node.source for node in self.nodes() if node)
        elif not confirmed and self.sign != "startd replaced":
            # The sign is a collector's, so it must not resolve while that collector is down.
            listers = [listing.collector.source for listing in pool.listings.get(startd.name, ())]
            must_read.update((listers or pool.complete_collectors())[:1])
        may_page = confirmed and not self.lease_left()
        critical = may_page and self.shadow is Shadow.RUNS and self._shadow_is_stuck()
        named_elsewhere = job.id in pool.slot_of_job
        return Suspicion(
            subject=runs.subject(job),
            fingerprint=job.run,
            listed_by=self.schedd.source,
            must_read=frozenset(must_read),
            blame=(self.schedd if self.shadow in _NO_SHADOW else startd).source,
            severity="critical" if critical and not named_elsewhere else "warning",
            lasted=self._lost_for() if critical else 0,
            confidence="confirmed" if confirmed else "probable",
            collector_ads=self._copies_to_read() if confirmed else None,
            startd_in_detail=named_elsewhere,
            queries=shadows.QUERIES if may_page else (),
            describe=self._describe,
        )

    def _shadow_is_stuck(self) -> bool:
        """Returns whether a working shadow would have marked the job or given it up by now."""
        if self.job.disconnected or signals.marks_disconnects(self.pool.version_of(self.schedd)):
            return True
        # A startd that lives on tells a shadow at once that the run is gone.
        return self.startd_lives_on() or self._lost_for() > (self.job.lease or DEFAULT_LEASE)

    def _copies_to_read(self) -> tuple[str, ...]:
        """Returns a slot whose copy tells when the startd restarted, if it did. Any will do."""
        if self.startd_lives_on():
            return ()
        return (self.startd.slots[0].name if self.startd.slots else self.job.slot,)

    def _restarted_ago(self) -> int | None:
        """Returns how long ago its startd restarted during this run."""
        copies = self._copies_to_read()
        uptime = evidence.startd_uptime(self.pool, copies[0]) if copies else None
        lasted = self.schedd.age(self.job.started or self.job.shadow_started)
        return uptime if uptime is not None and uptime <= lasted else None

    def _lost_for(self) -> int:
        """Returns the least time for which the run has been gone under its present shadow."""
        pool, job, startd = self.pool, self.job, self.startd
        slot = self.claim_holder() or pool.own_ad(job.slot)
        without_it = startd.age(slot.entered_activity) if slot and not job.parallel else 0
        signs = without_it, self._restarted_ago() or 0, self.schedd.age(job.disconnected_since)
        return min(max(signs), self.schedd.age(job.shadow_started))

    def _describe(self) -> Description:
        schedd, job, machine = self.schedd, self.job, host_of(self.job.slot)
        facts = evidence.views(self.pool, job.slot, job.id)
        facts |= {"running_seconds": schedd.age(job.shadow_started), "shadow": self.shadow.value}
        if self.sign in CONFIRMING and (left := self.lease_left()):
            facts["lease_seconds_left"] = left
        outlook = f"; {self._outlook()}" if self.sign in CONFIRMING else ""
        wasted = [] if self.shadow is Shadow.NONE else [WastedSlot(job.slot, job.id, job.cpus or 1)]
        return Description(
            summary=f"Job {number_of(job.id)} is {job.status_name} on {job.slot}, says "
            f"{schedd.name}, but {self._cause()}{outlook}.",
            actions=[self._action()],
            verify=[self._verify()],
            evidence=facts,
            machine=None if self.shadow in _NO_SHADOW else machine,
            schedd=schedd.name,
            # Until its shadow is known to run, the owner may have written the slot and its cores.
            loss=Loss(wasted, jobs=1, may_be_meant=self.shadow is not Shadow.RUNS),
            age=self._lost_for(),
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
                silence = ages.growing(self.schedd.age(self.job.disconnected_since))
                return f"not heard of for {silence}: lost contact; may still be running"
            case "claim gone" if (uptime := self._restarted_ago()) is not None:
                return f"{host_of(self.job.slot)}'s startd restarted {ages.growing(uptime)} ago"
            case "claim gone":
                return "the startd has no such run"
        return "an ad that the slot sent since then does not show it"

    def _outlook(self) -> str:
        if self.shadow is Shadow.AWAITED:
            return "the schedd has restarted, and will find that out when it starts its shadow"
        if self.shadow is Shadow.NONE:
            return "the schedd runs no shadow for it, so its owner probably set that status"
        if left := self.lease_left():
            return f"its lease will clear it within {ages.shrinking(left)}"
        if self.job.disconnected:
            return f"it has outlived its lease. {_HUNG_SHADOW}"
        if self._shadow_is_stuck():
            return f"its shadow has not noticed. {_HUNG_SHADOW}"
        return "this schedd may not mark a disconnect for long, but the job's lease will clear it"

    def _action(self) -> AnyAction:
        if self.shadow is Shadow.AWAITED:
            return Advice("Wait. JOB_START_DELAY and JOB_START_COUNT set how fast shadows start.")
        if self.shadow is Shadow.NONE:
            purpose = "Nothing runs, so hold the job and ask its owner about it:"
            return HoldJobs(purpose, self.schedd.name, job_constraints.of_job(self.job.id))
        destroys = "lets the job of a dead run start anew"
        return runs.kill_shadow(self.schedd, self.job, destroys)

    def _verify(self) -> Inspect:
        address = self.startd.address if self.startd.trusted else ""
        why = "Do not kill it on this evidence."
        if self.sign == "startd replaced":
            address = address_in(self.job.claim)
            why = "Do not kill it before you know that the silent startd and its jobs are dead."
        return runs.ask_startd(host_of(self.job.slot), address, why)


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    yield from runs.unjudged(pool, grace)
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
    repaired="by default",
    reads=("schedd", "slot"),
    # With the default interval and settle time, a lost job pages within 5 minutes.
    grace=180,
    unusual_jobs="JobCurrentReconnectAttempt > 0 && ShadowBday > 0",
    unjudged=_unjudged,
    remember=lambda pool: pool.memory.state(NAME, RunsSeen).after(pool),
)
