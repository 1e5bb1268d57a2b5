from itertools import count

import pytest
from classad2 import ClassAd, ExprTree

from reconciler.checks import black_hole
from reconciler.checks.common import recent_runs
from reconciler.checks.common.recent_runs import BusySlot, History, RunAd
from reconciler.model.memory import Memory
from reconciler.model.source import Failure, Source, State
from tests.support.snapshots import (
    BUSY,
    ago,
    collector,
    job,
    schedd,
    silent,
    slot,
    snapshot,
    suspicions,
)

AP1 = Source("schedd", "ap1")
_numbers = count()


def ended(number, on, age=90, seconds=1, **fields):
    usual = {"cluster": 7, "owner": "ann", "status": 4, "last_slot": f"slot1@{on}"}
    times = {"started": ago(age), "entered_status": ago(age - seconds)}
    return [RunAd(process=next(_numbers), **usual | times | fields) for _ in range(number)]


def failed(number, on="ep1", **fields):
    return ended(number, on, **{"exit_code": 127} | fields)


def running(number, on="ep2", age=100, **fields):
    return ended(number, on, age, status=2, slot=f"slot1@{on}", **fields)


def pool_of(runs, starts=500, work_for=0):
    """Returns the views and replies of a pool whose ep1 has 8 cores, and a job of this age."""
    used = [slot("slot1_1@ep1", cpus=2, **BUSY)] if work_for else []
    jobs = [job(work_for, slot="slot1_1@ep1")] if work_for else []
    views = collector(slot(cpus=1), *used), schedd(*jobs), silent(state=State.EXCUSED)
    busy = BusySlot("slot1@ep1", starts=starts, cpus=8)
    replies = {
        recent_runs.BUSY: {Source("collector", "cm1"): [busy] if starts else []},
        recent_runs.FINISHED: {AP1: [run for run in runs if run.status != 2]},
        recent_runs.RUNNING: {AP1: [run for run in runs if run.status == 2]},
    }
    return views, replies


def judged(runs, **options):
    views, replies = pool_of(runs, **options)
    found = suspicions(black_hole, *views, replies=replies)
    return [(each.severity, each.confidence) for each in found]


