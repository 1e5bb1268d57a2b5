"""Counts the slots that meet each clause of one job, and finds what it waits for."""

from collections.abc import Mapping, Sequence
from itertools import islice

from classad2 import ClassAd

from reconciler.matchmaking import blocker_reasons, policy
from reconciler.matchmaking.certainty import changes
from reconciler.matchmaking.evaluation import Test, Trial
from reconciler.matchmaking.expressions import brief, readable
from reconciler.matchmaking.judge import Judge
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.slots import SlotKind, resources
from reconciler.model.idle import Breakdown, ClauseCount, JobKind, Side

# Enough slots to tell what the free cores lack, or what stands in the job's way.
_SAMPLE = 1000
_LONGEST_CLAUSE = 300


def break_down(judge: Judge, kind: JobKind) -> tuple[Breakdown | None, list[str]]:
    job = as_classad(kind.attributes, kind.clock)
    if (table := judge.table_for(kind, job)) is None:
        return None, []
    added = policy.added_by_schedd(kind, job, judge.policy_of(kind))
    trial = judge.trial(kind, table, tuple(added))
    count, rows, left = table.count, [], list(trial.everywhere)
    for test in trial.tests:
        left = list(trial.meeting([test], left))
        counts = count(trial.meeting([test])), count(left)
        rows.append(ClauseCount(readable(test.clause), "job", *counts, _uncertainty(test)))
    accepting = set(filter(trial.accepts, trial.everywhere))
    able = [slot for slot in left if slot in accepting]
    side: Side = "schedd" if policy.runs_on_schedd(job) else "machine"
    last = f"the {side}'s START and limits accept the job"
    rows.append(ClauseCount(last, side, count(accepting), count(able)))

    present = judge.trial(kind, judge.at_present(table), tuple(added))
    obstacle = _obstacle(present, able or list(judge.trial(kind, table).matches()), added, side)
    slots = count(trial.everywhere)
    if side == "schedd":
        return Breakdown(slots=slots, clauses=rows, free=0, obstacle=obstacle), []

    # Each collector lists every slot.
    suitable = {name: table.slots[slot] for slot in able for name in table.slots[slot].slots}
    now = judge.trial(kind, judge.free, tuple(added))
    free, parallel = now.table.count(now.matches()), policy.is_parallel(job)
    breakdown = Breakdown(
        slots=slots,
        clauses=rows,
        free=free,
        short_of=[] if free else _short_of(now, set(suitable)),
        obstacle=obstacle,
        nodes=policy.number(job, "MinHosts") if parallel else 0,
        room_for_nodes=sum(_room(job, slot) for slot in suitable.values()) if parallel else 0,
    )
    return breakdown, list(suitable)


def _uncertainty(test: Test) -> str:
    if not test.doubts:
        return ""
    return "can change" if all(map(changes, test.doubts)) else "cannot be judged from the ads"


def _obstacle(present: Trial, able: Sequence[int], added: Mapping[str, str], side: Side) -> str:
    """Returns "" if on one of these slots every clause was tried and holds, or else what fails."""
    slots = present.table.slots
    if not (usable := [slot for slot in able if not slots[slot].closed]):
        reasons = sorted({slots[slot].closed for slot in able})
        return f"the slots that could run it {' or '.join(reasons)}" if able else ""
    # A deferral window is explained separately.
    tests = [test for test in present.tests if not policy.is_deferral_clause(test.clause)]
    if any(map(present.accepts, present.meeting(tests, usable))):
        return ""
    failures = ((slot, present.failures(slot, tests)) for slot in usable[:_SAMPLE])
    slot, failing = min(failures, key=lambda pair: len(pair[1]))
    test = max(failing, key=lambda test: test.is_tried(slot))
    clause = added.get(test.clause) or f"`{brief(test.clause, _LONGEST_CLAUSE)}`"
    if test not in tests:
        clause = f"{'its schedd' if side == 'schedd' else slots[slot].machine}'s {clause}"
    if test.is_tried(slot):
        facts = blocker_reasons.values_read(present, test, slot)
        return f"{clause} is not met at present" + (f" ({facts})" if facts else "")
    cut = ", since the slots' ads are cut down" if slots[slot].cut_down else " from the ads"
    return f"{clause} could not be tried{cut}"


def _room(job: ClassAd, slot: SlotKind) -> int:
    """Returns how many nodes of the job an empty slot could hold."""
    if slot.attributes.get("partitionableslot") != "true":
        return 1
    return min(
        (
            int(amount) // wanted
            for name in resources(slot.attributes)
            if (amount := slot.attributes.get(name.lower(), "")).isdecimal()
            and (wanted := policy.number(job, f"Request{name}")) > 0
        ),
        default=policy.number(job, "MinHosts"),
    )


def _short_of(now: Trial, suitable: set[str]) -> list[str]:
    """Returns the fewest resources that a suitable slot with enough free cores lacks."""
    slots = now.table.slots
    candidates = (slot for slot in now.everywhere if not suitable.isdisjoint(slots[slot].slots))
    shortages = []
    for slot in islice(candidates, _SAMPLE):
        failing = now.failures(slot, now.tests)
        read = {name.removeprefix("available") for test in failing for name in test.reads}
        lacking = [name for name in resources(slots[slot].attributes) if name.lower() in read]
        if lacking and "cpus" not in read:
            shortages.append(lacking)
    return min(shortages, key=len, default=[])
