"""A slot stays in a state that should pass: winding down, matched, or busy with no process."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from reconciler.checks.common import collector_ads, evidence, runs
from reconciler.checks.common.check import Check
from reconciler.model import ages
from reconciler.model.action import Advice, AnyAction, Inspect
from reconciler.model.ads import Job, JobStatus, Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import schedd_of
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.subject import SlotClaim
from reconciler.model.text import command, counted
from reconciler.model.views import ScheddView

NAME = "stuck_slot"
How = Literal["winding down", "matched", "no process"]
# A match that timed out is made again in the next negotiation cycle or so.
BETWEEN_MATCHES = 300
# A starter whose shadow is silent waits 2 x 300 s for it, and then reports all the same.
REPORT_DUE_WITHOUT_SHADOW = 900
VM_UNIVERSE = 13
_BEYOND_THIS_CYCLE = 86_400
_REFUSALS_IN_LOG = "grep -iE 'denied|timed out|refus' \"$(condor_config_val STARTD_LOG)\""


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for best, slot in pool.unusual_slots:
        if not collector_ads.is_current(best, slot):
            continue
        lasted = best.time_in_activity(slot)
        if slot.activity == "Cleaning":
            if lasted >= grace:
                yield from _cleaning(pool, best, slot, lasted)
        elif slot.state == "Preempting":
            if lasted >= runs.grace_to_vacate(slot, grace):
                yield _suspicion(pool, best, slot, "winding down")
        elif slot.state == "Matched":
            yield from _matched(pool, best, slot, grace)
        elif (slot.state, slot.activity) == ("Claimed", "Busy") and lasted >= grace:
            yield from _without_process(pool, best, slot, grace)

    for name in _often_matched(pool, grace):
        if (startd := pool.startd_of(name)) and startd.ok:
            best, unclaimed = pool.slots[startd.name], pool.named(startd.slots, name)
            if unclaimed and _is_between_matches(best, unclaimed, grace):
                yield from _matched(pool, best, unclaimed, grace)


def _cleaning(pool: Snapshot, best: BestSlots, slot: Slot, lasted: int) -> Iterator[Suspicion]:
    # The job has ended. Only the schedd tells whether the starter or the shadow is held up.
    schedd, job = pool.schedd_of(slot.job), pool.job(slot.job)
    if schedd and not schedd.ok:
        return
    if not (schedd and job and _is_still_on(schedd, job, slot, lasted)):
        yield _suspicion(pool, best, slot, "winding down", schedd)
    elif not (job.disconnected or job.termination_pending):
        yield _suspicion(pool, best, slot, "no process", schedd)


def _is_still_on(schedd: ScheddView, job: Job, slot: Slot, lasted: int) -> bool:
    same_run = job.claim == slot.claim and schedd.age(job.shadow_started) >= lasted
    return job.running and same_run and not job.parallel_claims


def _often_matched(pool: Snapshot, grace: int) -> set[str]:
    """Returns the slots that stay suspect while Unclaimed."""
    remembered = (*pool.memory.watches, *pool.memory.findings)
    in_detail = (*each.slots for each in pool.startds.values() if each.detailed)
    return {name for check, name in remembered if check == NAME} | {
        slot.name for slot in in_detail if slot.seconds_matched > grace and not _work_done(slot)
    }


def _is_between_matches(best: BestSlots, slot: Slot, grace: int) -> bool:
    return (
        slot.state == "Unclaimed"
        and (slot.seconds_matched > 0 or not best.startd.detailed)
        and best.time_in_activity(slot) < min(grace, BETWEEN_MATCHES)
    )


def _work_done(slot: Slot) -> int:
    """Returns a count that rises when the slot runs a job. JobStarts is the whole startd's."""
    return slot.job_starts if slot.partitionable else slot.seconds_busy


def _matched(pool: Snapshot, best: BestSlots, slot: Slot, grace: int) -> Iterator[Suspicion]:
    # The slot's age resets with each match, so it is watched, unless its ad alone shows enough.
    in_detail = bool(slot.entered_state)
    if standing := pool.memory.findings.get((NAME, slot.name)):
        # The finding ends once the slot has run a job since it was last described.
        then = standing.finding.evidence
        if then["stuck"] != "matched" or (in_detail and then["work"] != _work_done(slot)):
            return
    this_match = best.time_in_activity(slot) if slot.state == "Matched" else 0
    # A healthy partitionable slot can stay in Matched for good, and hand out slots all the while.
    if slot.partitionable and slot.job_starts and this_match >= min(grace, BETWEEN_MATCHES):
        return
    shown = grace <= max(this_match, 0 if _work_done(slot) else slot.seconds_matched)
    # Copies come too rarely to show what a slot did between two of them.
    if shown or not in_detail or not best.startd.cannot_be_asked:
        # Only a watched slot is read in detail at both looks, which shows any job between them.
        watched = (NAME, slot.name) in pool.memory.watches
        work, wait = (_work_done(slot), grace) if watched else (0, _BEYOND_THIS_CYCLE)
        yield _suspicion(pool, best, slot, "matched", wait=0 if shown else wait, work=work)


def _without_process(
    pool: Snapshot, best: BestSlots, slot: Slot, grace: int
) -> Iterator[Suspicion]:
    # Every starter reports a size, even where it counts no processes.
    never_reported = not (slot.memory_in_use or slot.in_cgroup)
    if not (best.startd.ok and (never_reported or runs.has_no_process(pool, best, slot))):
        return
    schedd, job = pool.schedd_of(slot.job), pool.job(slot.job)
    if not (schedd and job and _should_have_a_process(job)):
        return
    if not never_reported:
        # No ad says when the last process ended.
        yield _suspicion(pool, best, slot, "no process", schedd, wait=grace)
    elif not job.executing or schedd.age(job.executing_since) >= max(grace, runs.REPORT_DUE):
        yield _suspicion(pool, best, slot, "no process", schedd)


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    uncounted = {
        best.startd.name
        for best, slot in pool.unusual_slots
        if slot.activity == "Busy" and slot.job and slot.memory_in_use and best.startd.ok
        if not runs.has_no_process(pool, best, slot)
    }
    if uncounted:
        yield (
            f"{counted(len(uncounted), 'startd')}, such as {min(uncounted)}, gave no count of "
            "processes that can be relied on, so a job that has ended unnoticed is not found there"
        )


