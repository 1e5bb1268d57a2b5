"""What a job's own attributes, and its schedd's, say about when it may start."""

from collections.abc import Mapping
from typing import Any

from classad2 import ClassAd

from reconciler.matchmaking.certainty import TIME, inputs
from reconciler.matchmaking.evaluation import is_true
from reconciler.matchmaking.expressions import brief
from reconciler.matchmaking.kinds import whole_number
from reconciler.matchmaking.schedds import START_VANILLA, ScheddPolicy
from reconciler.model import ads
from reconciler.model.idle import Deferral, Demand, JobKind, Limits
from reconciler.model.text import classad_string, counted, duration, shortened

_CRON = ("CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")
JOB_ATTRIBUTES = (
    *("JobUniverse", "FlockTo", "ConcurrencyLimits", "ConcurrencyLimitsExpr", "AccountingGroup"),
    *("JobCoolDownExpiration", "CurrentHosts", "IsNoopJob", "WantParallelScheduling", *_CRON),
    *("DeferralTime", "DeferralWindow", "DeferralPrepTime", "ScheddInterval", "ProjectName"),
)
# Fetched only for a job that is explained.
EXPLAINED_ATTRIBUTES = ("MinHosts", "MaxHosts")
_SCHEDULER_UNIVERSE = 7
# The expression by which a schedd admits the jobs that it runs itself, by their universe.
STARTED_BY_SCHEDD = {_SCHEDULER_UNIVERSE: "StartSchedulerUniverse", 12: "StartLocalUniverse"}
SCHEDD_ATTRIBUTES = (
    *("Name", "MaxJobsRunning", "TotalRunningJobs", "TotalFlockedJobs", "CurbMatchmaking"),
    *("CondorVersion", "ShadowsRunning", "ScheddSwapExhausted", "MaxRunningSchedulerJobsPerOwner"),
    *("TransferQueueNumUploading", "TransferQueueNumWaitingToUpload", *STARTED_BY_SCHEDD.values()),
)
NO_MATCH = "no match found"


def value(ad: ClassAd, attribute: str) -> Any:
    return ad.eval(attribute) if attribute in ad else None


def number(ad: ClassAd, attribute: str) -> int:
    return whole_number(value(ad, attribute))


def text(ad: ClassAd, attribute: str) -> str:
    found = value(ad, attribute)
    return shortened(found, 200) if isinstance(found, str) else ""


def runs_on_schedd(job: ClassAd) -> bool:
    return number(job, "JobUniverse") in STARTED_BY_SCHEDD


def in_scheduler_universe(job: ClassAd) -> bool:
    return number(job, "JobUniverse") == _SCHEDULER_UNIVERSE


def is_parallel(job: ClassAd) -> bool:
    wanted = is_true(value(job, "WantParallelScheduling"))
    return ads.is_parallel(number(job, "JobUniverse"), wanted)


def added_by_schedd(kind: JobKind, job: ClassAd, schedd: ScheddPolicy) -> dict[str, str]:
    """Returns the clauses that its schedd adds to its Requirements, each with its name."""
    if is_parallel(job):
        name = classad_string(f"DedicatedScheduler@{kind.schedd}")
        return {f"TARGET.DedicatedScheduler == {name}": "its need for a dedicated slot"}
    if runs_on_schedd(job) or not (setting := schedd.start_vanilla):
        return {}
    name = f"its schedd's `{START_VANILLA} = {brief(setting, 300)}`"
    return {schedd.start_vanilla_for(kind.owner): name}


def is_deferral_clause(clause: str) -> bool:
    return inputs(clause) >= {"deferraltime", TIME}


def deferral(job: ClassAd, clauses: tuple[str, ...], now: int) -> Deferral | None:
    """Returns the deferral window that condor_submit wrote into the job's Requirements."""
    if not any(map(is_deferral_clause, clauses)) or not (due := number(job, "DeferralTime")):
        return None
    opens = due - number(job, "DeferralPrepTime") - number(job, "ScheddInterval")
    closes = due + number(job, "DeferralWindow")
    return Deferral(opens - now, closes - now, any(name in job for name in _CRON))


def demand(job: ClassAd, schedd: ClassAd) -> Demand:
    per_owner = "MaxRunningSchedulerJobsPerOwner"
    transfers = ("TransferQueueNumUploading", "TransferQueueNumWaitingToUpload")
    is_limited = "ConcurrencyLimits" in job or "ConcurrencyLimitsExpr" in job
    return Demand(
        group=text(job, "AccountingGroup"),
        project=text(job, "ProjectName"),
        cpus=max(1, number(job, "RequestCpus")),
        concurrency_limits=text(job, "ConcurrencyLimits") if is_limited else None,
        scheduler_universe=in_scheduler_universe(job),
        scheduler_jobs_allowed=number(schedd, per_owner) if per_owner in schedd else None,
        uploads=0 if runs_on_schedd(job) else sum(number(schedd, name) for name in transfers),
    )


def limits(
    kind: JobKind, job: ClassAd, schedd: ClassAd, settings: Mapping[str, str], running: int
) -> Limits:
    cooling = number(job, "JobCoolDownExpiration") - kind.clock
    hosts = number(job, "MaxHosts") if "MaxHosts" in job else 1
    reached = {
        f"it is cooling down for another {duration(cooling)}": cooling >= 0,
        "it is a no-op job": is_true(value(job, "IsNoopJob")),
        "its schedd counts it as matched already": number(job, "CurrentHosts") >= hosts,
    }
    unread, offers = {}, []
    if not runs_on_schedd(job):
        most = number(schedd, "MaxJobsRunning")
        running = max(running, number(schedd, "TotalRunningJobs"), number(schedd, "ShadowsRunning"))
        curb = repr(schedd.lookup("CurbMatchmaking")) if "CurbMatchmaking" in schedd else ""
        reached |= {
            f"its schedd runs {counted(running, 'job')}, and MAX_JOBS_RUNNING is {most:,}": (
                "MaxJobsRunning" in schedd and running >= most
            ),
            f"its schedd asks for no matches while `CURB_MATCHMAKING = {brief(curb, 300)}`": (
                is_true(value(schedd, "CurbMatchmaking"))
            ),
            "its schedd is short of swap space": is_true(value(schedd, "ScheddSwapExhausted")),
        }
        offers = [(most - running, "MAX_JOBS_RUNNING")] if most > running else []
        unread = {
            "its schedd's MAX_JOBS_RUNNING, which no ad shows": "MaxJobsRunning" not in schedd,
            f"its schedd's {START_VANILLA}, which could not be read": START_VANILLA not in settings,
        }
    return Limits(
        reached=tuple(reason for reason, applies in reached.items() if applies),
        unread=tuple(limit for limit, applies in unread.items() if applies),
        offers=tuple(offers),
    )
