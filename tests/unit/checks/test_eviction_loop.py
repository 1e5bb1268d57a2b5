import pytest
from msgspec import json

from reconciler.checks import eviction_loop, held_job, restart_loop
from reconciler.cycle import policy
from reconciler.model.memory import Memory
from tests.support.interrupted import job, pool_of
from tests.support.snapshots import ago

CHECK = eviction_loop.CHECK
RUNNING = {"status": 2, "started": ago(100), "executing_since": ago(99)}


def evicted(number=0, times=10, **fields):
    """Idle after this many runs of an hour."""
    runs = {"executions": times, "shadow_starts": times, "seconds_on_slots": 3600 * times}
    last = {"last_slot": "slot1@ep1", "last_vacated": ago(60), "memory_in_use": 0}
    usual = {"status": 1, "entered_status": ago(60), "committed_slot_seconds": 0}
    return job(number, **runs | last | usual | fields)


def found(*jobs, check=CHECK, earlier=()):
    """What is suspected after a cycle for each of the `earlier` ads, with restarts between."""
    memory = Memory()
    for ad in earlier:
        state = CHECK.remember(pool_of([ad], memory=memory))
        memory = Memory(states={CHECK.name: json.decode(json.encode(state))})
    pool = pool_of(jobs, memory=memory)
    return policy.graded(check.suspect(pool, check.grace or 0), check, pool)


@pytest.mark.parametrize(
    ("fields", "is_loop"),
    [
        ({"times": 5}, True),
        ({"times": 4}, False),
        (RUNNING | {"times": 5}, False),
        (RUNNING | {"times": 6}, True),
        (RUNNING | {"started": ago(4 * 3600)}, False),
        ({"seconds_on_slots": 1799}, False),
        ({"times": 7, "holds": 3}, False),
        ({"entered_status": ago(2 * 86_400)}, False),
        ({"checkpoint": 0}, False),
        ({"committed_seconds": 600}, False),
        ({"transfers_when": "ON_EXIT_OR_EVICT"}, False),
        ({"completions": 1}, False),
        ({"committed_slot_seconds": None}, False),
        ({"universe": 7}, False),
        ({"status": 5, "hold_code": 12}, False),
    ],
)
def test_which_jobs_loop(fields, is_loop):
    assert len(found(evicted(**fields))) == is_loop


@pytest.mark.parametrize(
    ("fields", "check"),
    [
        ({}, eviction_loop),
        ({"memory_in_use": None}, eviction_loop),
        ({"times": 1000, "seconds_on_slots": 2000}, eviction_loop),
        ({"times": 1000, "seconds_on_slots": 2000, "memory_in_use": None}, restart_loop),
        ({"times": 20, "holds": 10, "last_hold_code": 3}, held_job),
    ],
)
def test_a_job_is_in_one_kind_of_loop(fields, check):
    checks = eviction_loop, restart_loop, held_job
    assert [each for each in checks if found(evicted(**fields), check=each.CHECK)] == [check]


def test_the_cost_counts_each_core_and_the_reason_is_the_commonest():
    counts = {"StartdDraining": 2, "StartdPreemptingClaimRank": 8, "TransferInputError": 9}
    [loop] = found(evicted(cpus=8, vacate_code=1014, vacates_by_reason=counts))
    why = loop.describe()
    assert (why.evidence["core_hours"], why.evidence["vacate_code"]) == (80, 1018)
    assert "RANK preferred another job" in why.summary


def test_the_reason_is_remembered_while_the_next_run_lasts():
    [loop] = found(evicted(**RUNNING), earlier=[evicted(vacate_code=1013)])
    assert loop.describe().evidence["vacate_code"] == 1013


def test_a_job_that_stops_making_checkpoints_loops_from_its_last():
    earlier = [evicted(times=10, checkpoint=3), evicted(times=12, checkpoint=3)]

    assert not found(evicted(times=14, checkpoint=3), earlier=earlier)
    assert not found(evicted(times=15, checkpoint=4), earlier=earlier)
    [loop] = found(evicted(times=15, checkpoint=3), earlier=earlier)
    assert "5 times since its last checkpoint" in loop.describe().summary
    assert loop.describe().evidence["core_hours"] == 5


@pytest.mark.parametrize(("code", "severity"), [(1011, "warning"), (0, "notice")])
def test_three_owners_are_a_warning_only_if_the_reason_is_known(code, severity):
    jobs = (evicted(n, owner=f"user{n}", vacate_code=code) for n in range(3))
    assert [each.severity for each in found(*jobs)] == [severity] * 3


@pytest.mark.parametrize(("owners", "graded"), [(2, ("warning", "ep1")), (1, ("notice", None))])
def test_a_machine_that_evicts_the_jobs_of_two_owners_is_at_fault(owners, graded):
    jobs = (evicted(n, owner=f"user{n % owners}", vacate_code=1011) for n in range(6))
    assert {(each.severity, each.describe().machine) for each in found(*jobs)} == {graded}
