"""A job stays idle because no slot could run it, even if the pool were empty."""

from collections.abc import Iterator, Sequence
from functools import partial

from reconciler.checks import idle_jobs, remedies
from reconciler.checks.check import Check
from reconciler.checks.idle_jobs import Alike
from reconciler.matchmaking.expressions import is_pin
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.idle import Blocker, Impasse, Judgement
from reconciler.model.snapshot import Snapshot
from reconciler.model.text import command, comment, counted, duration, shortened

_QUOTED = 5
_LONGEST_CLAUSE = 300
_LONGEST_COMMAND = 4000


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    read = [collector.source for collector in pool.collectors.values() if collector.ok]
    # A slot that fits may be known only to a collector that was not read.
    unread = sorted(name for name, collector in pool.collectors.items() if not collector.ok)
    stuck = (each for each in _stuck(pool, grace) if read or each.on_schedd)
    for jobs in idle_jobs.alike(stuck, _cause, grace):
        impasse = jobs.first.impasse
        assert impasse
        may_come = not jobs.first.on_schedd and (
            pool.elastic or jobs.first.flocks or pool.from_files or not impasse.blockers or unread
        )
        yield jobs.suspicion(
            also_needs=[] if jobs.first.on_schedd else read,
            confidence="probable" if may_come else "confirmed",
            explain=partial(_explain, jobs, impasse, bool(may_come), unread),
        )


def _stuck(pool: Snapshot, grace: int) -> Iterator[Judgement]:
    return (j for j in pool.idle.judgements if j.impasse and j.kind.idle_for[0] >= grace)


def _unjudged(pool: Snapshot) -> Iterator[str]:
    yield from idle_jobs.unjudged_on_slots(pool)
    if not any(collector.ok for collector in pool.collectors.values()):
        stuck = _stuck(pool, pool.idle.graces.get("unmatchable_job", 0))
        reason = "may fit a slot that no collector lists yet"
        yield from idle_jobs.jobs_that((reason, each) for each in stuck if not each.on_schedd)


def why(impasse: Impasse) -> str:
    """The blocking clauses, each with what the pool offers instead."""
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


def _explain(jobs: Alike, impasse: Impasse, may_come: bool, unread: Sequence[str]) -> Explanation:
    if jobs.first.on_schedd:
        verdict = "its schedd cannot start it"
    elif unread:
        verdict = f"there is no such slot, unless only collector {' or '.join(unread)} knows of it"
    elif may_come:
        verdict = "there is no such slot at present"
    else:
        verdict = "even an empty pool could not run it"
    idle = duration(jobs.kind.idle_for[0])
    return Explanation(
        summary=f"{jobs.label} has been idle for {idle}, and {verdict}: {why(impasse)}.",
        remedy=_remedy(jobs, impasse),
        verify=remedies.lines(
            comment("Such a slot may exist elsewhere, or come later. To verify (read only):"),
            jobs.on_oldest("condor_q", "-better-analyze"),
        ),
        evidence=jobs.evidence
        | {
            "blocking_clauses": [blocker.clause for blocker in impasse.blockers],
            "reasons": [
                {"clause": blocker.clause, "of": blocker.side, "reason": blocker.reason}
                for blocker in impasse.blockers
            ],
        },
        schedd=jobs.kind.schedd,
    )


def _remedy(jobs: Alike, impasse: Impasse) -> str:
    lines = []
    if any(each.side == "job" and is_pin(each.clause) for each in impasse.blockers):
        # Without that clause it could run anywhere, and what else blocks it depends on the machine.
        lines += [
            comment("Correct the name of the machine or slot in the job's Requirements and in its"),
            comment("submit file, or bring that machine back. To list the names (read only):"),
            command("condor_status", "-af", "Machine", "Name"),
        ]
    elif edits := _edits(impasse.blockers, impasse.relaxed):
        lines += [
            comment("On the submit host, as the owner or root, and only if the job can do without"),
            comment("what it asked for, ask for less. Correct the submit file too."),
            *(jobs.on_jobs("condor_qedit", *edit) for edit in edits),
        ]
        if jobs.count > len(jobs.kind.jobs):
            lines.append(comment("The other jobs like it need the same change."))
    if refusals := [blocker for blocker in impasse.blockers if blocker.side != "job"]:
        where = "the submit host" if refusals[0].side == "schedd" else impasse.machine
        lines += [
            comment("Give the job what the refusing clause wants, or change that clause on"),
            comment(f"{where} and run condor_reconfig. To see both sides (read only):"),
            jobs.on_oldest("condor_q", "-better-analyze", "-reverse"),
        ]
    return remedies.lines(*lines) or comment("Correct the job's Requirements and submit it again.")


def _edits(blockers: Sequence[Blocker], relaxed: str) -> list[tuple[str, str]]:
    """A request must be lowered, and not only its clause removed, since slots test it too."""
    own = [blocker for blocker in blockers if blocker.side == "job"]
    edits = [blocker.lower for blocker in own if blocker.lower]
    if len(edits) < len(own) and len(relaxed) <= _LONGEST_COMMAND:
        edits.append(("Requirements", relaxed))
    return edits


CHECK = Check(
    name="unmatchable_job",
    title="No slot can run these jobs",
    suspect=suspect,
    reads=("schedd", "collector"),
    grace=900,
    analysis="idle_jobs",
    unjudged=_unjudged,
)
