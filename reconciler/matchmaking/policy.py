"""What a job's own attributes, and its schedd's, say about when it may start."""

from typing import Any

from classad2 import ClassAd

from reconciler.matchmaking.certainty import TIME, inputs
from reconciler.matchmaking.kinds import whole_number
from reconciler.matchmaking.trial import is_true
from reconciler.model.ads import PARALLEL_UNIVERSE
from reconciler.model.idle import Deferral, JobKind
from reconciler.model.text import classad_string

_CRON = ("CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")
JOB_ATTRIBUTES = (
    *("JobUniverse", "FlockTo", "ConcurrencyLimits", "ConcurrencyLimitsExpr", "AccountingGroup"),
    *("JobCoolDownExpiration", "CurrentHosts", "IsNoopJob", "WantParallelScheduling", *_CRON),
    *("DeferralTime", "DeferralWindow", "DeferralPrepTime", "ScheddInterval"),
)
# The expression by which a schedd admits the jobs that it runs itself, by their universe.
STARTED_BY_SCHEDD = {7: "StartSchedulerUniverse", 12: "StartLocalUniverse"}
SCHEDD_ATTRIBUTES = (
    *("Name", "MaxJobsRunning", "TotalRunningJobs", "TotalFlockedJobs", "CurbMatchmaking"),
    *("StartVanillaUniverse", *STARTED_BY_SCHEDD.values()),
)
NO_MATCH = "no match found"


def value(ad: ClassAd, attribute: str) -> Any:
    return ad.eval(attribute) if attribute in ad else None


def number(ad: ClassAd, attribute: str) -> int:
    return whole_number(value(ad, attribute))


def is_parallel(job: ClassAd) -> bool:
    universe = number(job, "JobUniverse")
    wanted = universe not in STARTED_BY_SCHEDD and is_true(value(job, "WantParallelScheduling"))
    return wanted or universe == PARALLEL_UNIVERSE


def added_by_schedd(kind: JobKind, job: ClassAd) -> tuple[str, ...]:
    """Clauses that its schedd asks of a slot, and that its Requirements does not show."""
    name = classad_string(f"DedicatedScheduler@{kind.schedd}")
    return (f"TARGET.DedicatedScheduler == {name}",) if is_parallel(job) else ()


def is_deferral_clause(clause: str) -> bool:
    return inputs(clause) >= {"deferraltime", TIME}


def deferral(job: ClassAd, clauses: tuple[str, ...], now: int) -> Deferral | None:
    """The window that condor_submit wrote into its Requirements."""
    if not any(map(is_deferral_clause, clauses)) or not (due := number(job, "DeferralTime")):
        return None
    opens = due - number(job, "DeferralPrepTime") - number(job, "ScheddInterval")
    closes = due + number(job, "DeferralWindow")
    return Deferral(opens - now, closes - now, any(name in job for name in _CRON))


def holding_back(kind: JobKind, job: ClassAd, schedd: ClassAd, running: int) -> str:
    """A reason for which it may stay idle beside a free slot, or else ""."""
    limit = number(schedd, "MaxJobsRunning")
    running = max(running, number(schedd, "TotalRunningJobs"))
    refusal = kind.rejection.reason if kind.rejection else ""
    admits = schedd.lookup("StartVanillaUniverse") if "StartVanillaUniverse" in schedd else None
    reasons = {
        f"the negotiator last said: {refusal}": refusal and not refusal.startswith(NO_MATCH),
        "its schedd runs as many jobs as MAX_JOBS_RUNNING allows": "MaxJobsRunning" in schedd
        and running >= limit,
        "its schedd curbs matchmaking": is_true(value(schedd, "CurbMatchmaking")),
        "its schedd has a START_VANILLA_UNIVERSE": admits and repr(admits) != "true",
        "it has concurrency limits": "ConcurrencyLimits" in job or "ConcurrencyLimitsExpr" in job,
        "its accounting group may be at its quota": "AccountingGroup" in job,
        "it is cooling down": number(job, "JobCoolDownExpiration") >= kind.clock,
        "it needs several slots at once": is_parallel(job),
        "it already has a match": number(job, "CurrentHosts") > 0,
        "it is a no-op job": is_true(value(job, "IsNoopJob")),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
