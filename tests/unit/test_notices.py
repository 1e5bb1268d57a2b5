"""What only a job's owner can mend is a notice, until it is widespread or a machine's fault."""

import pytest
from msgspec import structs

from reconciler.checks.common.check import Check
from reconciler.cycle import policy
from reconciler.model.ads import DaemonAd
from reconciler.model.finding import Description, OwnedJobs, Suspicion
from reconciler.model.idle import IdleJobs, JobKind, Judgement
from reconciler.model.memory import Memory, OpenFinding
from reconciler.model.silence import Silence
from reconciler.model.source import Source
from reconciler.model.subject import JobGroup
from tests.support import reports
from tests.support.snapshots import NOW, collector, schedd, silent, snapshot


def notice(owner, cause="typo", jobs=1, at="ap1", confidence="confirmed", **fields):
    source = Source("schedd", at)
    return Suspicion(
        subject=JobGroup(f"{at} {owner} {cause}", owner),
        listed_by=source,
        must_read=frozenset({source}),
        blame=source,
        describe=lambda: Description(summary="It waits.", actions=(), evidence={}),
        severity="notice",
        confidence=confidence,
        owned=OwnedJobs(owner=owner, schedd=at, cause=cause, jobs=jobs, **fields),
    )


def queue(idle=0, held=0, **fields):
    ad = DaemonAd("ap1", idle_jobs=idle, held_jobs=held)
    return snapshot(collector(schedds={"ap1": ad}), schedd(), **fields)


def graded(*found, pool=None, setting=None):
    check = Check("some_check", "", lambda *_: found, (), severity=setting)
    return policy.graded(found, check, pool or queue())


def severities(*found, **options):
    return [each.severity for each in graded(*found, **options)]


def test_three_owners_with_one_cause_are_a_warning_and_a_bystander_is_not():
    found = notice("ann"), notice("bob"), notice("eve", at="ap2"), notice("dan", "other")
    assert severities(*found) == ["warning", "warning", "warning", "notice"]
    why = graded(*found)[0].describe()
    assert why.summary == "It waits. It is widespread: 3 owners have jobs with this cause."
    assert why.evidence["owner"] == "ann"


def test_an_owner_counts_once_however_many_schedds_or_causes():
    found = notice("ann"), notice("ann", at="ap2"), notice("bob"), notice("ann", "other")
    assert set(severities(*found, notice(""))) == {"notice"}


@pytest.mark.parametrize(
    ("jobs", "idle", "held", "severity"),
    [
        (99, 99, 0, "notice"),
        (100, 100, 0, "warning"),
        (100, 200, 0, "warning"),
        (100, 201, 0, "notice"),
        (100, 100, 101, "notice"),
    ],
)
def test_half_of_a_schedds_waiting_jobs_and_at_least_100(jobs, idle, held, severity):
    found = notice("ann", jobs=jobs - 1), notice("bob")
    assert severities(*found, pool=queue(idle, held)) == [severity, severity]


def test_jobs_submitted_since_the_schedds_last_ad_count_as_waiting():
    kind = JobKind(schedd="ap1", owner="bob", clock=NOW, jobs=["ap1#1.0#1"], idle_for=[1] * 500)
    pool = queue()
    pool = snapshot(*pool.views(), idle=IdleJobs(judgements=[Judgement(kind=kind)]))
    assert severities(notice("ann", jobs=100), pool=pool) == ["notice"]


def test_silenced_jobs_make_nobody_elses_cause_widespread():
    memory = Memory(silences=(Silence(names=("ann",), reason="She knows", until=None),))
    pool, many = queue(held=501, memory=memory), notice("ann", jobs=500)

    assert severities(many, notice("bob"), pool=pool) == ["warning", "notice"]
    assert severities(many, notice("bob"), notice("eve"), pool=pool)[1:] == ["notice"] * 2
    others = map(notice, ("bob", "eve", "dan"))
    assert severities(many, *others, pool=pool) == ["warning"] * 4


def test_a_machine_at_fault_makes_a_warning():
    assert severities(notice("ann", machine_at_fault=True), notice("bob")) == ["warning", "notice"]


@pytest.mark.parametrize(
    ("setting", "confidence", "severity"),
    [
        (None, "probable", "notice"),
        ("warning", "confirmed", "warning"),
        ("critical", "confirmed", "critical"),
        ("critical", "probable", "warning"),
    ],
)
def test_the_setting_replaces_it(setting, confidence, severity):
    assert severities(notice("ann", confidence=confidence), setting=setting) == [severity]


def test_a_check_that_is_set_to_notice_stays_one():
    plain = structs.replace(notice("bob"), severity="critical", owned=None)
    assert severities(notice("ann", jobs=500), plain, setting="notice") == ["notice", "notice"]


def test_a_cause_stays_widespread_while_the_third_owners_schedd_is_unread():
    found = notice("ann"), notice("bob"), notice("eve", at="ap2")
    memory = Memory(
        findings={
            ("some_check", each.subject.name): OpenFinding(
                finding=reports.finding(evidence=each.describe().evidence),
                signature="",
                listed_by=each.listed_by,
                entry=None,
                must_read=each.must_read,
                verified=0,
            )
            for each in graded(*found)
        }
    )
    unread = snapshot(schedd(), silent("schedd", "ap2"), memory=memory)
    assert severities(*found[:2], pool=unread) == ["warning", "warning"]
    read = snapshot(schedd(), structs.replace(schedd(), source=found[2].blame), memory=memory)
    assert severities(*found[:2], pool=read) == ["notice", "notice"]


def test_a_notice_leaves_the_verdict_alone():
    one = reports.finding(severity="notice")
    assert reports.report([one]).verdict == "clean"
    assert reports.report([one], empty_scope=True).verdict == "unknown"
    assert reports.report([one, reports.finding(1)]).verdict == "warning"
