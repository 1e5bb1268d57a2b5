"""A rare scan of each queue, for finished jobs that stay and running jobs that use no CPU."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from reconciler.model.ads import Ad, AdQuery, JobStatus
from reconciler.model.memory import CheckState
from reconciler.model.names import is_forged, number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.views import ScheddView

Step = Literal["completed", "kept", "no CPU"]

# A queue waits one second for every so many jobs until it is scanned again, up to the time that
# a shadow takes to pass on its job's CPU time.
_JOBS_PER_SECOND = 100
_LONGEST_WAIT = 900
# A job that has used a smaller share of one core than this has never worked.
_NEXT_TO_NOTHING = 0.001
# condor_submit -spool gives an owner this long to fetch the output.
_TIME_TO_FETCH = 10 * 86_400

# An expression that reads a time or date will let its job go.
_KEPT_FOR_EVER = (
    '!regexp("time|date|EnteredCurrentStatus", unparse(LeaveJobInQueue), "i") && '
    f"((StageInFinish ?: 0) == 0 || time() - EnteredCurrentStatus > {_TIME_TO_FETCH})"
)
_NOT_CLEARED_UP = 'Managed =?= "External" || JobFinishedHookDone is undefined'
_FINISHED = f"LeaveJobInQueue =?= true ? {_KEPT_FOR_EVER} : {_NOT_CLEARED_UP}"
# StatsLifetimeStarter and ResidentSetSize show that the starter has measured the job.
_EXECUTING = (
    "JobStatus == 2 && JobUniverse == 5 && StatsLifetimeStarter > 0 && ResidentSetSize > 0 && "
    "JobCurrentStartExecutingDate >= JobCurrentStartDate && InteractiveJob =!= true && "
    "WantParallelScheduling =!= true && TransferringOutput =!= true && TerminationPending =!= true"
)
_NEVER_WORKED = f"RemoteUserCpu + RemoteSysCpu < {_NEXT_TO_NOTHING} * StatsLifetimeStarter"


class SurveyedJob(Ad, frozen=True):
    id: str = field(name="GlobalJobId")
    cluster: int = field(default=0, name="ClusterId")
    process: int = field(default=0, name="ProcId")
    status: int = field(default=0, name="JobStatus")
    owner: str = field(default="", name="Owner")
    server_time: int = field(default=0, name="ServerTime")
    entered_status: int = field(default=0, name="EnteredCurrentStatus")
    managed: str = field(default="", name="Managed")
    cleared_up: int = field(default=0, name="JobFinishedHookDone")
    shadow_started: int = field(default=0, name="ShadowBday")
    in_docker: bool = field(default=False, name="WantDocker")
    user_cpu: float | None = field(default=None, name="RemoteUserCpu")
    system_cpu: float = field(default=0, name="RemoteSysCpu")
    # How long the starter had run when it measured those two.
    measured_after: int = field(default=0, name="StatsLifetimeStarter")


QUERY = AdQuery("schedd", "job", SurveyedJob)


class Lingering(Struct, frozen=True, array_like=True, gc=False):
    job: str
    owner: str
    step: Step
    # As of the scan.
    seconds: int
    shadow_started: int = 0


class Survey(Struct, frozen=True):
    taken: float
    lingering: Sequence[Lingering] = ()
    # By job number: its shadow's start, its CPU time, and the starter's age when it first had that.
    cpu: dict[str, tuple[int, int, int]] = {}


class Surveys(CheckState, frozen=True):
    by_schedd: dict[str, Survey] = field(default_factory=dict)


def due(pool: Snapshot, known: Surveys) -> dict[Source, str]:
    """Returns the schedds to scan now, each with its constraint."""
    asked = {}
    for name, schedd in pool.schedds.items():
        last, listed = known.by_schedd.get(name), pool.schedd_ad(name)
        size = max(len(schedd.jobs), (listed and listed[1].queued_jobs) or 0)
        if last is None or pool.began - last.taken >= min(size / _JOBS_PER_SECOND, _LONGEST_WAIT):
            # Only a later scan can tell that a job has stopped, and `check` makes none.
            running = _EXECUTING if last else f"{_EXECUTING} && {_NEVER_WORKED}"
            asked[schedd.source] = f"JobStatus == 4 ? ({_FINISHED}) : {running}"
    return asked


def updated(pool: Snapshot, known: Surveys) -> Surveys:
    surveys = {name: each for name, each in known.by_schedd.items() if name in pool.schedds}
    for source, jobs in pool.answers(QUERY).items():
        last = surveys.get(source.name) or Survey(0)
        surveys[source.name] = _survey(jobs, pool.schedds[source.name], last, pool.began)
    return Surveys(surveys)


def _survey(jobs: Sequence[SurveyedJob], schedd: ScheddView, last: Survey, now: float) -> Survey:
    lingering, cpu = [], {}
    for job in jobs:
        if job.cluster and is_forged(job.id, f"{job.cluster}.{job.process}"):
            continue
        if job.status == JobStatus.COMPLETED:
            if (step := _why_it_stays(job, schedd)) and 0 < job.entered_status <= job.server_time:
                seconds = job.server_time - job.entered_status
                lingering.append(Lingering(job.id, job.owner, step, seconds))
        elif job.user_cpu is not None:
            number, used = number_of(job.id), int(job.user_cpu + job.system_cpu)
            reading = job.shadow_started, used, job.measured_after
            before = last.cpu.get(number, reading)
            cpu[number] = before if before[:2] == reading[:2] else reading
            if seconds := _without_cpu(job, used, since=cpu[number][2]):
                lingering.append(
                    Lingering(job.id, job.owner, "no CPU", seconds, job.shadow_started)
                )
    return Survey(now, lingering, cpu)


def _why_it_stays(job: SurveyedJob, schedd: ScheddView) -> Step | None:
    if job.managed == "External":
        return "completed"
    if job.cleared_up:
        return "kept"
    # Saved output may simply lack the mark.
    return "completed" if schedd.vouches.completeness else None


def _without_cpu(job: SurveyedJob, used: int, since: int) -> int:
    """Returns for how long the starter's reports show no use of CPU."""
    # A starter that cannot ask Docker for the figure reports 0.
    if job.in_docker and not used:
        return 0
    if used < _NEXT_TO_NOTHING * job.measured_after:
        since = 0
    # The report may be that of an earlier, longer run.
    return max(0, min(job.measured_after - since, job.server_time - job.shadow_started))
