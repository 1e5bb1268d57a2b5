"""Explains one user's jobs. No check runs, so no schedd is scanned for other users' jobs."""

from dataclasses import replace

from reconciler import checks
from reconciler.cycle.runner import CheckRunner
from reconciler.explain import user_causes
from reconciler.explain.lookup import Focus
from reconciler.model.explanation import Explanation
from reconciler.model.memory import Memory
from reconciler.sources.reader import Reader


def explanation(focus: Focus, focused: Reader, partial: bool) -> Explanation:
    """The jobs are `partial` if some schedd was not read, or may not be known."""
    runner = CheckRunner(checks.enabled(focused.settings), checks.refill_grace(focused.settings))
    pool = focused.first_look(Memory(), replace(runner.needs(of=()), idle_jobs=True))
    causes = user_causes.of(pool, focus.queued)
    return Explanation(
        subject_type="user",
        subject=focus.name,
        owner=focus.name,
        conclusion=user_causes.in_sum(causes, partial),
        causes=causes,
    )
