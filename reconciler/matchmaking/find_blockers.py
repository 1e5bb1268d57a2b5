"""Finds the clauses to blame for a job that no slot matches."""

from collections.abc import Sequence
from itertools import islice

from reconciler.matchmaking import blocker_reasons
from reconciler.matchmaking.clauses import join
from reconciler.matchmaking.evaluation import Test, Trial
from reconciler.matchmaking.expressions import is_pin, readable
from reconciler.model.idle import Blocker, Impasse, Side


def find_impasse(trial: Trial, other_side: Side) -> Impasse:
    """Keeps each clause that can be met along with those already kept, and blames the rest.

    Clauses that name a machine go first, so that what fails on that machine is blamed.
    """
    if not trial.table.slots:
        return Impasse(blockers=())
    pins = [test for test in trial.tests if is_pin(test.clause)]
    # condor_submit appends its own clauses, and the user's are likelier to be at fault.
    others = [test for test in reversed(trial.tests) if test not in pins]
    kept: list[Test] = []
    for test in pins + others:
        if trial.any_meets([*kept, test]):
            kept.append(test)
    failing = [test for test in trial.tests if test not in kept]
    pinned = list(trial.meeting(test for test in pins if test in kept))
    unpinned = [test for test in kept if test not in pins]

    blockers: dict[str, Blocker] = {}
    for test in failing:
        among, rivals = (trial.everywhere, kept) if test in pins else (pinned, unpinned)
        if trial.any_meets([test], among):
            for each in (test, *_in_conflict(trial, test, rivals, among)):
                blockers[each.clause] = blocker_reasons.of_conflict(trial, each, among)
        else:
            blockers[test.clause] = blocker_reasons.of_job_clause(trial, test, among, other_side)
    slot, refusals = _least_refusing(trial, kept, failing)
    refused = [blocker_reasons.of_refusal(trial, test, slot, other_side) for test in refusals]
    return Impasse(
        blockers=[*(blockers[t.clause] for t in trial.tests if t.clause in blockers), *refused],
        machine=trial.table.slots[slot].machine,
        relaxed=readable(join([test.clause for test in trial.tests if test in kept])),
    )


def _in_conflict(trial: Trial, test: Test, rivals: list[Test], among: Sequence[int]) -> list[Test]:
    """Returns the fewest other clauses that together exclude every slot that meets this one."""
    slots, needed = list(trial.meeting([test], among)), list(rivals)
    for rival in rivals:
        without = [each for each in needed if each is not rival]
        if not trial.any_meets(without, slots):
            needed = without
    return needed


def _least_refusing(trial: Trial, kept: list[Test], failing: list[Test]) -> tuple[int, list[Test]]:
    """Returns the slot that meets the kept clauses and has the fewest against the job."""
    # A slot also tests each request itself, which would report the same fault twice.
    too_large = {name for test in failing for name in test.reads if name.startswith("request")}
    repeated = {(name, name.removeprefix("request")) for name in too_large}
    best: tuple[int, list[Test]] | None = None
    for slot in trial.meeting(kept):
        others = (t for t in trial.refusals(slot) if not any(map(t.reads.issuperset, repeated)))
        refusals = list(islice(others, len(best[1]) if best else None))
        if best is None or len(refusals) < len(best[1]):
            best = slot, refusals
        if not refusals:
            break
    assert best
    return best
