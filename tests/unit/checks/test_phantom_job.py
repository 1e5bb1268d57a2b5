from datetime import UTC, datetime

import pytest

from reconciler.checks import phantom_job
from reconciler.checks.common import shadows
from reconciler.model.ads import DaemonAd
from reconciler.model.ages import Sentence
from reconciler.model.memory import Memory
from reconciler.model.names import endpoint
from reconciler.model.source import Failure, Source, State
from tests.support.snapshots import (
    ADDRESS,
    BUSY,
    CLAIM,
    JOB,
    ago,
    collector,
    job,
    schedd,
    silent,
    slot,
    snapshot,
    startd,
    suspicions,
)

ELSEWHERE = "<192.0.2.2:9618>"
BROKERED = "<192.0.2.1:9618?CCBID=192.0.2.9:9618#17>"
PROBABLE = ["probable"]


def summary(suspicion):
    return Sentence.of(suspicion.describe().summary, datetime.now(UTC)).after(0)


def listing_schedd(version="23.9.6", started=50_000):
    ad = DaemonAd("ap1", version=f"$CondorVersion: {version} 2024-08-08 $", started=ago(started))
    return collector(schedds={"ap1": ad})


def counted(count, *jobs):
    """The schedd's replies: how many shadows it runs, and the jobs that should each have one."""
    source = Source("schedd", "ap1")
    return {
        shadows.COUNT: {source: [shadows.ShadowCount(count)]},
        shadows.JOBS: {source: [shadows.JobId(each) for each in jobs]},
    }


def with_shadow(*views):
    return suspicions(phantom_job, *views, replies=counted(1, JOB))


def confidences(*views, **fields):
    return [each.confidence for each in suspicions(phantom_job, *views, **fields)]


@pytest.mark.parametrize(
    ("marks", "severity", "words"),
    [
        ({}, "critical", "has not noticed"),
        ({"disconnected_at": ago(600)}, "warning", "clear it within 30 min"),
        ({"disconnected_at": ago(2400)}, "critical", "outlived its lease"),
        ({"disconnected_at": ago(2400), "lease": 3000}, "warning", "within 10 min"),
        ({"disconnected_at": ago(4001)}, "critical", "has not noticed"),
        ({"reconnect_attempt": 1, "shadow_started": ago(600)}, "warning", "within 30 min"),
        ({"reconnect_attempt": 9, "shadow_started": ago(2400)}, "critical", "outlived"),
    ],
)
def test_it_is_a_warning_only_while_the_lease_will_clear_it(marks, severity, words):
    [found] = with_shadow(listing_schedd(), schedd(job(**marks)), startd(slot()))
    assert (found.confidence, found.severity) == ("confirmed", severity)
    assert words in summary(found)


@pytest.mark.parametrize(
    ("run", "startd_started", "expected"),
    [
        (job(running_for=8, executing_since=0, disconnected_at=ago(8)), 2, []),
        (job(running_for=30, executing_since=0, disconnected_at=ago(30)), 2, ["confirmed"]),
        (job(disconnected_at=ago(29)), 1, []),
        (job(disconnected_at=ago(30)), 1, ["confirmed"]),
        (job(disconnected_at=ago(1)), 2, ["confirmed"]),
    ],
)
def test_a_shadow_whose_starter_has_just_exited_gets_its_next_tries(run, startd_started, expected):
    claimed = slot("slot2@ep1", state="Claimed", claim=f"{ADDRESS}#{startd_started}#2#...")
    assert confidences(schedd(run), startd(slot(), claimed)) == expected


@pytest.mark.parametrize(("gone_for", "severity"), [(179, "warning"), (180, "critical")])
def test_it_pages_once_the_run_has_been_gone_for_the_grace(gone_for, severity):
    views = listing_schedd(), schedd(job()), startd(slot(changed=gone_for))
    assert [each.severity for each in with_shadow(*views)] == [severity]


@pytest.mark.parametrize(
    ("version", "up_for", "severity", "words"),
    [
        ("23.0.28", 600, "warning", "may not mark a disconnect"),
        ("23.4.0", 600, "warning", "may not mark a disconnect"),
        ("unknown", 600, "warning", "may not mark a disconnect"),
        ("23.0.28", 2401, "critical", "NOT_RESPONDING_TIMEOUT"),
        ("23.5.2", 600, "critical", "NOT_RESPONDING_TIMEOUT"),
        ("24.0.23", 600, "critical", "NOT_RESPONDING_TIMEOUT"),
    ],
)
def test_after_a_reboot_a_missing_mark_counts_only_if_the_schedd_sets_it_at_once(
    version, up_for, severity, words
):
    rebooted = startd(slot(changed=up_for))
    [found] = with_shadow(listing_schedd(version), schedd(job()), rebooted)
    assert found.severity == severity
    assert words in summary(found)


