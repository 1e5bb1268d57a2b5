"""A machine fails, holds or ends at once the jobs that do well on other machines."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median_low
from typing import NamedTuple

from reconciler.checks.common import recent_runs
from reconciler.checks.common.check import Check
from reconciler.checks.common.recent_runs import MANY, BusyMachine, History, Run
from reconciler.model.action import DrainMachine, Inspect
from reconciler.model.ads import JobStatus
from reconciler.model.finding import ANY_JOB, Description, Loss, Suspicion, WastedSlot
from reconciler.model.groups import gather
from reconciler.model.names import number_of, parent_of, startd_of
from reconciler.model.snapshot import FollowUp, Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Subject
from reconciler.model.text import classad_string, command, counted, duration, shortened

NAME = "black_hole"
# The share of runs that may fail on a sound machine, or do well on a broken one.
BY_CHANCE = 0.1
# A job that started longer than this before the first failure may predate a fault of its batch.
AT_THE_SAME_TIME = 120
# With no failure for this long, it eats no jobs now.
STILL_EATING = 300
# A job that ends at once with exit code 0 is missed only if its like run for this long.
REAL_WORK = 30
# Jobs that keep ending so on more machines than this are just short, or broken themselves.
MOST_MACHINES = {"ended at once": 3, "failed": 50}
_SHOWN = 5
_DESTROYS = "evicts only jobs that have just started, or else shuts its startd down peacefully"


class _Work(NamedTuple):
    """A job that runs on a suspect machine."""

    slot: str
    schedd: str
    number: str
    age: int


class _Suspect(NamedTuple):
    name: str
    machine: BusyMachine
    ended: Sequence[Run]
    # The jobs on it that have outlasted its failures.
    work: Sequence[_Work]
    # Its latest failures, newest first, whether or not their like do well elsewhere.
    failures: Sequence[Run]


class _Hole(NamedTuple):
    suspect: _Suspect
    eaten: Sequence[Run]
    # The jobs of the same batches that do well on other machines.
    elsewhere: Sequence[Run]


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    suspects, runs = _suspects(pool)
    batches = gather((run.batch, run) for run in runs) if suspects else {}
    for each in suspects:
        hole = _compared(each, batches, each.failures[-1].age + AT_THE_SAME_TIME)
        at_the_same_time = hole is not None
        if not (hole := hole or _compared(each, batches, float("inf"))):
            continue
        owners = Counter(run.job.owner for run in hole.eaten)
        several_owners = sum(count > 1 for count in owners.values()) > 1
        pages = hole.eaten[0].ended_ago < STILL_EATING and (
            several_owners or _has_only_failed(hole, runs)
        )
        schedds = {Source("schedd", run.schedd) for run in hole.eaten}
        yield Suspicion(
            subject=Subject(each.name),
            listed_by=min(each.machine.collectors),
            must_read=each.machine.collectors | schedds,
            blame=Source("startd", min(each.machine.startds)),
            describe=partial(_describe, pool, hole, at_the_same_time or several_owners, pages),
            severity="critical" if pages else "warning",
            lasted=hole.eaten[-1].age,
            confidence="confirmed" if at_the_same_time or several_owners else "probable",
        )


def _suspects(pool: Snapshot) -> tuple[list[_Suspect], list[Run]]:
    """Returns the machines on which nearly all of the latest runs went wrong, and all runs."""
    if not (machines := recent_runs.busy_machines(pool)):
        return [], []
    runs = list(recent_runs.recent_runs(pool, _history(pool)))
    counts = Counter((r.batch, r.outcome, r.machine) for r in runs if r.outcome in MOST_MACHINES)
    spread = Counter(key[:2] for key, count in counts.items() if count >= MANY // 2)

    def is_odd(run: Run) -> bool:
        most = MOST_MACHINES.get(run.outcome)
        return most is not None and spread[run.batch, run.outcome] <= most

    suspects = []
    for name, ended in gather((r.machine, r) for r in runs if r.outcome != "running").items():
        if name in machines and len(odd := list(filter(is_odd, ended))) >= MANY:
            work = list(_work_on(pool, machines[name], _outlasting(odd)))
            # The startd counts its starts itself, while a job's owner can write any past into it.
            if failures := _streak(ended, work, is_odd)[: machines[name].ended]:
                suspects.append(_Suspect(name, machines[name], ended, work, failures))
    return suspects, runs


def _outlasting(failures: Sequence[Run]) -> int:
    """Returns the seconds after which a running job has escaped the fate of these."""
    return 3 * median_low(run.seconds for run in failures) + 10


def _work_on(pool: Snapshot, machine: BusyMachine, lasting: int) -> Iterator[_Work]:
    for slot in (*pool.slots[startd].slots for startd in machine.startds):
        schedd, job = pool.schedd_of(slot.job), pool.job(slot.job)
        if schedd and job and job.running and job.slot == slot.name:
            age = schedd.age(job.shadow_started)
        else:
            # Nobody reads the schedd of a job that has flocked here.
            best = pool.slots[startd_of(slot.name)]
            age = best.time_in_activity(slot) if slot.job and not schedd else 0
        if age >= lasting:
            yield _Work(slot.name, schedd.name if schedd else "", number_of(slot.job), age)


def _streak(
    ended: Sequence[Run], work: Sequence[_Work], is_eaten: Callable[[Run], bool]
) -> list[Run]:
    """Returns the failures since the machine last did well, newest first, if they are many.

    A failure that is not the machine's counts neither for it nor against it.
    """
    eaten = sorted(filter(is_eaten, ended), key=lambda run: run.age)
    sound = [run.age for run in ended if run.outcome != "failed" and not is_eaten(run)]
    sound = sorted(sound + [job.age for job in work])
    if not eaten or (sound and sound[0] <= eaten[0].age and eaten[0].ended_ago >= 10):
        return []
    lengths = range(len(eaten), MANY - 1, -1)
    long_enough = (n for n in lengths if bisect(sound, eaten[n - 1].age - 1) <= BY_CHANCE * n)
    return eaten[: next(long_enough, 0)]


def _compared(
    suspect: _Suspect, batches: dict[tuple[object, ...], list[Run]], oldest: float
) -> _Hole | None:
    """Holds a machine's failures against the runs that started elsewhere, back to this age."""
    alike = gather(((run.batch, run.outcome), run) for run in suspect.failures)
    well = {
        key: _doing_well(
            [r for r in batches[key[0]] if r.machine != suspect.name and r.age <= oldest], failures
        )
        for key, failures in alike.items()
    }
    eaten = _streak(suspect.ended, suspect.work, lambda r: bool(well.get((r.batch, r.outcome))))
    eaten = eaten[: suspect.machine.ended]
    elsewhere = [*well[key] for key in {(run.batch, run.outcome) for run in eaten}]
    return _Hole(suspect, eaten, elsewhere) if eaten else None


