import random

import pytest

from reconciler.matchmaking.clauses import join, split
from reconciler.matchmaking.expressions import readable
from tests.support.expressions import OF_JOB, OF_SLOT, attributes, decidable
from tests.support.matchmaking import NOW, ad, errs, judge, slot

IN_USE = {
    "PartitionableSlot": "true",
    "MachineResources": '"Cpus Memory GPUs"',
    "Cpus": 1,
    "TotalSlotCpus": 8,
    "Memory": 100,
    "TotalSlotMemory": 32_768,
    "GPUs": 0,
    "TotalSlotGPUs": 1,
    "AvailableGPUs": "{}",
}


def reasons(job, *slots):
    impasse = judge(job, *slots).impasse
    return impasse and {blocker.clause: blocker.reason for blocker in impasse.blockers}


def test_blames_what_blocks_and_nothing_else():
    """The library's own match of whole ads is the oracle, except that it folds no errors."""
    rng, verdicts = random.Random(2), []
    for _ in range(1500):
        text = join([decidable(rng, OF_JOB, OF_SLOT, 1) for _ in range(3)])
        job = attributes(rng, OF_JOB) | {"Requirements": text}
        slots = [slot(f"ep{n}", **attributes(rng, OF_SLOT)) for n in range(4)]
        clauses = [readable(each) for each in split(repr(ad(**job).lookup("Requirements")))]
        if any(errs(clause, ad(**job), ad(**each)) for clause in clauses for each in slots):
            continue

        def matches(without, job=job, slots=slots, clauses=clauses):
            relaxed = ad(**job | {"Requirements": join([c for c in clauses if c not in without])})
            return any(relaxed.symmetricMatch(ad(**each)) for each in slots)

        impasse = judge(job, *slots).impasse
        verdicts.append(impasse is None)
        assert matches(()) == (impasse is None), text
        if impasse:
            blamed = {blocker.clause for blocker in impasse.blockers}
            removed = set(clauses) - set(split(impasse.relaxed))
            assert removed <= blamed, text
            assert matches(removed), text
            assert not any(matches(removed - {clause}) for clause in removed), text
            assert removed == blamed or any(b.conflicts for b in impasse.blockers), text
    assert min(verdicts.count(True), verdicts.count(False)) > 30


@pytest.mark.parametrize(
    "requirements",
    [
        "Memory >= 32768 && Cpus >= 8",
        "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1",
        "SubmitterUserPrio < 5",
        "TARGET.LoadAvg < 0",
        'eval("Memory") > 5',
        'TARGET["Memory"] > 5',
        "TARGET.MY.Memory > 5",
        "other.Memory > 5",
        ".Memory > 5",
        "[ v = Memory ].v > 5",
        '"a" > 1 || Memory < 0 || true',
        'MY.Arguments == "x"',
        f"time() > {NOW + 5}",
    ],
)
def test_what_may_yet_be_true_is_never_blamed(requirements):
    job = {"Requirements": requirements, "RequireGPUs": "Capability > 7"}
    assert judge(job, slot(**IN_USE, LoadAvg=1)).impasse is None


@pytest.mark.parametrize(
    "closed",
    [
        {"Requirements": "false", "State": '"Preempting"'},
        {"Start": "false", "Draining": "true"},
        {"Start": "false", "State": '"Owner"'},
        {"Start": "KeyboardIdle > 900", "KeyboardIdle": 1},
        {"Offline": "true"},
        {"LastHeardFrom": NOW - 1500},
    ],
)
def test_a_slot_that_is_closed_for_now_could_run_it_and_is_not_free(closed):
    judgement = judge({"Requirements": "true"}, slot(**closed))
    assert (judgement.impasse, judgement.free_slot) == (None, None)


def test_a_slot_is_free_since_it_last_changed():
    def matched_for(requirements="true", **attributes):
        return judge({"Requirements": requirements}, slot(**attributes)).free_slot.matched_for

    slow_clock = {"MyCurrentTime": NOW - 960, "LastHeardFrom": NOW - 60}
    assert matched_for() == 1000
    assert matched_for(**slow_clock) == 100
    assert matched_for(**IN_USE, NumDynamicSlotsTime=NOW - 7) == 7
    assert matched_for(**IN_USE) == 0
    assert matched_for(f"time() > {NOW - 5}") == 0


def test_a_request_is_blamed_once_though_the_slot_tests_it_too():
    limits = slot(**IN_USE, Start="TARGET.RequestMemory <= MY.Memory")
    job = {"Requirements": "TARGET.Memory >= RequestMemory", "RequestMemory": 65_536}
    assert reasons(job, limits) == {job["Requirements"]: "asks 64 GB, the largest is 32 GB"}


@pytest.mark.parametrize(
    ("clause", "reason"),
    [
        ('OpSys == "WINDOWS"', 'OpSys is "FREEBSD" or "LINUX"'),
        ("8 < Cpus", "asks 8, the largest is 4"),
        ("MY.Ready", "the job does not define Ready"),
        ("Tries < 3", "it is false from the job's own attributes; the job's Tries is 3"),
        ('Machine == "lokce"', "no machine lokce; did you mean locke.example.org?"),
        ('Machine == "zeno"', "no machine zeno"),
    ],
)
def test_says_what_the_pool_offers(clause, reason):
    slots = (
        slot("locke.example.org", OpSys='"LINUX"', Cpus=4),
        slot("hume.example.org", OpSys='"FREEBSD"', Cpus=2),
    )
    assert reasons({"Requirements": f"Cpus > 0 && {clause}", "Tries": 3}, *slots) == {
        clause: reason
    }


def test_shunning_a_machine_is_no_pin():
    job = {"Requirements": 'Machine != "ep1" && HasTape'}
    assert reasons(job, slot(HasTape="true"), slot("ep2")).keys() == {'Machine != "ep1"', "HasTape"}


def test_names_the_machine_that_objects_least():
    slots = slot(Start="A && B"), slot("ep2", Start="false"), slot("ep3", Start="C && D")
    assert reasons({"Requirements": "true"}, *slots) == {"START = false": "it refuses every job"}


def test_a_slot_between_jobs_still_refuses_by_its_start():
    evicting = slot(Requirements="false", State='"Preempting"', Start="TARGET.Project")
    assert reasons({"Requirements": "true"}, evicting).keys() == {"TARGET.Project"}


def test_an_error_that_the_negotiator_folds_to_the_front_blocks():
    job = {"Requirements": 'TARGET.HasTape || MY.Tries > "a"', "Tries": 1}
    assert "error" in reasons(job, slot(HasTape="true"))[job["Requirements"]]


def test_a_machine_that_runs_all_the_vms_that_it_may_could_run_another_later():
    job = {"Requirements": "TARGET.HasVM && TARGET.VM_AvailNum > 0 && TARGET.VM_Memory >= 512"}
    assert judge(job, slot(HasVM="true", VM_AvailNum=0, VM_Memory=0)).impasse is None
    assert "TARGET.HasVM" in reasons(job, slot())
