import pytest
from msgspec import structs

from reconciler.matchmaking import quotas
from reconciler.matchmaking.expressions import as_job_clause
from reconciler.model.accounting import AccountingAd, LimitedSlot, ProjectAd
from reconciler.model.idle import Demand, JobKind, Judgement, Rejection
from reconciler.sources.idle.queue import by_turns

KIND = JobKind(schedd="ap1", owner="ann", clock=0, jobs=["ap1#1.0#1"], idle_for=[0])


def job(**demand):
    return Judgement(kind=KIND, demand=Demand(**demand))


def group(name, in_use, quota, surplus):
    return AccountingAd(name, is_group=True, in_use=in_use, quota=quota, surplus=surplus)


@pytest.mark.parametrize(
    ("cpus", "reached"),
    [(2, ()), (3, ("group physics uses 8 of a quota of 10, and takes no surplus",))],
)
def test_a_parent_that_takes_no_surplus_limits_its_children(cpus, reached):
    ads = [
        AccountingAd("physics.cms.ann@pool", group="physics.cms"),
        group("physics", 0, 10, "no"),
        group("physics.cms", 6, 5, "byquota"),
        group("physics.atlas", 2, 5, "no"),
        group("physicsx", 50, 1, "no"),
    ]
    limits = quotas.of_accounting(job(group="physics.cms.ann", cpus=cpus), ads[0].name, ads, [])
    assert (limits.reached, limits.open, limits.unread) == (reached, (), ())


def test_a_concurrency_limit_is_known_from_a_recent_rejection():
    def limits(ago, reason):
        found = quotas.of_rejection(job(concurrency_limits="licence"), Rejection("", ago, reason))
        return bool(found.reached), bool(found.open)

    assert limits(60, "concurrency limit licence reached") == (True, False)
    assert limits(60, "no match found") == (False, False)
    assert limits(86_400, "concurrency limit licence reached") == (False, True)


@pytest.mark.parametrize(
    ("settings", "is_reached"),
    [
        (("4", "9", ""), True),
        (("5", "1", "1"), False),
        (("", "4", ""), True),
        (("", "", ""), False),
    ],
)
def test_a_concurrency_limit_is_counted_from_the_slots(settings, is_reached):
    wanting = job(concurrency_limits="db.read:2")
    slots = [LimitedSlot("slot1", "DB.read:2, other"), LimitedSlot("slot2", "db.read")] * 2
    negotiator = dict(zip(quotas.concurrency_settings(wanting), settings, strict=True))
    limits = quotas.of_concurrency(wanting, [negotiator], quotas.concurrency_in_use(slots))
    assert bool(limits.reached) == is_reached


def test_a_projects_limit_counts_suspended_jobs():
    projects = [ProjectAd("Higgs", max_running=3, running=2, suspended=1)]
    assert quotas.of_project(job(project="higgs"), projects).reached
    assert not quotas.of_project(job(project="higgs", scheduler_universe=True), projects).reached


@pytest.mark.parametrize(
    ("uploads", "settings", "is_open"),
    [
        (19, {"MAX_CONCURRENT_UPLOADS": "100"}, False),
        (20, {"MAX_CONCURRENT_UPLOADS": "100"}, True),
        (20, {"MAX_CONCURRENT_UPLOADS": "100", "MAX_CONCURRENT_UPLOADS_PER_USER": "0"}, False),
        (1, {}, True),
    ],
)
def test_few_transfers_in_all_are_few_for_each_user(uploads, settings, is_open):
    assert bool(quotas.of_transfers(uploads, settings).open) == is_open


def test_start_vanilla_universe_reads_only_its_three_ads():
    text = 'JOB.A == "SLOT.x" && size(Slot.B) > 1.5E3 && OWNER.JobsIdle < Bare && time() isnt true'
    assert as_job_clause(text, {"jobsidle": "4"}) == (
        'MY.A == "SLOT.x" && size(TARGET.B) > 1.5E3 && 4 < undefined && time() isnt true'
    )
    assert as_job_clause("OWNER.JobsIdle < 5", None) == 'eval("OWNER.JobsIdle") < 5'


def test_a_job_is_judged_early_though_its_owner_has_thousands_ahead_of_it():
    hopeless = [structs.replace(KIND, jobs=[f"ap1#1.{n}#1"], idle_for=[99]) for n in range(15_000)]
    last = structs.replace(KIND, jobs=["ap1#2.0#1"])
    assert by_turns([*hopeless, last])[:3] == [hopeless[0], last, hopeless[1]]
