"""When a finding stays, resolves and expires, as timelines on the model pool."""

import random
from datetime import UTC, datetime

import pytest

from reconciler.checks import unmatchable_job
from reconciler.config import Settings
from reconciler.cycle import cycle, daemons, lifecycle
from reconciler.cycle.runner import CheckRunner
from reconciler.model.idle import IdleJobs, Impasse, JobKind, Judgement
from reconciler.model.memory import Memory
from tests.support.model_pool import COLLECTOR, ModelPool, ModelReader
from tests.support.snapshots import JOB, NOW, collector, schedd, snapshot


class Watched:
    """A pool with one open phantom."""

    def __init__(self):
        self.pool, self.memory = ModelPool(random.Random(1)), Memory()
        self.startd, self.slot, self.job = self.pool.halt_a_run()
        self.startd.release(self.slot)
        self.schedd = self.job.partition("#")[0]
        (self.opened,) = self.cycle()[0]

    def cycle(self, after=60, **settings):
        """The open phantoms, and how any closed."""
        self.pool.let_pass(after)
        reader = ModelReader(self.pool, Settings(collectors=(COLLECTOR,), **settings))
        report, self.memory, _ = cycle(reader, self.memory)
        return (
            [finding for finding in report.findings if finding.check == "phantom_job"],
            [closed.how for closed in report.closed if closed.finding.check == "phantom_job"],
        )


@pytest.fixture
def watched():
    return Watched()


def test_a_finding_keeps_its_since_and_gets_fresh_wording(watched):
    assert watched.cycle() == ([watched.opened], [])

    (later,), closed = watched.cycle(after=600)

    assert (later.since, closed) == (watched.opened.since, [])
    assert later.evidence["running_seconds"] > watched.opened.evidence["running_seconds"] + 600


def test_it_resolves_only_once_its_schedd_is_read_again(watched):
    watched.pool.silent.add(watched.schedd)
    watched.pool.forget(watched.job)
    assert watched.cycle() == ([watched.opened], [])

    watched.pool.silent.clear()
    assert watched.cycle() == ([], ["resolved"])


def test_a_silent_startd_resolves_nothing_but_a_job_that_is_gone_does(watched):
    watched.pool.silent.add(watched.startd.name)
    assert [each.subject.name for each in watched.cycle()[0]] == [watched.job]

    watched.pool.forget(watched.job)
    assert watched.cycle() == ([], ["resolved"])


def test_it_stays_while_the_collector_is_silent(watched):
    watched.pool.silent.add(COLLECTOR)

    assert watched.cycle() == ([watched.opened], [])


def test_it_expires_with_its_check(watched):
    assert watched.cycle(checks={"phantom_job": {"enabled": False}}) == ([], ["expired"])


def test_it_expires_when_its_schedd_is_forgotten(watched):
    watched.pool.silent.add(watched.schedd)
    watched.pool.unlisted.add(watched.schedd)
    assert watched.cycle(forget_after=1000) == ([watched.opened], [])

    assert watched.cycle(after=1000, forget_after=1000) == ([], ["expired"])


def test_an_ignore_rule_marks_it_and_does_not_close_it(watched):
    (ignored,), closed = watched.cycle(ignore=[{"check": "phantom_*", "reason": "known"}])
    assert (ignored.ignored, closed) == ("known", [])

    assert watched.cycle() == ([watched.opened], [])


def after_judging(memory, **idle):
    """The memory after a cycle with these verdicts on idle jobs, and how any finding closed."""
    pool = snapshot(collector(), schedd(), idle=IdleJobs(**idle), memory=memory)
    runner = CheckRunner([unmatchable_job.CHECK], 0)
    runner.run(pool)
    first = lifecycle.due_for_second_look(runner.current, pool, 0)
    known = daemons.remember(pool, 1000)
    findings, _, closed = lifecycle.advance(pool, runner, first, known, datetime.now(UTC))
    return Memory(findings=findings, daemons=known), [each.how for each in closed]


def test_it_stays_while_its_kind_of_idle_job_is_skipped():
    kind = JobKind(schedd="ap1", owner="ann", clock=NOW, jobs=[JOB], idle_for=[5000])
    stuck = Judgement(kind=kind, impasse=Impasse(blockers=()))
    opened, _ = after_judging(Memory(), judgements=[stuck])
    assert len(opened.findings) == 1

    skipped, closed = after_judging(opened, skipped=[JOB])
    assert (skipped.findings, closed) == (opened.findings, [])

    assert after_judging(skipped, skipped=["ap1#2.0#1"])[1] == ["resolved"]
