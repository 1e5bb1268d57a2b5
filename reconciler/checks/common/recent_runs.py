"""Reads how the runs of the last 20 minutes ended, from the schedds' histories and queues.

A schedd is asked only while some machine has lately ended many jobs, which the collectors tell.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import ClassVar, Literal, NamedTuple

from msgspec import field

from reconciler.checks.common.interrupted_jobs import HELD_ON_PURPOSE
from reconciler.model.ads import JOB_NEEDS_NO_SLOT, Ad, AdQuery, JobStatus
from reconciler.model.groups import gather
from reconciler.model.memory import CheckState
from reconciler.model.names import host_of, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.views import ScheddView

# The span of a startd's RecentJobStarts.
WINDOW = 1200
# Fewer runs than this say nothing of a machine.
MANY = 10
# A job that succeeds within this many seconds may have done nothing.
AT_ONCE = 3
# Of each schedd.
_MOST_KEPT = 10_000


class BusySlot(Ad, frozen=True):
    name: str = field(name="Name")
    address: str = field(default="", name="MyAddress")
    # Those of its whole startd.
    starts: int = field(default=0, name="RecentJobStarts")
    cpus: float = field(default=0, name="TotalSlotCpus")


class RunAd(Ad, frozen=True):
    """What a job's ad says of its latest run."""

    cluster: int = field(name="ClusterId")
    process: int = field(name="ProcId")
    owner: str = field(default="", name="Owner")
    program: str = field(default="", name="Cmd")
    requirements: str = field(default="", name="Requirements")
    cluster_size: int = field(default=0, name="TotalSubmitProcs")
    dag: int = field(default=0, name="DAGManJobId")
    status: int = field(default=0, name="JobStatus")
    slot: str = field(default="", name="RemoteHost")
    last_slot: str = field(default="", name="LastRemoteHost")
    started: int = field(default=0, name="JobCurrentStartDate")
    entered_status: int = field(default=0, name="EnteredCurrentStatus")
    exit_code: int = field(default=0, name="ExitCode")
    by_signal: bool = field(default=False, name="ExitBySignal")
    signal: int = field(default=0, name="ExitSignal")
    hold_code: int = field(default=0, name="HoldReasonCode")
    hold_reason: str = field(default="", name="HoldReason")


# A slot that starts one job after another sends its ad each time, while the others' ads grow old.
BUSY = AdQuery(
    "collector",
    "slot",
    BusySlot,
    f"RecentJobStarts >= {MANY} && (PartitionableSlot =?= true || DynamicSlot =!= true && "
    "SlotID =?= 1 || MyCurrentTime - EnteredCurrentActivity < 30) && "
    'Draining =!= true && State != "Drained" && Start =!= false && '
    # This is all that shows of a peaceful shutdown.
    'unparse(Requirements) =!= "false"',
)
FINISHED = AdQuery("schedd", "history", RunAd)
STILL_QUEUED = AdQuery("schedd", "job", RunAd, "JobStatus != 2")
RUNNING = AdQuery("schedd", "job", RunAd, "JobStatus == 2")


class History(CheckState, frozen=True):
    """Each schedd's finished jobs, newest first. The next read ends at the first of them."""

    stored: ClassVar[bool] = False
    jobs: dict[str, list[RunAd]] = field(default_factory=dict)


class Run(NamedTuple):
    schedd: str
    job: RunAd
    machine: str
    outcome: Literal["running", "succeeded", "ended at once", "failed"]
    # Seconds since it started, and how many it lasted.
    age: int
    seconds: int

    @property
    def batch(self) -> tuple[object, ...]:
        """What jobs share that should fare alike, and that may go to the same machines."""
        job = self.job
        together = job.dag or (job.cluster if job.cluster_size != 1 else 0)
        return self.schedd, job.owner, together, job.program.rpartition("/")[2], job.requirements

    @property
    def number(self) -> str:
        return f"{self.job.cluster}.{self.job.process}"

    @property
    def ended_ago(self) -> int:
        return self.age - self.seconds


class BusyMachine(NamedTuple):
    collectors: frozenset[Source]
    # For each of its startds, the ad that counts the most starts.
    startds: dict[str, BusySlot]
    slots: Sequence[BusySlot]
    # How many of the runs that began in the window have ended, at the least.
    ended: int


def busy_machines(pool: Snapshot) -> dict[str, BusyMachine]:
    """Returns the machines in scope that still take jobs, and have lately ended many."""
    listed = gather(
        (machine_of(ad.name), (collector, ad))
        for collector, ads in pool.answers(BUSY).items()
        for ad in ads
        if startd_of(ad.name) in pool.slots
    )
    machines = {}
    for name, pairs in listed.items():
        ads = sorted((ad for _, ad in pairs), key=lambda ad: ad.starts)
        startds = {startd_of(ad.name): ad for ad in ads}
        ended = sum(ad.starts - _new_jobs(pool, startd) for startd, ad in startds.items())
        if ended >= MANY:
            machines[name] = BusyMachine(frozenset(c for c, _ in pairs), startds, ads, ended)
    return machines


