"""HTCondor has put jobs on hold, or keeps holding and releasing them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from reconciler.checks.common import evidence, interrupted_jobs, remedies
from reconciler.checks.common.check import Check
from reconciler.checks.common.interrupted_jobs import HELD_ON_PURPOSE, INTERRUPTED, InterruptedJob
from reconciler.checks.common.reason_codes import HoldCause, hold_cause
from reconciler.model import ages, members
from reconciler.model.action import Advice, Inspect
from reconciler.model.finding import Description, Loss, OwnedJobs, Suspicion, digest
from reconciler.model.groups import gather
from reconciler.model.idle import spans_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import JobGroup
from reconciler.model.text import counted, shortened

NAME = "held_job"
# A policy that releases held jobs does so within this time. After it, the loop has stopped.
_LONGEST_HOLD = 3600
# Past this many for one owner, the messages of the site's policies count as one cause.
_MOST_WORDINGS = 10
_LONGEST_MESSAGE = 400
# All that is left of a URL once it has been read.
_ENDPOINT = re.compile(r"(?<![a-z0-9+.-])[a-z][a-z0-9+.-]*+://[^/\s]*", re.IGNORECASE)


class _Hold(NamedTuple):
    job: InterruptedJob
    code: int
    subcode: int
    message: str
    loops: bool


@dataclass(frozen=True)
class _HeldJobs:
    schedd: Source
    owner: str
    cause: HoldCause
    holds: Sequence[_Hold]

    @cached_property
    def first(self) -> _Hold:
        """The job that has been held longest. One that loops has no such date, and goes first."""
        return min(
            self.holds,
            key=lambda h: (0 if h.loops else h.job.entered_status, h.job.cluster, h.job.process),
        )

    @cached_property
    def machine(self) -> str:
        return interrupted_jobs.shared([hold.job.last_machine for hold in self.holds])

    @property
    def endpoint(self) -> str:
        urls = (_ENDPOINT.search(hold.message) for hold in self.holds)
        return interrupted_jobs.shared([url[0].lower() if url else "" for url in urls])

    @cached_property
    def held_for(self) -> int:
        return max(h.job.age(h.job.entered_status) if h.job.held else 0 for h in self.holds)

    def has_lasted(self, grace: int) -> bool:
        # Saved output may lack the time at which it was saved.
        return self.first.loops or self.held_for >= grace or not self.first.job.server_time


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    groups = list(_groups(pool))
    at_fault = interrupted_jobs.machines_at_fault(
        pool, ((g.cause, g.machine, g.owner) for g in groups if g.cause.may_be_the_machine)
    )
    for jobs in groups:
        key = f"{jobs.schedd.name} {digest((jobs.owner, jobs.cause))}"
        is_open = (NAME, key) in pool.memory.findings
        if not (is_open or jobs.has_lasted(grace)):
            continue
        count, broken = len(jobs.holds), (jobs.cause, jobs.machine) in at_fault
        yield Suspicion(
            subject=JobGroup(jobs.first.job.id, jobs.owner),
            key=key,
            # A group that grows must open all the same. Once it is open, it is worded anew
            # whenever its size changes by about a tenth.
            fingerprint=(jobs.first.job.id, int(8 * math.log2(count))) if is_open else None,
            listed_by=jobs.schedd,
            must_read=frozenset({jobs.schedd}),
            blame=jobs.schedd,
            severity="notice",
            owned=OwnedJobs(
                owner=jobs.owner,
                schedd=jobs.schedd.name,
                cause=jobs.cause,
                jobs=count,
                machine_at_fault=broken,
            ),
            describe=partial(_describe, jobs, broken),
        )


def _groups(pool: Snapshot) -> Iterator[_HeldJobs]:
    holds = ((schedd.source, _hold(job)) for schedd, job in interrupted_jobs.of(pool))
    by_owner = gather(((schedd, hold.job.owner), hold) for schedd, hold in holds if hold)
    for (schedd, owner), own in by_owner.items():
        causes = [hold_cause(hold.code, hold.subcode, hold.message) for hold in own]
        if len({cause for cause in causes if cause.policy}) > _MOST_WORDINGS:
            causes = [cause._replace(policy="") for cause in causes]
        for cause, alike in gather(zip(causes, own, strict=True)).items():
            yield _HeldJobs(schedd, owner, cause, alike)


def _hold(job: InterruptedJob) -> _Hold | None:
    """Returns the job's hold, or its last one if it is between two turns of a loop."""
    if job.held:
        code, subcode, message = job.hold_code, job.hold_subcode, job.hold_reason
        loops = job.is_held_each_time and job.age(job.entered_status) < _LONGEST_HOLD
    else:
        code, subcode, message = job.last_hold_code, job.last_hold_subcode, job.last_hold_reason
        # Whoever releases a job by hand has probably mended it.
        by_hand = "(by user " in job.release_reason
        loops = job.is_held_each_time and job.may_still_loop and not by_hand
    if code is None or code in HELD_ON_PURPOSE or not (job.held or loops):
        return None
    return _Hold(job, code, subcode, message, loops)


def _describe(jobs: _HeldJobs, broken: bool) -> Description:
    first, count, endpoint = jobs.first, len(jobs.holds), jobs.endpoint
    looping = [hold.job.holds for hold in jobs.holds if hold.loops]
    label = evidence.group_label(first.job.id, jobs.owner, count)
    if len(looping) == count:
        what = f"is held and released again and again, {first.job.holds:,} times so far"
    else:
        what = f"has been held for {ages.growing(jobs.held_for)}" if jobs.held_for else "is held"
    said = [f"{label} {what}: {jobs.cause}."]
    if 0 < len(looping) < count:
        said.append(f"Held and released again and again: {counted(len(looping), 'job')}.")
    if jobs.machine:
        others = ", as do another owner's, so that machine is likely at fault" if broken else ""
        said.append(f"The holds share the machine {jobs.machine}{others}.")
    if endpoint:
        said.append(f"The holds share the transfer endpoint {endpoint}.")
    if message := shortened(first.message, _LONGEST_MESSAGE):
        said.append(f'HTCondor says: "{message}".')
    reasons = remedies.on_jobs("condor_q", jobs.schedd.name, [first.job.id], "-allusers")
    return Description(
        summary=" ".join(said),
        actions=[
            Advice(_advice(jobs.machine if broken else "", bool(looping))),
            Inspect("To read the whole message", (f"{reasons} -af HoldReason LastHoldReason",)),
        ],
        evidence={
            "jobs": count,
            "members": members.ranges(spans_of((hold.job.id, 0) for hold in jobs.holds)),
            "cause": str(jobs.cause),
            "hold_code": first.code,
            "hold_subcode": first.subcode,
            "hold_reason": message or None,
            "held_for": jobs.held_for,
            "looping_jobs": len(looping),
            "shared_machine": jobs.machine or None,
            "shared_endpoint": endpoint or None,
        },
        machine=jobs.machine if broken else None,
        schedd=jobs.schedd.name,
        loss=Loss(jobs=count),
        age=jobs.held_for,
    )


def _advice(machine_at_fault: str, looping: bool) -> str:
    if machine_at_fault:
        return f"Mend {machine_at_fault}, and then free the jobs with condor_release."
    if looping:
        return "The owner should mend the cause, or stop the retries with condor_hold."
    return "The owner should mend the cause and run condor_release, or remove the jobs."


CHECK = Check(
    name=NAME,
    title="Jobs are held",
    suspect=suspect,
    reads=("schedd",),
    grace=60,
    queries=(INTERRUPTED,),
)
