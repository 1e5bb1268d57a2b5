"""Sends the commands that change a pool, each right after its guard. This runs in a worker."""

import time
from collections.abc import Sequence
from typing import Literal

from classad2 import ClassAd
from msgspec import Struct
lazy import htcondor2

from reconciler.model import action as do
from reconciler.model.ads import Job, JobStatus
from reconciler.model.groups import gather
from reconciler.model.names import number_of
from reconciler.model.source import Target, Unreadable
from reconciler.repair import guards, shadows
from reconciler.sources.client import PoolClient
from reconciler.sources.live.client import is_allowed, location
from reconciler.sources.queries.projections import one_of
from reconciler.workers.worker import Query

_REASON = "htcondor-reconciler repair"
# A drain evicts jobs. One that has run longer than this may be healthy, and worth keeping.
_JUST_STARTED = 10
_ADS = {"collector": "slot", "schedd": "job", "startd": "slot"}
_JOB_NUMBER = 'strcat(ClusterId, ".", ProcId)'


class Attempt(Struct, frozen=True):
    outcome: Literal["sent", "skipped", "failed"]
    reason: str = ""
    # The seconds from asking after the subject to acting on it, in which it could have changed.
    window: float = 0
    # Whether the daemon's other cures would end the same way.
    hopeless: bool = False


_NOT_THE_SAME = Attempt("skipped", "it is no longer the run, claim or ad that was found")


class Look(Query, frozen=True):
    cures: Sequence[do.AnyCure]

    def run(self, client: PoolClient) -> list[guards.Sighting]:
        return guards.look(client, self.cures)


class Act(Query, frozen=True):
    """Carries out cures of one type on one daemon."""

    cures: Sequence[do.AnyCure]

    def run(self, client: PoolClient) -> list[Attempt]:
        try:
            kills = [cure for cure in self.cures if isinstance(cure, do.KillShadow)]
            return _kill_shadows(client, kills) if kills else self._send(client)
        except Unreadable as error:
            reason = f"it could not be verified, since a daemon went unread: {error.failure}"
            return [Attempt("skipped", reason, hopeless=True)] * len(self.cures)

    def _send(self, client: PoolClient) -> list[Attempt]:
        level = _permission(self.cures[0])
        # Most commands get no reply, so a refusal would go unseen. This also opens the security
        # session, which would otherwise be done between the guard and the command.
        allowed = is_allowed(self.target, level)
        began = time.monotonic()
        seen = guards.look(client, self.cures)
        same = [cure for cure, each in zip(self.cures, seen, strict=True) if each == "same"]
        if not allowed:
            # This raises Unreadable if the daemon is down, which a ping does not tell apart.
            client.ask(self.target, _ADS[self.target.source.kind], ["Name"], "false")
            reason = f"{self.target.source} denies this account {level}: see its ALLOW_{level}"
            done = Attempt("failed", reason, hopeless=True)
        elif same:
            done = self._attempt(client, same, began)
        return [done if each == "same" else _NOT_THE_SAME for each in seen]

    def _attempt(self, client: PoolClient, cures: list[do.AnyCure], began: float) -> Attempt:
        try:
            refusal = _command(client, self.target, cures)
        except (htcondor2.HTCondorException, OSError) as error:
            refusal = f"{self.target.source} did not take the command: {error}"
        return Attempt("failed" if refusal else "sent", refusal, time.monotonic() - began)


def _permission(cure: do.AnyCure) -> str:
    if isinstance(cure, do.InvalidateAd):
        return "ADVERTISE_STARTD"
    return "WRITE" if isinstance(cure, do.ForceRemoveJob) else "ADMINISTRATOR"