@pytest.mark.parametrize(
    ("count", "seen_on_its_slot", "severity", "blamed"),
    [
        ({}, False, "warning", "ep1"),
        ({}, True, "critical", "ep1"),
        (counted(0, JOB), False, "warning", "ap1"),
        # One of these two has no shadow, and the count does not say which.
        (counted(1, JOB, "ap1#2.0#1"), False, "warning", "ep1"),
        (counted(1, JOB, "ap1#2.0#1"), True, "critical", "ep1"),
    ],
)
def test_a_page_takes_evidence_of_the_run_that_its_owner_cannot_write(
    count, seen_on_its_slot, severity, blamed
):
    earlier = snapshot(schedd(job()), startd(slot(**BUSY if seen_on_its_slot else {})))
    memory = Memory(states={"phantom_job": phantom_job.CHECK.remember(earlier)})
    views = listing_schedd(), schedd(job()), startd(slot())
    [found] = suspicions(phantom_job, *views, memory=memory, replies=count)
    assert (found.severity, found.blame.name) == (severity, blamed)


def test_a_startd_at_an_address_that_only_a_job_gave_pages_nobody():
    views = listing_schedd(), schedd(job()), startd(slot(), trusted=False)
    assert [each.severity for each in with_shadow(*views)] == ["warning"]


@pytest.mark.parametrize(
    ("other_claim", "to_read", "cause"),
    [
        (f"{BROKERED}#1#2#...", (), "has no such run"),
        (f"{BROKERED}#9#1#...", ("slot0@ep1",), "restarted 10 min ago"),
        ("", ("slot0@ep1",), "restarted 10 min ago"),
    ],
)
def test_one_copy_is_read_and_only_if_the_startd_may_have_restarted(other_claim, to_read, cause):
    own = slot("slot0@ep1", claim=other_claim, address=BROKERED), slot(address=BROKERED)
    copy = slot("slot0@ep1", startd_started=ago(600))
    lost = job(claim=f"{BROKERED}#1#1#...")

    [found] = suspicions(phantom_job, schedd(lost), collector(copy), startd(*own))

    assert found.collector_ads == to_read
    assert cause in summary(found)


@pytest.mark.parametrize("skew", [0, -900, 900])
@pytest.mark.parametrize(("idle_for", "expected"), [(179, []), (180, ["confirmed"])])
def test_a_claim_that_is_still_held_gets_the_grace(idle_for, expected, skew):
    holder = slot(state="Claimed", claim=CLAIM, changed=idle_for, skew=skew)
    assert confidences(schedd(job()), startd(holder)) == expected


def test_a_new_run_on_a_claim_that_has_long_been_idle_gets_the_grace():
    holder = slot(state="Claimed", claim=CLAIM)
    assert confidences(schedd(job(running_for=10)), startd(holder)) == []


def test_a_slot_that_names_the_job_runs_it_without_a_claim():
    vacating = slot(state="Preempting", activity="Vacating", job=JOB)
    assert confidences(schedd(job(disconnected_at=ago(900))), startd(vacating)) == []


@pytest.mark.parametrize(
    "fields", [{"universe": 7}, {"universe": 12}, {"managed": "External"}, {"slot": ""}]
)
def test_a_job_that_needs_no_slot_is_no_phantom(fields):
    assert confidences(schedd(job(**fields)), startd(slot())) == []


@pytest.mark.parametrize("kind", [{}, {"universe": 11}], ids=["vanilla", "parallel"])
def test_a_namesake_does_not_speak_for_a_startd_that_is_out_of_reach(kind):
    tried = {endpoint(ADDRESS): Failure.TIMED_OUT, endpoint(ELSEWHERE): None}
    namesake = slot(address=ELSEWHERE)
    views = schedd(job(**kind)), collector(namesake), startd(namesake, tried=tried)
    assert confidences(*views) == []