PAGE, WARNING = [("critical", "confirmed")], [("warning", "confirmed")]
BOB = {"owner": "bob", "cluster": 8}
CASES = {
    "its like still run": (failed(10) + running(2), PAGE),
    "its like succeeded": (failed(10) + ended(2, "ep2"), PAGE),
    "killed by a signal": (failed(10, exit_code=0, by_signal=True) + running(2), PAGE),
    "held by the system": (ended(10, "ep1", status=5, hold_code=12) + running(2), PAGE),
    "retried": (failed(10, status=1) + running(2), PAGE),
    "a second black hole": (failed(10) + failed(90, "ep3") + running(2), PAGE),
    "one lucky job": (failed(20) + ended(1, "ep1", 95) + failed(1, age=99) + running(2), PAGE),
    "it did well before": (ended(50, "ep1", 300) + failed(10) + running(2), PAGE),
    "the nodes of a DAG": (failed(10, dag=3) + running(2, cluster=9, dag=3), PAGE),
    "jobs submitted alone": (
        failed(10, cluster_size=1) + running(2, cluster=9, cluster_size=1),
        PAGE,
    ),
    "two owners, whose other jobs are old": (
        failed(5) + failed(5, **BOB) + running(2, age=900) + running(2, age=900, **BOB),
        PAGE,
    ),
    "it has only just begun": (failed(10, age=20) + running(2), WARNING),
    "it has stopped": (failed(10, age=400) + running(2, age=400), WARNING),
    "exit code 0 at once": (ended(10, "ep1") + running(2), WARNING),
    "the others are old": (failed(10) + running(2, age=900), [("warning", "probable")]),
    "too few": (failed(9) + running(2), []),
    "too long ago": (failed(10, age=1300) + running(2), []),
    "nothing to compare with": (failed(50), []),
    "the others have yet to fail": (failed(10, seconds=40) + running(2), []),
    "they fail everywhere": (failed(30) + failed(30, "ep2") + running(2), []),
    "they fail on most machines": (
        failed(10) + failed(1, "ep3") + failed(1, "ep4") + running(2),
        [],
    ),
    "pinned": (failed(30, requirements='Machine == "ep1"') + running(2), []),
    "another cluster does well": (failed(30) + running(2, cluster=9), []),
    "short everywhere": (ended(30, "ep1") + ended(30, "ep2") + running(2), []),
    "held by their owner": (ended(10, "ep1", status=5, hold_code=1) + running(2), []),
    "removed": (failed(10, status=3) + running(2), []),
    "others' jobs do well on it": (
        failed(5, age=80) + ended(5, "ep1", 85, 9, **BOB) + failed(5) + running(2),
        [],
    ),
    "mended": (failed(50) + ended(1, "ep1", 30, 9) + running(2), []),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_made_of_a_machines_runs(case):
    runs, expected = CASES[case]

    assert judged(runs) == expected


def test_failures_that_the_startd_did_not_count_blame_nobody():
    assert judged(failed(50) + running(2), starts=9) == []


def test_one_owners_failures_page_nobody_while_the_machine_serves_another():
    views, replies = pool_of(failed(10) + running(2), work_for=4000)

    [found] = suspicions(black_hole, *views, replies=replies)

    assert found.severity == "warning"
    assert [(each.name, each.cores) for each in found.describe().loss.slots] == [("slot1@ep1", 6)]


def test_a_new_job_that_keeps_running_resolves_it():
    assert judged(failed(50) + running(2), work_for=30) == []


def test_schedds_are_asked_no_more_than_the_evidence_calls_for():
    def asked(runs, starts):
        views, replies = pool_of(runs, starts)
        pool = snapshot(*views, replies=replies)
        return [bool(each.whom(pool)) for each in black_hole.CHECK.follow_ups]

    assert asked([], starts=0) == [False, False, False]
    assert asked(ended(30, "ep1", seconds=20), starts=30) == [True, False, False]
    assert asked(ended(30, "ep1", seconds=20), starts=60) == [True, True, False]
    assert asked(failed(30), starts=30) == [True, False, True]
    everywhere = [*failed(10, f"ep{number}") for number in range(1, 60)]
    assert asked(everywhere, starts=10) == [True, False, False]


def test_a_history_is_read_from_where_the_last_read_ended():
    [new], [last], [old] = ended(1, "ep1", 5), ended(1, "ep1", 50), ended(1, "ep1", 1300)
    views, replies = pool_of([new])
    memory = Memory(states={"black_hole": History({"ap1": [last, old]})})
    pool = snapshot(*views, replies=replies, memory=memory)

    def reads_on(run, left_in_queue="false"):
        ad = ClassAd({"ClusterId": run.cluster, "ProcId": run.process})
        ad["EnteredCurrentStatus"] = run.entered_status
        ad["LeaveJobInQueue"] = ExprTree(left_in_queue)
        return ExprTree(black_hole.CHECK.follow_ups[0].whom(pool)[AP1]).eval(ad)

    assert [reads_on(run) for run in (new, last, old)] == [True, False, False]
    assert reads_on(old, left_in_queue="time() < 5")
    assert black_hole.CHECK.remember(pool).jobs == {"ap1": [new, last]}


def test_a_history_that_cannot_be_read_resolves_nothing_and_fails_no_check():
    views, replies = pool_of([])
    pool = snapshot(*views, replies=replies | {recent_runs.FINISHED: {AP1: Failure.CUT_OFF}})

    assert black_hole.CHECK.not_seen_whole(pool) == {AP1}
    assert not black_hole.CHECK.not_analysed(pool)


@pytest.mark.parametrize(
    ("case", "may_page"),
    [("its like still run", True), ("exit code 0 at once", False), ("it has stopped", False)],
)
def test_its_cores_add_to_the_pools_page_only_if_it_would_page_itself(case, may_page):
    views, replies = pool_of(CASES[case][0])

    [found] = suspicions(black_hole, *views, replies=replies)

    loss = found.describe().loss
    assert loss.slots
    assert loss.may_be_meant is not may_page
