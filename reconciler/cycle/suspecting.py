"""Runs the checks. It, and not each check, records their time and contains their failures."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from reconciler.checks import between_files
from reconciler.checks.check import Check
from reconciler.cycle import policy
from reconciler.model.finding import Explanation, FindingKey, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import State
from reconciler.sources.reader import Wants

log = logging.getLogger(__name__)


class Suspects:
    """What each check suspected the last time that it ran in this cycle."""

    def __init__(self, checks: Sequence[Check], refill_grace: int) -> None:
        self.checks = {check.name: check for check in checks}
        self.current: dict[FindingKey, Suspicion] = {}
        self.errors: dict[str, str] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self._refill_grace = refill_grace

    def wants(self, of: Iterable[FindingKey] | None = None) -> Wants:
        """What to read for all checks, or for a second look at these suspicions."""
        analyses = {check.analysis for check in self._checks(of)}
        unusual = [f"({c.unusual_jobs}) =?= true" for c in self.checks.values() if c.unusual_jobs]
        of_idle = (check for check in self.checks.values() if check.analysis == "idle_jobs")
        return Wants(
            " || ".join(unusual),
            "idle_jobs" in analyses,
            "rules" in analyses,
            self._refill_grace,
            {check.name: check.grace for check in of_idle if check.grace is not None},
        )

    def run_all(self, pool: Snapshot) -> None:
        for check in self.checks.values():
            self._run(check, pool)

    def rerun(self, pool: Snapshot, of: Iterable[FindingKey]) -> None:
        """Runs again the checks that had these suspicions."""
        again = {check.name: check for check in self._checks(of)}
        self.current = {key: each for key, each in self.current.items() if key[0] not in again}
        for check in again.values():
            self._run(check, pool)

    def unasked_startds(self, pool: Snapshot) -> list[str]:
        """Suspects that it was not the turn of. Both looks must include them."""
        needs = {source for each in {s.needs for s in self.current.values()} for source in each}
        return sorted(
            source.name
            for source in needs
            if source.kind == "startd" and pool.state(source) is State.NOT_ASKED
        )

    def unread_jobs(self, pool: Snapshot) -> set[str]:
        """Suspects that were not on a slot when their queue was read, and may have been since."""
        return {
            job_id
            for suspicion in self.current.values()
            for job_id in suspicion.jobs
            if (schedd := pool.schedd_of(job_id)) and schedd.ok and job_id not in schedd.jobs
        }

    def naming(self, job_ids: set[str]) -> list[FindingKey]:
        return [key for key, each in self.current.items() if not job_ids.isdisjoint(each.jobs)]

    def explain(self, key: FindingKey, pool: Snapshot) -> Explanation | None:
        try:
            return policy.advised(self.current[key].explain(), self.current[key], pool)
        except Exception as error:
            self._crashed(key[0], error)
            return None

    def _checks(self, of: Iterable[FindingKey] | None) -> list[Check]:
        names = self.checks if of is None else {name for name, _ in of}
        return [check for name, check in self.checks.items() if name in names]

    def _run(self, check: Check, pool: Snapshot) -> None:
        started = time.perf_counter()
        try:
            found = check.suspect(pool, check.grace or 0)
            if pool.from_files:
                found = filter(None, (between_files.weigh(each, pool) for each in found))
            found = [policy.graded(each, check, pool) for each in found]
            self.current |= {(check.name, each.key or each.subject): each for each in found}
        except Exception as error:
            self._crashed(check.name, error)
        self.seconds[check.name] += time.perf_counter() - started

    def _crashed(self, name: str, error: Exception) -> None:
        if name not in self.errors:
            log.error("the check %s crashed", name, exc_info=error)
            self.errors[name] = f"{type(error).__name__}: {error}"
