"""Whole cycles over seeded histories of a model pool."""

import random

import pytest

from reconciler.config import Settings
from reconciler.cycle import cycle
from reconciler.model.memory import Memory
from tests.support.model_pool import COLLECTOR, PLATFORMS, ModelPool, ModelReader, Platform

SETTINGS = Settings(collectors=(COLLECTOR,))


def watch(pool, cycles):
    """Every finding that is open after any of the cycles."""
    memory, findings = Memory(), set()
    for _ in range(cycles):
        report, memory, _ = cycle(ModelReader(pool, SETTINGS), memory)
        errors = [run.error for run in report.checks if run.error]
        assert all(pool.failure_rate and "could not be analysed" in each for each in errors), errors
        findings |= {(finding.check, finding.subject.name) for finding in report.findings}
        pool.let_pass(pool.random.choice([45, 45, 200]))
    return findings


@pytest.mark.parametrize("failure_rate", [0, 0.1, 0.4])
def test_legal_histories_give_no_finding(failure_rate):
    for seed in range(15):
        pool = ModelPool(random.Random(seed), failure_rate)
        pool.let_pass(100)

        findings = watch(pool, cycles=25)

        # A daemon that fails both looks is unreachable, and that is all that can be said.
        allowed = {"unreachable_daemon"} if failure_rate else set()
        assert {each for each in findings if each[0] not in allowed} == set(), f"seed {seed}"


def startd_loses_the_run(pool, startd, slot, job):
    startd.release(slot)
    return {("phantom_job", job)}


def schedd_loses_the_job(pool, startd, slot, job):
    pool.forget(job)
    return {("orphan_job", slot)}


def claim_outlives_the_job(pool, startd, slot, job):
    pool.forget(job)
    startd.change(slot, "Claimed", "Idle", PublicClaimId=startd.slots[slot]["PublicClaimId"])
    pool.let_pass(900)
    return {("idle_claim", slot)}


def vacating_never_ends(pool, startd, slot, job):
    startd.change(slot, "Preempting", "Vacating", GlobalJobId=job, NumPids=1)
    pool.let_pass(1800)
    return {("stuck_slot", slot)}


def update_is_lost(pool, startd, slot, job):
    while startd.lives:
        pool.halt_a_run()
    pool.forget(job)
    startd.muted = True
    startd.release(slot)
    return {("ghost_ad" if startd.dynamic else "stale_ad", slot)}


def collector_loses_the_ad(pool, startd, slot, job):
    send = startd.send
    startd.send = lambda name: name != slot and send(name)
    del pool.copies[slot]
    return {("missing_ad", startd.name)}


def clock_is_slow(pool, startd, slot, job):
    startd.skew -= 900
    for ad in startd.slots.values():
        ad["EnteredCurrentActivity"] -= 900
        startd.send(ad["Name"])
    return {("clock_skew", startd.name)}


def job_starts_again_elsewhere(pool, startd, slot, job):
    other, other_slot, displaced = pool.halt_a_run()
    pool.forget(displaced)
    claim = other.slots[other_slot]["PublicClaimId"]
    other.change(other_slot, "Claimed", "Busy", GlobalJobId=job, PublicClaimId=claim, NumPids=1)
    pool.queues[job.partition("#")[0]][job].update(RemoteHost=other_slot, PublicClaimId=claim)
    return {("duplicate_run", job)}


for_each_fault = pytest.mark.parametrize(
    "fault",
    [
        startd_loses_the_run,
        schedd_loses_the_job,
        claim_outlives_the_job,
        vacating_never_ends,
        update_is_lost,
        collector_loses_the_ad,
        clock_is_slow,
        job_starts_again_elsewhere,
    ],
)


@for_each_fault
def test_one_fault_gives_that_finding_alone(fault):
    for seed in range(10):
        pool = ModelPool(random.Random(seed))
        expected = fault(pool, *pool.halt_a_run())
        pool.let_pass(10)

        assert watch(pool, cycles=3) == expected, f"seed {seed}"


@for_each_fault
def test_daemons_that_fail_at_random_resolve_no_fault(fault):
    for seed in range(3):
        pool = ModelPool(random.Random(seed))
        expected = fault(pool, *pool.halt_a_run())
        pool.let_pass(10)
        memory = Memory()
        for turn in range(15):
            pool.failure_rate = 0 if turn < 2 else 0.3
            report, memory, _ = cycle(ModelReader(pool, SETTINGS), memory)
            standing = {(finding.check, finding.subject.name) for finding in report.findings}
            assert turn == 0 or expected <= standing, f"seed {seed}, cycle {turn}"
            pool.let_pass(45)


