import pytest

from reconciler.checks import full_queue
from reconciler.checks.full_queue import KnownLimits, Limits, UserJobs
from reconciler.model.ads import DaemonAd
from reconciler.model.memory import Memory
from reconciler.model.source import Source
from tests.support.snapshots import collector, schedd, snapshot

AP1 = Source("schedd", "ap1")


@pytest.mark.parametrize(
    ("limits", "counts", "expected"),
    [
        (Limits(), [89_999, 80_000], {}),
        (Limits(), [90_000, 80_000], {"u0": "warning"}),
        (Limits("100"), [30, 30, 30], {"ap1": "warning"}),
        (Limits("100"), [40, 30, 30], {"ap1": "critical"}),
        (Limits("100"), [98, 1, 1], {"ap1": "warning"}),
        (Limits("100", "50"), [50, 25, 25], {"ap1": "critical", "u0": "warning"}),
        (Limits("0", "0"), [5], {}),
        (Limits("", "min({10, 20})"), [500_000], {}),
        (Limits("100"), [], {}),
    ],
)
def test_who_is_near_a_limit(limits, counts, expected):
    users = [UserJobs(f"u{n}@site", jobs=count) for n, count in enumerate(counts)]
    replies = {full_queue.LIMITS: {AP1: [limits]}, full_queue.USERS: {AP1: users}}

    found = full_queue.suspect(snapshot(schedd(), replies=replies), 0)

    assert {each.subject.name: each.severity for each in found} == expected


@pytest.mark.parametrize(
    ("queued", "now", "expected"),
    [
        (0, 700, [False, False]),
        (10, 60, [False, False]),
        (10, 700, [True, False]),
        (50_000, 60, [False, True]),
    ],
)
def test_a_schedd_far_from_its_limits_is_seldom_asked(queued, now, expected):
    listing = collector(schedds={"ap1": DaemonAd("ap1", queued_jobs=queued)})
    memory = Memory(states={"full_queue": KnownLimits({"ap1": (0, Limits())})})
    pool = snapshot(listing, schedd(), memory=memory, now=now)

    assert [bool(each.whom(pool)) for each in full_queue.CHECK.follow_ups] == expected