@pytest.mark.parametrize("failure", [Failure.TIMED_OUT, Failure.DENIED_OR_GONE])
@pytest.mark.parametrize("marks", [{}, {"disconnected_at": ago(100)}])
def test_nor_does_a_clone_with_the_same_private_address_behind_a_broker(failure, marks):
    clone = slot(address=BROKERED.replace("#17", "#18"), startd_started=ago(9000))
    tried = {endpoint(BROKERED): failure, endpoint(clone.address): None}
    elsewhere = schedd(job(claim=f"{BROKERED}#1#1#...", **marks))
    assert confidences(elsewhere, collector(clone), startd(clone, tried=tried)) == []


@pytest.mark.parametrize(
    ("running_for", "ad", "expected"),
    [
        (400, slot(age=100), PROBABLE),
        (400, slot(age=100, skew=-900), PROBABLE),
        (400, slot(age=100, forwarded=ago(100)), PROBABLE),
        (179, slot(age=100), []),
        (400, slot(age=450), []),
        (400, slot(age=450, skew=900), []),
        (400, slot(age=100, **BUSY), []),
        (400, slot(age=100, state="Claimed", claim=CLAIM), []),
        (400, slot(age=100, address=ELSEWHERE, startd_started=ago(200)), PROBABLE),
        (400, slot(age=100, address=ELSEWHERE, startd_started=ago(900)), []),
    ],
)
def test_without_the_startd_it_takes_an_ad_sent_since_the_run_began(running_for, ad, expected):
    assert confidences(schedd(job(running_for)), collector(ad), silent()) == expected


@pytest.mark.parametrize(
    ("marks", "view", "expected"),
    [
        ({"disconnected_at": ago(300)}, collector(slot(age=400, **BUSY)), PROBABLE),
        ({"disconnected_at": ago(300)}, collector(), PROBABLE),
        ({"reconnect_attempt": 3, "shadow_started": ago(300)}, collector(), PROBABLE),
        ({"disconnected_at": ago(179)}, collector(), []),
        ({"disconnected_at": ago(4001)}, collector(), []),
        ({}, collector(), []),
        ({"disconnected_at": ago(300)}, collector(slot(age=100, **BUSY)), []),
        ({"disconnected_at": ago(300)}, collector(state=State.REFILLING), []),
        ({"disconnected_at": ago(300)}, silent("collector", "cm1"), []),
        ({"disconnected_at": ago(300), "remote_pool": "away"}, collector(), []),
    ],
)
def test_lost_contact_takes_a_long_disconnect_and_a_silent_slot(marks, view, expected):
    assert confidences(schedd(job(**marks)), view, silent()) == expected


def test_lost_contact_cannot_resolve_while_its_collector_is_down():
    [found] = suspicions(phantom_job, schedd(job(disconnected_at=ago(300))), collector(), silent())
    assert Source("collector", "cm1") in found.must_read


@pytest.mark.parametrize(("silence", "expected"), [(2399, []), (2400, PROBABLE)])
def test_in_an_elastic_pool_lost_contact_is_news_only_past_the_lease(silence, expected):
    lost = schedd(job(disconnected_at=ago(silence)))
    assert confidences(lost, collector(), silent(), elastic=True) == expected


@pytest.mark.parametrize(
    ("second_node", "expected"),
    [
        (startd(slot("slot1@ep2")), ["confirmed"]),
        (startd(slot("slot1@ep2", state="Claimed", claim="second")), []),
        (silent(name="ep2"), []),
        # This only gets the startd asked.
        (silent(name="ep2", state=State.NOT_ASKED), PROBABLE),
    ],
)
def test_a_parallel_job_is_a_phantom_once_every_node_is_known_to_be_gone(second_node, expected):
    nodes = {"parallel_slots": "slot1@ep1,slot1@ep2", "parallel_claims": f"{CLAIM},second"}
    assert confidences(schedd(job(**nodes)), startd(slot()), second_node) == expected


@pytest.mark.parametrize(("state", "expected"), [("Claimed", []), ("Unclaimed", PROBABLE)])
def test_an_idle_slot_whose_ad_names_no_claim_may_still_hold_the_jobs_own(state, expected):
    views = collector(slot(state=state, changed=20)), schedd(job()), silent()
    assert confidences(*views) == expected


def test_cores_that_only_the_jobs_own_ad_tells_of_add_to_no_page():
    views = listing_schedd(), schedd(job(cpus=64)), startd(slot())
    [unproven], [proven] = suspicions(phantom_job, *views), with_shadow(*views)

    assert unproven.describe().loss.may_be_meant
    assert not proven.describe().loss.may_be_meant
