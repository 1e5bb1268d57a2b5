"""Which policies close a slot to every job."""

import pytest

from reconciler.matchmaking.refusals import refusals

SLOT = {
    "requirements": "START && WithinResourceLimits",
    "withinresourcelimits": "MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory",
    "state": '"Unclaimed"',
    "memory": "0",
    "keyboardidle": "0",
    "ok": "false",
}


def refused(start, **more):
    return [(each.clause, each.values) for each in refusals(SLOT | {"start": start} | more)]


@pytest.mark.parametrize(
    ("start", "clause", "values"),
    [
        ("false", "START", {"START": "false"}),
        ("error", "START", {"START": "error"}),
        ("Ok =?= true && TARGET.RequestCpus < 9", "Ok =?= true", {"Ok": "false"}),
        ("MY.Mounted", "MY.Mounted", {"Mounted": "undefined"}),
        ("NODE_IS_HEALTHY =?= true", None, {"NODE_IS_HEALTHY": "undefined"}),
        ("Memory > 100", None, {"Memory": "0"}),
        ("(Ok && TARGET.Short) || (Ok && KeyboardIdle > 5)", None, {"Ok": "false"}),
    ],
)
def test_a_clause_that_no_job_can_meet_is_named_with_its_values(start, clause, values):
    assert refused(start) == [(clause or start, values)]


@pytest.mark.parametrize(
    "start",
    [
        "true",
        'TARGET.Project =?= "cms"',
        'Project =?= "cms"',
        "TARGET.Ok =?= true",
        'Ok || TARGET.Owner =?= "admin"',
        'ifThenElse(Project =?= "cms", true, Ok)',
        "KeyboardIdle > 900",
        "MY.KeyboardIdle =!= undefined && MY.KeyboardIdle > 900",
        "time() < 5",
        "isInteger(CurrentTime) && ClockMin =?= 5",
        "random(9) =?= 99",
        'eval("Project") =?= "cms"',
        'SubmitterGroup =?= "physics"',
        "(" * 300 + "Ok" + ")" * 300,
    ],
)
def test_a_slot_that_some_job_could_get_some_day_is_not_closed(start):
    assert refused(start) == []


def test_a_machine_whose_jobs_use_up_what_its_policy_asks_for_is_only_full():
    assert refused("Memory > 100", numdynamicslots="3") == []


def test_a_failed_health_check_counts_even_if_it_tests_the_load():
    health = "min({ TotalLoadAvg < 50,1 })"
    slot = {"requirements": "Healthy && START", "healthy": health, "totalloadavg": "70"}

    assert refused("true", **slot) == [(health, {"TotalLoadAvg": "70"})]
    assert refused("true", **slot | {"totalloadavg": "7"}) == []


def test_a_slot_that_shuts_down_or_that_its_owner_has_switched_off_is_not_closed():
    assert refused("false", requirements="false") == []
    assert refused("false", state='"Owner"') == []
    assert refused("Ok", state='"Owner"') == [("Ok", {"Ok": "false"})]