def recent_runs(pool: Snapshot, history: History) -> Iterator[Run]:
    """Yields the latest run of each job that was read, unless a person or a policy cut it short."""
    finished = updated(pool, history).jobs
    running, queued = pool.answers(RUNNING), pool.answers(STILL_QUEUED)
    for schedd, clock in _clocks(pool):
        source = schedd.source
        read = *running.get(source, ()), *queued.get(source, ()), *finished.get(schedd.name, ())
        for job in {(job.cluster, job.process): job for job in read}.values():
            if run := _run_of(schedd.name, job, clock):
                yield run


def updated(pool: Snapshot, history: History) -> History:
    """Returns the history with this look's records, and without those that are too old."""
    jobs = {name: kept for name, kept in history.jobs.items() if name in pool.schedds}
    new = pool.answers(FINISHED)
    for schedd, clock in _clocks(pool):
        if read := [*new.get(schedd.source, ()), *jobs.get(schedd.name, ())]:
            recent = (j for j in read[1:] if j.last_slot and clock - j.entered_status <= WINDOW)
            jobs[schedd.name] = [read[0], *recent][:_MOST_KEPT]
    return History(jobs)


def unread_history(pool: Snapshot, history: History) -> dict[Source, str]:
    """Returns, for each schedd, a constraint that fails where the read of its history can end."""
    constraints = {}
    for schedd, clock in _clocks(pool) if busy_machines(pool) else ():
        # A job that was left in the queue is recorded long after it ended, among newer ones.
        text = f'(EnteredCurrentStatus >= {clock - WINDOW} || unparse(LeaveJobInQueue) != "false")'
        for last in history.jobs.get(schedd.name, ())[:1]:
            text += f" && (ClusterId != {last.cluster} || ProcId != {last.process})"
        constraints[schedd.source] = text
    return constraints


def failed_in_queue(pool: Snapshot, history: History) -> dict[Source, str]:
    """Returns a constraint for held and retried jobs, if the histories lack many ended runs."""
    if not (machines := busy_machines(pool)):
        return {}
    histories = updated(pool, history).jobs.values()
    finished = Counter(machine_of(job.last_slot) for jobs in histories for job in jobs)
    if all(machine.ended - finished[name] < MANY // 2 for name, machine in machines.items()):
        return {}
    return {
        schedd.source: f"EnteredCurrentStatus >= {clock - WINDOW} && "
        "JobStatus != 2 && LastRemoteHost =!= undefined && "
        "(JobStatus == 5 || ExitCode =!= undefined || ExitBySignal)"
        for schedd, clock in _clocks(pool)
    }


def running_like(pool: Snapshot, runs: Sequence[Run]) -> dict[Source, str]:
    """Returns a constraint for the running jobs of these runs' batches, or a sample of them."""
    of_schedd, constraints = gather((run.schedd, run.job) for run in runs), {}
    for schedd, clock in _clocks(pool):
        if jobs := of_schedd.get(schedd.name):
            dags = ",".join({str(job.dag) for job in jobs if job.dag})
            clusters = ",".join({str(job.cluster) for job in jobs if job.cluster_size != 1})
            alone = any(job.cluster_size == 1 and not job.dag for job in jobs)
            every = 1 + len(schedd.jobs) // 2000
            constraints[schedd.source] = (
                f"JobStatus == 2 && !{JOB_NEEDS_NO_SLOT} && (member(ClusterId, {{{clusters}}}) || "
                f"member(DAGManJobId ?: 0, {{{dags}}}) || {alone} && TotalSubmitProcs == 1) && "
                f"(JobCurrentStartDate >= {clock - 300} || (ClusterId + ProcId) % {every} == 0)"
            )
    return constraints


@lru_cache(maxsize=1 << 17)
def machine_of(slot_name: str) -> str:
    return host_of(slot_name).lower()


def _new_jobs(pool: Snapshot, startd: str) -> int:
    slots = pool.slots[startd].slots
    return len([s for s in slots if s.job and s.sent - s.entered_activity < WINDOW])


def _clocks(pool: Snapshot) -> Iterator[tuple[ScheddView, int]]:
    """Yields each schedd that answered, and its time. A reply with no job does not give that."""
    for schedd in pool.schedds.values():
        clock = schedd.clock
        if not clock and (listed := pool.schedd_ad(schedd.name)):
            collector, ad = listed
            clock = ad.sent and ad.sent + collector.age(ad.heard)
        if schedd.ok and clock:
            yield schedd, clock


def _run_of(schedd: str, job: RunAd, clock: int) -> Run | None:
    if not job.started:
        return None
    if job.status == JobStatus.RUNNING:
        age = max(0, clock - job.started)
        return Run(schedd, job, machine_of(job.slot), "running", age, age) if job.slot else None
    seconds = job.entered_status - job.started
    # The clock was read before the history, but not by minutes.
    if not (job.last_slot and seconds >= 0 and -60 <= clock - job.entered_status <= WINDOW):
        return None
    run = Run(schedd, job, machine_of(job.last_slot), "failed", clock - job.started, seconds)
    if job.status == JobStatus.HELD:
        return None if job.hold_code in HELD_ON_PURPOSE else run
    if job.status != JobStatus.REMOVED and (job.exit_code or job.by_signal):
        return run
    if job.status == JobStatus.COMPLETED:
        return run._replace(outcome="ended at once" if seconds <= AT_ONCE else "succeeded")
    return None
