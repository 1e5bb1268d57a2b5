import pytest
from classad2 import ClassAd, ExprTree

from reconciler.checks.common.interrupted_jobs import INTERRUPTED
from reconciler.checks.held_job import CHECK
from reconciler.cycle import policy
from tests.support.interrupted import job, pool_of
from tests.support.snapshots import ago

MEMORY = "Job {0}.0 on slot{0}@ep{0} used {0}00 MB of /home/{0}: over its memory limit"
RELEASED = {
    "status": 1,
    "hold_code": None,
    "last_hold_code": 3,
    "holds": 5,
    "shadow_starts": 5,
    "seconds_on_slots": 500,
    "release_reason": "The job attribute PeriodicRelease expression 'true' evaluated to TRUE",
}


def held(number=0, seconds=600, **fields):
    usual = {
        "status": 5,
        "last_status": 2,
        "entered_status": ago(seconds),
        "last_slot": "slot1@ep1",
    }
    return job(number, **usual | {"hold_code": 12, "hold_subcode": 2} | fields)


def found(jobs, **pool):
    pool = pool_of(jobs, **pool)
    return policy.graded(CHECK.suspect(pool, CHECK.grace), CHECK, pool)


def sizes(jobs):
    return sorted(each.describe().evidence["jobs"] for each in found(jobs))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [1]),
        ({"seconds": 59}, []),
        ({"server_time": 0}, [1]),
        *(({"hold_code": code}, []) for code in (1, 15, 16, None)),
        ({"hold_code": 0}, [1]),
        ({"hold_code": 999}, [1]),
        ({"withheld": True}, []),
        ({"cluster": 2}, []),
        ({"seconds": 1, "holds": 5, "shadow_starts": 5}, [1]),
        (RELEASED, [1]),
        (RELEASED | {"holds": 4}, []),
        (RELEASED | {"shadow_starts": 11}, []),
        (RELEASED | {"last_hold_code": 1}, []),
        (RELEASED | {"release_reason": "via condor_release (by user alice)"}, []),
        (RELEASED | {"seconds": 2 * 86_400}, []),
        (RELEASED | {"status": 2, "started": ago(300)}, [1]),
        (RELEASED | {"status": 2, "started": ago(400)}, []),
    ],
)
def test_which_jobs_count(fields, expected):
    assert sizes([held(**fields)]) == expected


@pytest.mark.parametrize(
    ("ad", "asked_for"),
    [
        ({"JobStatus": 5, "HoldReasonCode": 12}, True),
        ({"JobStatus": 5, "HoldReasonCode": 16, "NumShadowStarts": 9}, False),
        ({"JobStatus": 1, "NumHolds": 5}, True),
        ({"JobStatus": 6, "NumShadowStarts": 5}, True),
        ({"JobStatus": 2, "NumShadowStarts": 4}, False),
        ({"JobStatus": 4, "NumShadowStarts": 9}, False),
    ],
)
def test_which_jobs_the_schedd_picks(ad, asked_for):
    assert (ExprTree(INTERRUPTED.constraint).eval(ClassAd(ad)) is True) == asked_for


def test_jobs_that_were_held_just_now_count_with_an_older_one_like_them():
    assert sizes([held(0), held(1, seconds=1), held(2, seconds=1, hold_code=13)]) == [2]


def test_each_owner_and_errno_is_a_finding():
    assert sizes([held(0), held(1), held(2, owner="bob"), held(3, hold_subcode=28)]) == [1, 1, 2]


def test_the_sites_policies_are_told_apart_by_their_words_alone():
    memory = [held(n, hold_code=26, hold_reason=MEMORY.format(n)) for n in range(3)]
    assert sizes([*memory, held(9, hold_code=26, hold_reason="Ran for too long")]) == [1, 3]


@pytest.mark.parametrize(
    "fields",
    [
        lambda n: {"hold_code": 26, "hold_reason": "x" * n},
        lambda n: {"hold_code": 3, "hold_subcode": n},
        lambda n: {"hold_code": 1000 + n},
        lambda n: {"hold_subcode": 256 * n},
    ],
)
def test_an_owner_cannot_make_a_finding_of_each_job(fields):
    assert sizes([held(n, **fields(n)) for n in range(1, 501)]) == [500]


def test_a_group_that_grows_between_the_looks_is_the_same_suspicion():
    [few], [many] = (found(map(held, range(count))) for count in (2, 200))
    assert (few.key, few.signature) == (many.key, many.signature)


def six(**fields):
    return [held(n, **{"owner": "alice" if n < 3 else "bob"} | fields) for n in range(6)]


@pytest.mark.parametrize(
    ("jobs", "machines", "blamed"),
    [
        (six(), ["ep1", "ep2"], "ep1"),
        (six(owner="alice"), ["ep1", "ep2"], None),
        (six(hold_code=34), ["ep1", "ep2"], None),
        (six(last_status=1), ["ep1", "ep2"], None),
        ([*six(), held(6, last_slot="slot1@ep2")], ["ep1", "ep2"], None),
        (six(), ["ep1"], None),
        (six(), ["ep2", "ep3"], None),
    ],
)
def test_a_machine_is_at_fault_only_if_the_holds_of_two_owners_share_it(jobs, machines, blamed):
    graded = {(each.severity, each.describe().machine) for each in found(jobs, machines=machines)}
    assert graded == {("warning" if blamed else "notice", blamed)}


def test_three_owners_with_one_cause_are_a_warning():
    jobs = [held(n, owner=name) for n, name in enumerate(("alice", "bob", "carol"))]
    graded = sorted(each.severity for each in found([*jobs, held(9, hold_code=13)]))
    assert graded == ["notice", "warning", "warning", "warning"]