def _command(client: PoolClient, target: Target, cures: list[do.AnyCure]) -> str:
    """Returns why the daemon refused, if it says so."""
    match cure := cures[0]:
        case do.VacateSlot():
            # A graceful vacate of an orphan never ends.
            htcondor2.Startd(location(target)).vacateSlot(cure.slot, htcondor2.VacateType.Fast)
        case do.InvalidateAd():
            _invalidate(target, [each for each in cures if isinstance(each, do.InvalidateAd)])
        case do.SendAds():
            # No other command makes a daemon advertise. A schedd of HTCondor 25 ignores RESCHEDULE.
            _send_command(target, htcondor2.DaemonCommand.Reconfig)
        case do.DrainMachine():
            _drain(client, target)
        case do.ForceRemoveJob():
            return _force_remove(target, [c.job for c in cures if isinstance(c, do.ForceRemoveJob)])
    return ""


def _invalidate(collector: Target, ads: Sequence[do.InvalidateAd]) -> None:
    # With a Name the collector would drop whichever ad has it by now. This it tries on each ad.
    found = one_of('strcat(Name, " ", LastHeardFrom)', (f"{ad.ad} {ad.heard}" for ad in ads))
    query = ClassAd(f'[MyType = "Query"; TargetType = "Machine"; Requirements = {found}]')
    htcondor2.Collector(collector.address).advertise([query], "INVALIDATE_STARTD_ADS")


def _send_command(daemon: Target, command: int) -> None:
    # The library refuses a slot's ad here. With an address given, the type decides nothing.
    ad = location(daemon)
    ad["MyType"] = "DaemonMaster"
    htcondor2.send_command(ad, command)


def _drain(client: PoolClient, startd: Target) -> None:
    slots = guards.read(client, startd, "slot", guards.DrainingSlot)
    if any(slot.job and slot.sent - slot.job_started > _JUST_STARTED for slot in slots):
        _send_command(startd, htcondor2.DaemonCommand.OffPeaceful)
    else:
        htcondor2.Startd(location(startd)).drainJobs(reason=_REASON)


def _force_remove(schedd: Target, jobs: Sequence[str]) -> str:
    removed = f"JobStatus == {JobStatus.REMOVED} && ({one_of('GlobalJobId', jobs)})"
    result = htcondor2.Schedd(location(schedd)).act(htcondor2.JobAction.RemoveX, removed, _REASON)
    if result and result["TotalSuccess"]:
        return ""
    return f"{schedd.source} removed no job: is this account among its QUEUE_SUPER_USERS?"


def _kill_shadows(client: PoolClient, cures: Sequence[do.KillShadow]) -> list[Attempt]:
    schedd, numbers = cures[0].target, {number_of(cure.job) for cure in cures}
    logged = shadows.jobs_in_log(client.configuration(schedd, ["SHADOW_LOG"])["SHADOW_LOG"])
    near = [
        shadow
        for shadow in shadows.on_this_host()
        if shadow.schedd in shadows.spellings(schedd.address)
        and not numbers.isdisjoint((shadow.first_job, logged.get(shadow.pid)))
    ]
    began = time.monotonic()
    wanted = one_of(_JOB_NUMBER, numbers | {shadow.first_job for shadow in near})
    jobs = guards.read(client, schedd, "job", Job, wanted)
    birthdays = {f"{job.cluster}.{job.process}": job.shadow_started for job in jobs}
    candidates = gather(shadows.by_job(near, logged, birthdays))
    return [
        _kill(candidates.get(number_of(cure.job), []), began)
        if guards.of_job(cure, jobs) == "same"
        else _NOT_THE_SAME
        for cure in cures
    ]


def _kill(candidates: list[shadows.Shadow], began: float) -> Attempt:
    if len(candidates) != 1:
        return Attempt("skipped", "no one process is its shadow beyond doubt: see the ShadowLog")
    try:
        shadows.kill(candidates[0])
    except ProcessLookupError:
        return _NOT_THE_SAME
    except PermissionError:
        reason = "this account may not kill the shadow: run this as root, or with CAP_KILL"
        return Attempt("failed", reason, hopeless=True)
    except OSError as error:
        return Attempt("failed", f"the shadow could not be signalled: {error.strerror}")
    return Attempt("sent", window=time.monotonic() - began)
