"""Which startds `run` asks, and when it believes a collector again."""

import pytest

from reconciler.config import Settings
from reconciler.model.memory import KnownDaemon, Memory
from reconciler.model.source import Source, State
from reconciler.sources.plan import collectors, startds
from tests.support.snapshots import ADDRESS, ago, collector, job, schedd, silent, slot, snapshot

WATCHED = 100_000


def is_asked(ad, failed_for, rested, answered, heard=500):
    daemon = KnownDaemon(
        address=ADDRESS,
        last_seen=0,
        advertised=True,
        last_answer=0 if answered else None,
        failing_since=WATCHED - rested - failed_for,
        last_asked=WATCHED - rested,
        heard=heard and ago(heard),
    )
    pool = snapshot(collector(ad), known={Source("startd", "ep1"): daemon}, began=WATCHED)
    return startds.locate(pool, Settings()).unasked["ep1"].state is State.NOT_ASKED


def test_a_startd_that_has_stopped_answering_is_asked_less_and_less_often():
    old = slot(age=500)
    assert is_asked(old, failed_for=240, rested=1, answered=True)
    assert not is_asked(old, failed_for=600, rested=599, answered=True)
    assert is_asked(old, failed_for=600, rested=600, answered=True)
    assert is_asked(old, failed_for=50_000, rested=3600, answered=True)


def test_one_that_never_answered_is_asked_hourly():
    assert not is_asked(slot(), failed_for=60, rested=3599, answered=False)
    assert is_asked(slot(), failed_for=60, rested=3600, answered=False)


def test_either_is_asked_at_once_when_its_ads_come_back():
    assert is_asked(slot(), failed_for=9000, rested=1, answered=True)
    assert is_asked(slot(), failed_for=9000, rested=1, answered=False, heard=0)
    assert is_asked(slot(address="<192.0.2.2:9618>"), failed_for=9000, rested=1, answered=False)


def test_those_that_failed_last_time_are_asked_last():
    dark = KnownDaemon(address=ADDRESS, last_seen=0, failing_since=0)
    memory = Memory(daemons={Source("startd", "dark"): dark})
    assert startds.failing_last(["dark", "suspect", "due"], memory) == ["suspect", "due", "dark"]


def test_the_machine_of_another_pool_is_not_asked_once_our_job_has_left_it():
    known = {Source("startd", "away"): KnownDaemon(address=ADDRESS, last_seen=0, last_answer=0)}
    assert startds.locate(snapshot(collector(), known=known), Settings()).unasked == {}


def addresses_found(claimed_at, *slots, known=None, **scope):
    lost = job(slot="slot1@away", claim=f"{claimed_at}#1#1#...")
    pool = snapshot(collector(*slots), schedd(lost), known=known)
    return startds.locate(pool, Settings(scope=scope)).addresses["away"]


def test_a_startd_behind_a_broker_is_found_by_its_claim():
    address = "<10.0.0.5:9618?CCBID=192.0.2.9:9618#17&sock=startd_1>"
    assert addresses_found(address, networks=["10.0.0.0/8", "192.0.2.9"]) == [address]


@pytest.mark.parametrize(
    ("address", "contacted"),
    [
        ("<192.0.2.1:4000>", True),
        ("<192.0.2.1:4000?addrs=192.0.2.1-4000&alias=any.test&noUDP>", True),
        ("<198.51.100.7:9618>", False),
        ("<any.test:9618>", False),
        ("<192.0.2.1:9618?addrs=198.51.100.7-9618>", False),
        ("<192.0.2.1:9618?addrs=192.0.2.1-9618+[2001-db8--7]-9618>", False),
        ("<192.0.2.1:9618?CCBID=198.51.100.7:9618#1>", False),
        ("<192.0.2.1:9618?CCBID=192.0.2.1:9618%3faddrs%3d198.51.100.7-9618#1>", False),
        ("<192.0.2.1:9618?PrivAddr=%3c198.51.100.7:9618%3e&PrivNet=x>", False),
    ],
)
def test_an_address_from_a_job_is_contacted_only_if_all_its_hosts_are_listed(address, contacted):
    assert addresses_found(address, slot()) == ([address] if contacted else [])


@pytest.mark.parametrize("was_listed", [True, False])
def test_or_if_they_once_were(was_listed):
    daemon = KnownDaemon(address=ADDRESS, last_seen=0, advertised=was_listed)
    found = addresses_found("<192.0.2.1:4000>", known={Source("startd", "ep1"): daemon})
    assert bool(found) == was_listed


@pytest.mark.parametrize(("count", "asked"), [(200, 200), (900, 200), (5000, 1000)])
def test_each_cycle_asks_enough_startds_to_reach_all_in_five_minutes(count, asked):
    waiting = (silent(name=f"ep{number}", state=State.NOT_ASKED) for number in range(count))
    assert len(startds.whose_turn(snapshot(*waiting), interval=60)) == asked


@pytest.mark.parametrize(
    ("uptime", "listed", "rose_ago", "refilling"),
    [
        (899, 10, 800, True),
        (900, 10, 60, False),
        (900, 6, 60, True),
        (3599, 7, 3000, True),
        (3000, 6, 800, False),
        (3600, 7, 60, False),
    ],
)
def test_a_collector_refills_while_its_count_climbs_back_for_up_to_an_hour(
    uptime, listed, rose_ago, refilling
):
    view = collector(*(slot(f"slot1@ep{number}") for number in range(listed)), uptime=uptime)
    before = KnownDaemon(
        address="cm1", last_seen=0, full_count=10, count=6, count_rose=WATCHED - rose_ago
    )
    pool = snapshot(view, known={view.source: before}, began=WATCHED)
    assert collectors.is_refilling(view, pool, grace=900) == refilling