def _should_have_a_process(job: Job) -> bool:
    # Only the schedd knows that a job is transferring files, or shows no process by design.
    transferring = job.transferring_input or job.transferring_output
    not_begun = job.started and not job.executing
    shows_none = job.parallel or job.in_docker or job.universe == VM_UNIVERSE
    # The starter of a job that has ended keeps its results for a shadow that is reconnecting.
    excused = transferring or not_begun or shows_none or job.disconnected
    return job.status == JobStatus.RUNNING and not excused


def _has_ended(schedd: ScheddView, slot: Slot) -> bool:
    """Returns whether the job has ended, since NumPids is also 0 until a starter's first report.

    That report brings the job's size. A job that ran before has a size, and then only time tells.
    """
    if slot.activity == "Cleaning":
        return True
    job = schedd.jobs[slot.job]
    overdue = schedd.age(job.executing_since) >= REPORT_DUE_WITHOUT_SHADOW
    return bool(slot.memory_in_use) and (job.shadow_starts <= 1 or overdue)


def _suspicion(
    pool: Snapshot,
    best: BestSlots,
    slot: Slot,
    how: How,
    schedd: ScheddView | None = None,
    wait: int = 0,
    work: int = 0,
) -> Suspicion:
    return Suspicion(
        # Each match has a claim of its own.
        subject=SlotClaim(slot.name, "" if how == "matched" else slot.claim, slot.job),
        fingerprint=(how, work if how == "matched" else slot.state_key),
        listed_by=best.read_from.source,
        must_read=frozenset(view.source for view in (best.startd, best.read_from, schedd) if view),
        blame=(schedd if schedd and how == "no process" else best.startd).source,
        confidence=evidence.confidence(best.startd),
        wait=wait,
        describe=partial(_describe, pool, best, slot, how, schedd),
    )


def _describe(
    pool: Snapshot, best: BestSlots, slot: Slot, how: How, schedd: ScheddView | None
) -> Description:
    facts = evidence.views(pool, slot.name, slot.job) | {"stuck": how}
    if schedd and how == "no process":
        summary, actions = _of_no_process(schedd, slot)
    elif how == "matched":
        facts["work"] = _work_done(slot)
        summary, actions = _of_matches(slot)
    else:
        summary, actions = _of_winding_down(best, slot)
    return Description(
        summary=summary,
        actions=actions,
        verify=[runs.ask_startd(slot.machine, slot.address)],
        evidence=facts,
        machine=slot.machine,
        schedd=schedd_of(slot.job) or None,
        loss=runs.wasted(slot),
        age=0 if how == "no process" else best.time_in_activity(slot),
    )


def _of_no_process(schedd: ScheddView, slot: Slot) -> tuple[str, list[AnyAction]]:
    busy = f"{slot.name} is {slot.activity} with job {evidence.job_label(slot.job)}"
    if _has_ended(schedd, slot):
        destroys = "loses what this run produced, and starts the job anew"
        return (
            f"{busy}, which has no process left; it has ended, and its shadow is not responding.",
            [runs.kill_shadow(schedd, schedd.jobs[slot.job], destroys)],
        )
    processes = command("ps", "-o", "pid,stat,wchan,args", "-C", "condor_starter,condor_shadow")
    return (
        f"{busy}, but its starter has reported no process; its shadow or starter may be frozen, "
        "and the job may still be running.",
        [
            Advice(f"Do not kill it on this evidence. On {slot.machine} and on the submit host,"),
            Inspect("look for a stopped (T) or blocked (D) starter or shadow", (processes,)),
            Advice("kill -CONT resumes a stopped one, and nothing is lost."),
        ],
    )


def _of_matches(slot: Slot) -> tuple[str, list[AnyAction]]:
    return (
        f"{slot.name} is matched again and again but runs no job; "
        "the schedd probably cannot reach it, or is refused its claim.",
        [
            Inspect(f"On {slot.machine}, see why claims fail", (_REFUSALS_IN_LOG,)),
            Advice("Look at ALLOW_DAEMON, and at firewalls between it and the submit hosts."),
        ],
    )


def _of_winding_down(best: BestSlots, slot: Slot) -> tuple[str, list[AnyAction]]:
    lasted = ages.growing(best.time_in_activity(slot))
    summary = f"{slot.name} has been {slot.state}/{slot.activity} for {lasted}."
    if slot.activity == "Vacating":
        destroys = "kills the job before it can save its state"
        return summary, [runs.vacate(best, slot, destroys)]
    return summary, [
        Inspect(
            f"No HTCondor command hastens this. On {slot.machine}, list the processes that\n"
            "are stopped (T) or blocked in the kernel (D)",
            ("ps -eo stat,pid,user,wchan,args | grep '^[DT]'",),
        ),
        Advice(
            "kill -CONT resumes a stopped one. For a blocked one, bring back the file system\n"
            "that it waits for, or reboot, which ends every job on the machine."
        ),
    ]


CHECK = Check(
    name=NAME,
    title="Slots are stuck",
    suspect=suspect,
    repaired="if named",
    reads=("slot",),
    # More than the 630 s that a default startd allows for vacating and killing.
    grace=900,
    unjudged=_unjudged,
)
