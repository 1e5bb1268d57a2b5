"""A job stays idle because no slot could run it, even if the pool were empty."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from reconciler.checks.common import idle_jobs
from reconciler.checks.common.check import Check
from reconciler.checks.common.idle_jobs import WaitingJobs
from reconciler.matchmaking.expressions import is_pin
from reconciler.model import ages
from reconciler.model.action import Advice, AnyAction, EditJobs, Inspect
from reconciler.model.finding import Description, Suspicion
from reconciler.model.groups import gather
from reconciler.model.idle import Blocker, Impasse, Judgement
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import counted, shortened

_QUOTED = 5
_LONGEST_CLAUSE = 300
_LONGEST_COMMAND = 4000
_MAY_COME = "Such a slot may exist elsewhere, or come later. To verify"
_SUBMIT_AGAIN = Advice("Correct the job's Requirements and submit it again.")
_ASK_FOR_LESS = "If the jobs can do without what they asked for, edit them and their submit file:"
_EDITS_SHOWN = 3
_OTHERS = Advice("The other jobs have other Requirements, and need the like change.")


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    read = pool.complete_collectors()
    # A slot that fits may be known only to a collector that was not read.
    unread = sorted(name for name, collector in pool.collectors.items() if not collector.ok)
    slots_unseen = bool(unread) or pool.elastic or not pool.vouches.completeness
    stuck = (each for each in _stuck(pool, grace) if read or each.on_schedd)
    for jobs in idle_jobs.grouped(stuck, _cause, grace):
        impasse = jobs.first.impasse
        assert impasse
        may_come = slots_unseen or jobs.first.flocks or not impasse.blockers
        may_come &= not jobs.first.on_schedd
        # No owner can mend a pool that has no slot at all, unless slots come when jobs wait.
        no_slots = (
            not (impasse.blockers or pool.elastic or jobs.first.flocks)
            and pool.vouches.completeness
        )
        yield jobs.suspicion(
            also_read=[] if jobs.first.on_schedd else read,
            confidence="probable" if may_come else "confirmed",
            describe=partial(_describe, jobs, impasse, may_come, unread),
            owned=jobs.owned(ascii(_cause(jobs.first)), machine_at_fault=no_slots),
        )


def _stuck(pool: Snapshot, grace: int) -> Iterator[Judgement]:
    return (j for j in pool.idle.judgements if j.impasse and j.kind.idle_for[0] >= grace)


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    yield from idle_jobs.unjudged_on_slots(pool, grace)
    if not pool.complete_collectors():
        stuck = _stuck(pool, grace)
        reason = "may fit a slot that no collector lists yet"
        yield from idle_jobs.jobs_that((reason, each) for each in stuck if not each.on_schedd)


def why(impasse: Impasse) -> str:
    """Returns the blocking clauses as part of a sentence, each with what the pool has instead."""
    if not impasse.blockers:
        return "the collector lists no slot at all"
    parts = [_blocked(b, impasse.machine) for b in impasse.blockers if not b.conflicts]
    if rivals := [b for b in impasse.blockers if b.conflicts]:
        each = " and ".join(f"{_quoted(b)} ({b.reason})" for b in rivals[:_QUOTED])
        parts.insert(0, f"{each} are never met by the same slot")
    more = f", and {counted(len(parts) - _QUOTED, 'more clause')}" if len(parts) > _QUOTED else ""
    return ", and ".join(parts[:_QUOTED]) + more


def _cause(judgement: Judgement) -> tuple[bool, list[str]]:
    blockers = judgement.impasse.blockers if judgement.impasse else ()
    return judgement.on_schedd, sorted(blocker.clause for blocker in blockers)


def _quoted(blocker: Blocker) -> str:
    return f"`{shortened(blocker.clause, _LONGEST_CLAUSE)}`"


def _blocked(blocker: Blocker, machine: str) -> str:
    if blocker.side == "job":
        return f"{_quoted(blocker)} fails ({blocker.reason})"
    who = "its schedd" if blocker.side == "schedd" else machine
    return f"{who} refuses it by {_quoted(blocker)} ({blocker.reason})"


def _describe(
    jobs: WaitingJobs, impasse: Impasse, may_come: bool, unread: Sequence[str]
) -> Description:
    if jobs.first.on_schedd:
        outlook = "its schedd cannot start it"
    elif unread:
        outlook = f"there is no such slot, unless only collector {' or '.join(unread)} knows of it"
    elif may_come:
        outlook = "there is no such slot at present"
    else:
        outlook = "even an empty pool could not run it"
    idle = ages.growing(jobs.kind.idle_for[0])
    return Description(
        summary=f"{jobs.label} has been idle for {idle}, and {outlook}: {why(impasse)}.",
        actions=list(_actions(jobs, impasse)) or [_SUBMIT_AGAIN],
        verify=[Inspect(_MAY_COME, (jobs.better_analyze(),))] if may_come else [],
        evidence=jobs.evidence
        | {
            "blocking_clauses": [blocker.clause for blocker in impasse.blockers],
            "reasons": [
                {"clause": blocker.clause, "of": blocker.side, "reason": blocker.reason}
                for blocker in impasse.blockers
            ],
        },
        age=jobs.kind.idle_for[0],
    )


def _actions(jobs: WaitingJobs, impasse: Impasse) -> Iterator[AnyAction]:
    if any(each.side == "job" and is_pin(each.clause) for each in impasse.blockers):
        # Without that clause it could run anywhere, and what else blocks it depends on the machine.
        yield Inspect(
            "Correct the name of the machine or slot in the job's Requirements and in its\n"
            "submit file, or bring that machine back. To list the names",
            ("condor_status -af Machine Name",),
        )
    else:
        oldest_first = sorted(jobs.judgements, key=lambda each: each.kind.seniority)
        by_edit = gather((_edit(each.impasse or impasse), each) for each in oldest_first)
        edits = [(edit, alike) for edit, alike in by_edit.items() if edit]
        for edit, alike in edits[:_EDITS_SHOWN]:
            yield EditJobs(_ASK_FOR_LESS, *replace(jobs, judgements=alike).selection, edit)
        yield from [_OTHERS] * (len(edits) > _EDITS_SHOWN)
    if refusals := [blocker for blocker in impasse.blockers if blocker.side != "job"]:
        where = "the submit host" if refusals[0].side == "schedd" else impasse.machine
        yield Inspect(
            "Give the job what the refusing clause wants, or change that clause on\n"
            f"{where} and run condor_reconfig. To see both sides",
            (jobs.better_analyze("-reverse"),),
        )


def _edit(impasse: Impasse) -> tuple[tuple[str, str], ...]:
    # A request must be lowered, and not only its clause removed, since slots test it too.
    own = [blocker for blocker in impasse.blockers if blocker.side == "job"]
    edits = [blocker.lower for blocker in own if blocker.lower]
    if len(edits) < len(own) and len(impasse.relaxed) <= _LONGEST_COMMAND:
        edits.append(("Requirements", impasse.relaxed))
    return tuple(edits)


CHECK = Check(
    name="unmatchable_job",
    title="No slot can run these jobs",
    suspect=suspect,
    reads=("schedd", "collector"),
    grace=900,
    analysis="idle_jobs",
    unjudged=_unjudged,
)
