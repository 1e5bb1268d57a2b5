"""One cycle: look, suspect, look again, and update the findings. It touches no database."""

from datetime import UTC, datetime
from typing import NamedTuple

from reconciler import checks
from reconciler.cycle import daemons, lifecycle, reporting
from reconciler.cycle.suspecting import Suspects
from reconciler.model.memory import Memory
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.sources.reader import Reader


class Outcome(NamedTuple):
    report: Report
    memory: Memory
    # Large. Drop it before the next cycle.
    pool: Snapshot


def cycle(reader: Reader, memory: Memory) -> Outcome:
    settings = reader.settings
    suspects = Suspects(checks.enabled(settings), checks.refill_grace(settings))

    pool = reader.first_look(memory, suspects.wants())
    suspects.run_all(pool)
    if unasked := suspects.unasked_startds(pool):
        pool = reader.ask_startds(pool, unasked)
        suspects.rerun(pool, suspects.current)
    if unread := suspects.unread_jobs(pool):
        pool = reader.ask_for_jobs(pool, unread)
        suspects.rerun(pool, suspects.naming(unread))

    first = lifecycle.due_for_second_look(suspects.current, pool, settings.settle)
    waited = 0.0
    if first:
        reader.settle()
        waited = reader.now() - pool.now
        suspicions = [suspects.current[key] for key in first]
        # A daemon that answers only now may still bear out a finding that seemed to be gone.
        again = [*first, *(key for key in memory.findings if key not in suspects.current)]
        pool = reader.second_look(pool, suspicions, suspects.wants(again))
        suspects.rerun(pool, again)

    today = datetime.now(UTC)
    known = daemons.remember(pool, settings.forget_after)
    findings, watches, closed = lifecycle.advance(pool, suspects, first, known, settings, today)
    memory = Memory(
        clock=reader.now(),
        findings=findings,
        watches=watches,
        daemons=known,
        runs_seen=daemons.runs_seen(pool),
        read_of_jobs=pool.idle.read_of_jobs or memory.read_of_jobs,
    )
    scoped = bool(settings.scope.machines)
    report = reporting.report(pool, suspects, memory, closed, waited, today, scoped)
    return Outcome(report, memory, pool)
