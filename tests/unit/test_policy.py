"""The gate between the checks and their findings."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest
from msgspec import structs

from reconciler.checks import idle_claim
from reconciler.config import Settings
from reconciler.cycle import cycle, lost_cores, policy
from reconciler.model.action import Advice, Cure, Inspect, VacateSlot
from reconciler.model.finding import ANY_JOB, Loss, WastedSlot, WastedStartd
from reconciler.model.memory import Memory
from reconciler.model.views import SAVED_OUTPUT
from tests.support.model_pool import COLLECTOR, ModelPool, ModelReader
from tests.support.saving import standing
from tests.support.snapshots import BUSY, JOB, job, schedd, slot, snapshot, startd, suspicions

IDLE_CLAIM = slot(**BUSY | {"activity": "Idle", "job": ""})


def permitted(confidence, **view):
    own = startd(IDLE_CLAIM, **view)
    [found] = suspicions(idle_claim, own)
    why = found.describe()
    why = structs.replace(why, actions=[*why.actions, Advice("Read its log.")], verify=())
    return policy.permitted(why, structs.replace(found, confidence=confidence), snapshot(own))


def test_a_confirmed_finding_keeps_its_cure():
    assert [type(each) for each in permitted("confirmed")] == [VacateSlot, Advice]


@pytest.mark.parametrize(
    ("confidence", "view"), [("probable", {}), ("confirmed", {"vouches": SAVED_OUTPUT})]
)
def test_any_other_keeps_only_what_changes_nothing(confidence, view):
    actions = permitted(confidence, **view)
    assert [type(each) for each in actions] == [Advice, Inspect]
    assert not any(isinstance(each, Cure) for each in actions)


def cores(pool, *changes):
    loss = Loss([WastedSlot("slot1@ep1", "ap1#9.0#1", 8)])
    findings = {n: standing(n, loss=loss, cores=0, **each) for n, each in enumerate(changes)}
    lost_cores.count(findings, pool)
    return [each.finding.cores for each in findings.values()]


def test_a_core_is_counted_once_and_not_for_an_ignored_finding_that_shares_it():
    assert cores(snapshot(), {"ignored": "known"}, {}, {}) == [0, 8, 0]


def test_a_core_is_counted_only_while_it_does_nothing_useful():
    busy = snapshot(schedd(job()), startd(slot(**BUSY)))
    assert cores(busy, {}) == [0]
    assert JOB in busy.slot_of_job
    assert cores(replace(busy, schedds={"ap1": schedd()}), {}) == [8]


def test_a_finding_says_when_its_fault_began_and_keeps_its_id():
    pool = ModelPool(random.Random(0))
    machine, name, _ = pool.halt_a_run()
    machine.release(name)
    pool.let_pass(3000)
    machine.change(name, "Claimed", "Idle", PublicClaimId=f"{machine.address}#1#0#...")
    pool.let_pass(2000)

    def idle_claim_in(memory):
        report, memory, _ = cycle(ModelReader(pool, Settings(collectors=(COLLECTOR,))), memory)
        return next(each for each in report.findings if each.check == "idle_claim"), memory

    first, memory = idle_claim_in(Memory())
    pool.let_pass(400)
    later, _ = idle_claim_in(memory)
    elsewhere, _ = idle_claim_in(Memory())

    assert timedelta(seconds=2000) <= first.since - first.began < timedelta(seconds=2060)
    assert (later.began, later.id) == (first.began, first.id)
    assert elsewhere.id == first.id


def test_a_machine_that_is_lost_whole_is_not_charged_for_its_slots_as_well():
    losses = Loss([WastedSlot("slot1@ep1", "", 2)]), Loss(startds=(WastedStartd("ep1", 8),))
    findings = {n: standing(n, loss=loss, cores=0) for n, loss in enumerate(losses)}
    lost_cores.count(findings, snapshot())

    assert [each.finding.cores for each in findings.values()] == [0, 8]


def test_a_lost_dynamic_slot_costs_no_core_that_another_slot_has_put_to_work():
    own = startd(
        slot("slot2@ep1", cpus=3, partitionable=True),
        slot("slot2_1@ep1", cpus=5, **BUSY),
        detailed=True,
    )
    assert cores(snapshot(schedd(job(slot="slot2_1@ep1")), own), {}) == [3]


def test_a_machine_that_fails_any_job_costs_its_cores_once_though_it_seems_busy():
    unfit, idle_claim = WastedSlot("slot1@ep1", ANY_JOB, 8), WastedSlot("slot1_2@ep1", "", 2)
    findings = {n: standing(n, loss=Loss([s]), cores=0) for n, s in enumerate([idle_claim, unfit])}
    lost_cores.count(findings, snapshot(schedd(job()), startd(slot(**BUSY))))

    assert [each.finding.cores for each in findings.values()] == [0, 8]