def _doing_well(elsewhere: Sequence[Run], failures: Sequence[Run]) -> list[Run]:
    """Returns the runs of a batch that escaped these failures, or none if too many met the same."""
    symptom, lasting = failures[0].outcome, _outlasting(failures)
    if symptom == "failed":
        well = [r for r in elsewhere if r.outcome != "running" or r.seconds >= lasting]
    else:
        well = [run for run in elsewhere if run.seconds >= REAL_WORK]
    well = [run for run in well if run.outcome != "failed"]
    sound = {run.machine for run in well}
    same = Counter(run.machine for run in elsewhere if run.outcome == symptom)
    # A machine on which the batch only fails may be a second black hole, unless most are so.
    rare = sum(same[machine] for machine in sound) <= BY_CHANCE * len(well)
    return well if len(well) > 1 and rare and len(same.keys() - sound) <= len(sound) else []


def _has_only_failed(hole: _Hole, runs: Sequence[Run]) -> bool:
    """Returns whether one owner's jobs failed outright, on a machine that runs no other batch."""
    owner = hole.eaten[0].job.owner
    own = {(r.schedd, r.number) for r in runs if r.outcome == "running" and r.job.owner == owner}
    alone = all((job.schedd, job.number) in own for job in hole.suspect.work)
    return alone and sum(run.outcome == "failed" for run in hole.eaten) >= MANY


def _how(run: Run) -> str:
    job = run.job
    if job.status == JobStatus.HELD:
        return f"went on hold with code {job.hold_code}"
    return f"died of signal {job.signal}" if job.by_signal else f"exited with code {job.exit_code}"


