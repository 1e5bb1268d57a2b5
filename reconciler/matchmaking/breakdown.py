"""Counts the slots that meet each clause of one job."""

from itertools import islice

from reconciler.matchmaking.certainty import changes
from reconciler.matchmaking.expressions import readable
from reconciler.matchmaking.judge import Judge
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.policy import added_by_schedd
from reconciler.matchmaking.slots import resources
from reconciler.matchmaking.trial import Test, Trial
from reconciler.model.idle import Breakdown, ClauseCount, JobKind, Side

# Slots enough to tell what the free cores lack.
_SAMPLE = 1000


def break_down(judge: Judge, kind: JobKind) -> Breakdown:
    own_table = judge.schedd_table(kind)
    added = added_by_schedd(kind, as_classad(kind.attributes, kind.clock))
    trial = judge.trial(kind, own_table or judge.emptied, added)
    count, rows, left = trial.table.count, [], list(trial.everywhere)
    for test in trial.tests:
        left = list(trial.meeting([test], left))
        counts = count(trial.meeting([test])), count(left)
        rows.append(ClauseCount(readable(test.clause), "job", *counts, _uncertainty(test)))
    accepting = set(filter(trial.accepts, trial.everywhere))
    counts = count(accepting), count(accepting.intersection(left))
    side: Side = "schedd" if own_table else "machine"
    rows.append(ClauseCount(f"the {side}'s START and limits accept the job", side, *counts))
    slots = count(trial.everywhere)
    if own_table:
        return Breakdown(slots=slots, clauses=rows, free=0)

    suitable = {
        name for slot in left if slot in accepting for name in trial.table.slots[slot].slots
    }
    now = judge.trial(kind, judge.free, added)
    free = now.table.count(now.matches())
    short_of = [] if free else _short_of(now, suitable)
    return Breakdown(slots=slots, clauses=rows, free=free, short_of=short_of)


def _uncertainty(test: Test) -> str:
    if not test.doubts:
        return ""
    return "can change" if all(map(changes, test.doubts)) else "cannot be judged from the ads"


def _short_of(now: Trial, suitable: set[str]) -> list[str]:
    """The fewest resources that any suitable slot with enough free cores lacks."""
    slots = now.table.slots
    candidates = (slot for slot in now.everywhere if not suitable.isdisjoint(slots[slot].slots))
    shortages = []
    for slot in islice(candidates, _SAMPLE):
        failing = [*(test for test in now.tests if not test.holds(slot)), *now.refusals(slot)]
        read = frozenset[str]().union(*(test.reads for test in failing))
        lacking = [name for name in resources(slots[slot].attributes) if name.lower() in read]
        if lacking and "cpus" not in read:
            shortages.append(lacking)
    return min(shortages, key=len, default=[])
