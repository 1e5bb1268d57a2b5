from dataclasses import replace

import pytest
from msgspec import structs

from reconciler.checks.common.negotiation import Stall, stall, unjudged
from reconciler.model.ads import DaemonAd
from reconciler.model.idle import IdleJobs, JobKind, Judgement, Rejection
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import SAVED_OUTPUT, CollectorView, ScheddView

NOW = 1_700_000_000
DAY = 86_400


def negotiator(age, quiet, every=300, took=0, skew=0):
    sent = NOW - age + skew
    return DaemonAd(
        "cm",
        heard=NOW - age,
        sent=sent,
        started=sent - DAY,
        updates=DAY // every,
        last_negotiation=sent - quiet,
        last_negotiation_seconds=took,
    )


def pool(*ads, state=State.OK, rejected=None, flocks=False):
    rejection = rejected and Rejection("ap1#1.0#1", rejected, "no match found")
    kind = JobKind(
        schedd="ap1", owner="", clock=NOW, jobs=["ap1#1.0#1"], idle_for=[DAY], rejection=rejection
    )
    view = CollectorView(source=Source("collector", "cm"), state=state, clock=NOW, negotiators=ads)
    idle = IdleJobs(judgements=[Judgement(kind=kind, flocks=flocks)])
    return Snapshot(collectors={"cm": view}, idle=idle)


@pytest.mark.parametrize(
    ("healthy", "grace"),
    [
        (pool(negotiator(age=299, quiet=59)), 120),
        (pool(negotiator(age=10, quiet=10, skew=-5000)), 900),
        (pool(negotiator(age=1100, quiet=30, every=1200)), 900),
        (pool(negotiator(age=1100, quiet=30, took=1150)), 900),
        (pool(negotiator(age=1100, quiet=30), rejected=40), 900),
        (pool(negotiator(age=1500, quiet=30), negotiator(age=5, quiet=30)), 900),
        (pool(state=State.REFILLING), 900),
        (pool(flocks=True), 900),
    ],
)
def test_is_no_stall(healthy, grace):
    assert stall(healthy, grace) is None


def test_a_stall_is_dated_by_the_ad_and_its_age():
    assert stall(pool(negotiator(age=880, quiet=30, skew=5000)), 900).seconds == 910
    assert stall(pool(negotiator(age=20, quiet=1000)), 900).seconds == 1020


def test_a_missing_negotiator_must_be_watched_while_the_pool_is_full():
    assert stall(pool(), 900).undated


def test_rejections_excuse_a_silent_negotiator_only_for_so_long_and_that_is_said():
    long_cycle = pool(negotiator(age=1100, quiet=30), rejected=40)
    assert "may be in a long one" in "".join(unjudged(long_cycle, 900))
    assert stall(pool(negotiator(age=10, quiet=5000), rejected=40), 900).seconds == 5010


def test_accounting_ads_date_a_negotiator_that_is_not_listed():
    def after(seconds):
        found = pool()
        return stall(replace(found, idle=structs.replace(found.idle, negotiated_ago=seconds)), 900)

    assert after(30) is None
    assert after(950) == Stall(None, 950)


def test_a_saved_queue_alone_shows_no_stall():
    queue = ScheddView(source=Source("schedd", "ap1"), state=State.OK, vouches=SAVED_OUTPUT)

    assert stall(replace(pool(), collectors={}, schedds={"ap1": queue}), 900) is None