def _wasted(pool: Snapshot, suspect: _Suspect) -> list[WastedSlot]:
    """Returns the slots without sound work. Dynamic ones come and go, so their parent has those."""
    working, cores = {job.slot for job in suspect.work}, Counter[str]()
    whole = {ad.name.lower(): int(ad.cpus) for ad in suspect.machine.slots if ad.cpus}
    listed = (pool.listings.get(startd, ())[:1] for startd in suspect.machine.startds)
    for slot in (*listing.slots for listings in listed for listing in listings):
        parent = parent_of(slot.name)
        if parent not in whole:
            cores[slot.name] += 0 if slot.name in working else slot.cpus
        elif slot.name.lower() == parent:
            cores[parent] += whole[parent]
        if parent in whole and slot.name in working:
            cores[parent] -= slot.cpus
    return [WastedSlot(name, ANY_JOB, count) for name, count in cores.items() if count > 0]


def _describe(pool: Snapshot, hole: _Hole, sure: bool, pages: bool) -> Description:
    name, eaten = hole.suspect.name, hole.eaten
    ways = gather((_how(run), run) for run in eaten)
    how, most = max(ways.items(), key=lambda pair: len(pair[1]))
    example, owners = most[0], dict(Counter(run.job.owner for run in eaten).most_common())
    whose = ", ".join(list(owners)[:_SHOWN]) + (" and others" if len(owners) > _SHOWN else "")
    reason = shortened(example.job.hold_reason, 300) if example.job.status == JobStatus.HELD else ""
    seconds = median_low(run.seconds for run in most)
    after = f"after {duration(seconds)}" if seconds > recent_runs.AT_ONCE else "at once"
    others = counted(len({run.machine for run in hole.elsewhere}), "other machine")
    doubt = "" if sure else ", but those started earlier, so the fault may be the jobs' own"
    runs_here = f"splitSlotName(LastRemoteHost)[1] == {classad_string(name)}"
    tool = ("condor_q", "-allusers") if reason else ("condor_history", "-limit", "20")
    shown = "GlobalJobId", "Owner", "HoldReason" if reason else "ExitCode", "Err"
    look = Inspect(
        "List these jobs, and the files that hold their error output",
        (command(*tool, "-name", example.schedd, "-constraint", runs_here, "-af", *shown),),
    )
    drains = [
        DrainMachine(startd, ad.address, destroys=_DESTROYS)
        for startd, ad in hole.suspect.machine.startds.items()
    ]
    return Description(
        summary=f"{name} has eaten {counted(len(eaten), 'job')} of {whose} within "
        f"{duration(eaten[-1].age)}: {'all' if len(ways) == 1 else f'{len(most):,}'} {how} {after}"
        f"{f' ({reason})' if reason else ''}. Jobs like them do well on {others}{doubt}.",
        actions=[look, *drains],
        verify=[look],
        evidence={
            "eaten": len(eaten),
            "owners": owners,
            "outcomes": {way: len(runs) for way, runs in ways.items()},
            "hold_reason": reason or None,
            "latest": [f"{run.number} of {run.schedd}" for run in eaten[:_SHOWN]],
            "doing_well_elsewhere": len(hole.elsewhere),
        },
        machine=name,
        loss=Loss(_wasted(pool, hole.suspect) if sure else (), len(eaten), may_be_meant=not pages),
        age=eaten[-1].age,
    )


def _history(pool: Snapshot) -> History:
    return pool.memory.state(NAME, History)


def _running_like_failures(pool: Snapshot) -> dict[Source, str]:
    return recent_runs.running_like(pool, [*each.failures for each in _suspects(pool)[0]])


CHECK = Check(
    name=NAME,
    title="A machine eats jobs that do well elsewhere",
    suspect=suspect,
    repaired="if named",
    reads=("schedd", "collector"),
    grace=60,
    queries=(recent_runs.BUSY,),
    follow_ups=(
        FollowUp(recent_runs.FINISHED, lambda p: recent_runs.unread_history(p, _history(p))),
        FollowUp(recent_runs.STILL_QUEUED, lambda p: recent_runs.failed_in_queue(p, _history(p))),
        FollowUp(recent_runs.RUNNING, _running_like_failures),
    ),
    remember=lambda pool: recent_runs.updated(pool, _history(pool)),
)
