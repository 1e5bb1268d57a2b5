"""The checks that compare a collector's copies with their startds."""

import pytest

from reconciler.checks import clock_skew, ghost_ad, missing_ad, stale_ad
from reconciler.model.memory import KnownDaemon, Memory, Watch
from reconciler.model.source import Source, State
from tests.support.snapshots import (
    ADDRESS,
    BUSY,
    ago,
    collector,
    job,
    schedd,
    silent,
    slot,
    startd,
    suspicions,
)

EP1 = Source("startd", "ep1")


def subjects(check, *views, **fields):
    return [each.subject.name for each in suspicions(check, *views, **fields)]


def test_an_ad_that_differs_only_in_when_the_activity_began_is_stale():
    copy, own = slot(age=400, changed=1260, **BUSY), slot(changed=360, **BUSY)
    [found] = suspicions(stale_ad, collector(copy), startd(own))
    assert found.describe().evidence["attributes"] == ["EnteredCurrentActivity"]
    assert found.describe().evidence["ad_age_seconds"] == 400


@pytest.mark.parametrize(("age", "stale"), [(899, False), (900, True)])
def test_a_forwarded_ad_may_lag(age, stale):
    copy = slot(age=age, forwarded=ago(age))
    assert bool(subjects(stale_ad, collector(copy), startd(slot(changed=800, **BUSY)))) == stale


@pytest.mark.parametrize(
    ("changed", "other_ad", "stale"),
    [
        (30, slot("slot2@ep1", age=10), False),
        (30, slot("slot2@ep1", age=40, heard=ago(1)), False),
        (30, slot("slot2@ep1", age=40), True),
        (60, slot("slot2@ep1", age=10), True),
    ],
)
def test_a_startd_whose_other_updates_arrive_gets_a_minute(changed, other_ad, stale):
    copies = collector(slot(age=100), other_ad)
    assert bool(subjects(stale_ad, copies, startd(slot(changed=changed, **BUSY)))) == stale


def test_an_ad_made_after_the_change_that_still_differs_gets_no_time():
    copy, own = slot(age=10, **BUSY), slot(changed=30)
    assert subjects(stale_ad, collector(copy), startd(own)) == ["slot1@ep1"]


@pytest.mark.parametrize(
    ("ad", "elastic", "expected"),
    [
        (slot(age=900), False, ["probable"]),
        (slot(age=899), False, []),
        (slot(age=10, skew=-5000), False, []),
        (slot(age=90_000, offline=True), False, []),
        (slot(age=1700), True, []),
    ],
)
def test_an_overdue_ad_of_a_silent_startd_is_a_probable_ghost(ad, elastic, expected):
    found = suspicions(ghost_ad, collector(ad), silent(), elastic=elastic)
    assert [each.confidence for each in found] == expected


def test_an_old_ad_of_a_slot_that_exists_is_no_ghost():
    assert subjects(ghost_ad, collector(slot(age=1700)), startd(slot())) == []


@pytest.mark.parametrize(("age", "expected"), [(30, []), (70, ["slot1_1@ep1"])])
def test_the_withdrawal_of_a_young_dynamic_slot_may_be_on_its_way(age, expected):
    copies = collector(slot(age=1), slot("slot1_1@ep1", age=age))
    assert subjects(ghost_ad, copies, startd(slot())) == expected


def skews(*of_machines):
    ads = [slot(f"slot1@ep{number}", skew=skew) for number, skew in enumerate(of_machines, 1)]
    found = suspicions(clock_skew, collector(*ads), *map(startd, ads))
    return {each.subject.name: each.describe().evidence["skew_seconds"] for each in found}


def test_a_skew_counts_beyond_the_grace():
    assert skews(60, -60, 61, -61, 0) == {"ep3": 61, "ep4": -61}


def test_the_collector_is_blamed_only_by_most_of_many():
    assert skews(-900, -900) == {"ep1": -900, "ep2": -900}
    assert skews(-900, -900, -900, 0, 0, 0).keys() == {"ep1", "ep2", "ep3"}
    assert skews(-900, -901, -899, -900, 0, 3000) == {"cm1": 900, "ep6": 3900}


def test_an_ad_that_was_held_up_is_no_slow_clock():
    assert subjects(clock_skew, collector(slot(age=200, heard=ago(0))), startd(slot())) == []


def test_what_a_refilling_collector_lacks_is_not_missing():
    known = {EP1: KnownDaemon(address=ADDRESS, last_seen=0, advertised=True)}
    assert subjects(missing_ad, collector(), startd(slot()), known=known) == ["ep1"]
    assert subjects(missing_ad, collector(state=State.REFILLING), startd(slot()), known=known) == []


def test_a_machine_is_missing_from_one_collector_if_another_lists_it():
    views = collector(slot()), collector(name="cm2"), startd(slot())
    [found] = suspicions(missing_ad, *views)
    assert found.describe().evidence["collector"] == "cm2"


def test_a_machine_that_was_found_through_a_job_stays_missing_when_the_job_ends():
    [found] = [
        each
        for each in suspicions(missing_ad, collector(), schedd(job()), startd(slot(**BUSY)))
        if each.blame == EP1
    ]
    watch = Watch(signature="", since=0, must_read=found.must_read)
    memory = Memory(watches={("missing_ad", found.key): watch})
    assert subjects(missing_ad, collector(), startd(slot()), memory=memory) == ["ep1"]


@pytest.mark.parametrize(("hidden", "expected"), [(None, []), (frozenset(), ["ep1"])])
def test_a_slot_is_missing_only_once_its_startd_has_said_that_it_is_not_hidden(hidden, expected):
    own = startd(slot(), slot("slot2@ep1"), detailed=True, unadvertised=hidden)
    assert subjects(missing_ad, collector(slot()), own) == expected
