"""One cycle: look, suspect, look again, and update the findings. It touches no database."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import NamedTuple

from reconciler import checks
from reconciler.cycle import daemons, lifecycle, reporting
from reconciler.cycle.runner import CheckRunner
from reconciler.model.memory import Memory
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.sources.reader import Reader


class Outcome(NamedTuple):
    report: Report
    memory: Memory
    # Large. Drop it before the next cycle.
    pool: Snapshot


def cycle(reader: Reader, memory: Memory, only: Collection[str] = ()) -> Outcome:
    """Runs every enabled check, or `only` those named."""
    settings = reader.settings
    chosen = [check for check in checks.enabled(settings) if not only or check.name in only]
    runner = CheckRunner(chosen, checks.refill_grace(settings))

    pool = reader.first_look(memory, runner.needs())
    runner.run(pool)
    if unasked := runner.unasked_startds(pool):
        pool = reader.ask_startds(pool, unasked)
        runner.run(pool, runner.current)
    if unread := runner.unread_jobs(pool):
        pool = reader.ask_for_jobs(pool, unread)
        named = [k for k, s in runner.current.items() if not unread.isdisjoint(s.subject.job_ids)]
        runner.run(pool, named)

    first = lifecycle.due_for_second_look(runner.current, pool, settings.settle)
    waited = 0.0
    if first:
        reader.settle()
        waited = reader.now() - pool.now
        suspicions = [runner.current[key] for key in first]
        # A daemon that answers only now may still confirm a finding that seemed to be gone.
        again = [*first, *(key for key in memory.findings if key not in runner.current)]
        pool = reader.second_look(pool, suspicions, runner.needs(again))
        runner.run(pool, again)

    today = datetime.now(UTC)
    known = daemons.remember(pool, settings.forget_after)
    findings, watches, closed = lifecycle.advance(pool, runner, first, known, today)
    memory = Memory(
        clock=reader.now(),
        findings=findings,
        watches=watches,
        daemons=known,
        states=runner.states(pool),
        read_of_jobs=pool.idle.read_of_jobs or memory.read_of_jobs,
        silences=memory.silences,
        forgotten=memory.forgotten,
    )
    report = reporting.report(pool, runner, memory, closed, waited, today, settings)
    return Outcome(report, memory, pool)