@pytest.mark.parametrize("missed", [None, 12], ids=["always read", "schedd misses a cycle"])
def test_where_no_startd_is_asked_an_orphan_opens_after_one_unbroken_watch(missed):
    """Each job that ends is a passing suspect, and gets a second look."""
    settings = Settings(collectors=(COLLECTOR,), scope={"direct": False})
    for seed in range(3):
        pool, memory = ModelPool(random.Random(seed)), Memory()
        pool.cuts_ads = False
        _, slot, job = pool.halt_a_run()
        pool.forget(job)
        for turn in range(1, 26):
            pool.silent = {job.partition("#")[0]} if missed and turn % missed == 0 else set()
            memory = cycle(ModelReader(pool, settings), memory).memory
            pool.let_pass(45)
        assert list(memory.findings) == [("orphan_job", slot)], f"seed {seed}"


def test_another_orphan_under_a_reused_slot_name_waits_its_own_turn():
    settings = Settings(collectors=(COLLECTOR,), scope={"direct": False})
    pool, memory = ModelPool(random.Random(0)), Memory()
    pool.cuts_ads = False
    startd, slot, job = pool.halt_a_run()
    pool.forget(job)
    while not memory.findings:
        memory = cycle(ModelReader(pool, settings), memory).memory
        pool.let_pass(45)

    second = {"GlobalJobId": job.replace(".0#", ".1#"), "PublicClaimId": f"{startd.address}#1#0#"}
    startd.change(slot, "Claimed", "Busy", NumPids=1, **second)
    pool.let_pass(10)
    report, memory, _ = cycle(ModelReader(pool, settings), memory)

    assert [(each.finding.subject.name, each.how) for each in report.closed] == [(slot, "resolved")]
    assert report.findings == ()
    assert ("orphan_job", slot) in memory.watches


@pytest.mark.parametrize("claim_stays", [False, True])
def test_a_job_lost_behind_a_frozen_shadow_pages_after_3_minutes_and_within_5(claim_stays):
    for seed in range(10):
        pool, memory = ModelPool(random.Random(seed)), Memory()
        pool.schedd_version = (24, 0)
        startd, slot, job = pool.halt_a_run()
        memory = cycle(ModelReader(pool, SETTINGS), memory).memory
        lost = pool.now
        if claim_stays:
            startd.change(
                slot, "Claimed", "Idle", PublicClaimId=startd.slots[slot]["PublicClaimId"]
            )
        else:
            startd.release(slot)

        next_cycle, paged = lost + pool.random.randrange(SETTINGS.interval), []
        while not paged and pool.now < lost + 600:
            pool.let_pass(max(0, next_cycle - pool.now))
            report, memory, _ = cycle(ModelReader(pool, SETTINGS), memory)
            paged = [each.subject.name for each in report.findings if each.severity == "critical"]
            next_cycle += SETTINGS.interval

        assert paged == [job], f"seed {seed}"
        assert 180 <= pool.now - lost <= 300, f"seed {seed}"


def on_platform(platform):
    """A pool in which one job executes for good, on a startd of this platform."""
    pool = ModelPool(random.Random(0))
    for startd in pool.startds.values():
        startd.platform = platform
    return pool, *pool.halt_a_run()


@pytest.mark.parametrize("platform", PLATFORMS, ids=str)
def test_a_job_that_has_ended_unnoticed_is_found_or_said_to_be_unjudged(platform):
    pool, startd, slot, _ = on_platform(platform)
    settings = Settings(collectors=(COLLECTOR,), checks={"stuck_slot": {"grace": 700}})
    memory = cycle(ModelReader(pool, settings), Memory()).memory
    startd.slots[slot] |= {"NumPids": 0, "ResidentSetSize": 100}
    for _ in range(8):
        pool.let_pass(300)
        report, memory, _ = cycle(ModelReader(pool, settings), memory)

    found = [(finding.check, finding.subject.name) for finding in report.findings]
    if platform.counts == "all":
        assert found == [("stuck_slot", slot)]
    else:
        assert found == []
        assert "no count of processes" in report.as_json()["unjudged"]["stuck_slot"]


@pytest.mark.parametrize("version", [(25, 10), (25, 11)])
def test_a_data_slot_is_no_second_run_and_hides_no_phantom(version):
    pool, startd, slot, job = on_platform(Platform(version, "all"))
    startd.add_data_slot(job, {})
    pool.let_pass(1000)
    assert watch(pool, cycles=3) == set()

    startd.release(slot)
    assert watch(pool, cycles=2) == {("phantom_job", job)}

    pool.forget(job)
    assert watch(pool, cycles=2) == set()
