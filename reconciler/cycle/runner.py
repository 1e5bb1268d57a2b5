"""Runs the checks, times them, and keeps a crash in one check from stopping the others."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from msgspec import structs

from reconciler.checks.common.check import Check
from reconciler.cycle import policy
from reconciler.model.finding import Cost, Description, FindingKey, Suspicion
from reconciler.model.memory import CheckState
from reconciler.model.snapshot import FollowUp, Snapshot
from reconciler.model.source import Source, State
from reconciler.sources.reader import CheckNeeds, startds_needed

log = logging.getLogger(__name__)


class CheckRunner:
    """Keeps in `current` what each check suspected when it last ran in this cycle."""

    def __init__(self, checks: Sequence[Check], refill_grace: int) -> None:
        self.checks = {check.name: check for check in checks}
        self.current: dict[FindingKey, Suspicion] = {}
        self.errors: dict[str, str] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self._refill_grace = refill_grace

    def needs(self, of: Iterable[FindingKey] | None = None) -> CheckNeeds:
        """Returns what to read for all checks, or for a second look at these suspicions."""
        analyses = {check.analysis for check in self._checks(of)}
        unusual = [f"({c.unusual_jobs}) =?= true" for c in self.checks.values() if c.unusual_jobs]
        of_idle = (check for check in self.checks.values() if check.analysis == "idle_jobs")
        return CheckNeeds(
            " || ".join(unusual),
            tuple(query for check in self._checks(of) for query in check.queries),
            "idle_jobs" in analyses,
            "rules" in analyses,
            "closed_slots" in analyses,
            self._refill_grace,
            {check.name: check.grace for check in of_idle if check.grace is not None},
            [
                each._replace(whom=partial(self._whom, check.name, each))
                for check in self._checks(of)
                for each in check.follow_ups
            ],
        )

    def run(self, pool: Snapshot, of: Iterable[FindingKey] | None = None) -> None:
        """Runs every check, or runs again the checks that had these suspicions."""
        chosen = {check.name: check for check in self._checks(of)}
        self.current = {key: each for key, each in self.current.items() if key[0] not in chosen}
        for check in chosen.values():
            self._gather(check, pool, check.suspect)

    def sum_up(
        self, pool: Snapshot, costs: Sequence[Cost], today: datetime
    ) -> dict[FindingKey, Suspicion]:
        """Runs the checks that sum up the others' findings, and returns what they suspect."""
        found: dict[FindingKey, Suspicion] = {}
        for check in self.checks.values():
            if check.sum_up:
                found |= self._gather(check, pool, check.sum_up, costs, today)
        return found

    def _gather(
        self,
        check: Check,
        pool: Snapshot,
        suspect: Callable[..., Iterable[Suspicion]],
        *more: object,
    ) -> dict[FindingKey, Suspicion]:
        started, found = time.perf_counter(), {}
        with self._containing_crashes(check.name):
            graded = policy.graded(suspect(pool, check.grace or 0, *more), check, pool)
            found = {(check.name, each.identity): each for each in graded}
        self.current |= found
        self.seconds[check.name] += time.perf_counter() - started
        return found

    def unasked_startds(self, pool: Snapshot) -> list[str]:
        needs = startds_needed(self.current.values())
        return sorted(n for n in needs if pool.state(Source("startd", n)) is State.NOT_ASKED)

    def unread_jobs(self, pool: Snapshot) -> set[str]:
        return {
            job_id
            for suspicion in self.current.values()
            for job_id in suspicion.subject.job_ids
            if (schedd := pool.schedd_of(job_id)) and schedd.ok and job_id not in schedd.jobs
        }

    def describe(self, key: FindingKey, pool: Snapshot) -> Description | None:
        with self._containing_crashes(key[0]):
            why = self.current[key].describe()
            return structs.replace(why, actions=policy.permitted(why, self.current[key], pool))
        return None

    def states(self, pool: Snapshot) -> dict[str, CheckState]:
        """Returns what each check remembers. A check that crashes here starts afresh next cycle."""
        states: dict[str, CheckState] = {}
        for name, check in self.checks.items():
            with self._containing_crashes(name):
                states |= {name: check.remember(pool)} if check.remember else {}
        return states

    def _whom(self, check: str, follow_up: FollowUp, pool: Snapshot) -> Mapping[Source, str]:
        with self._containing_crashes(check):
            return follow_up.whom(pool)
        return {}

    def _checks(self, of: Iterable[FindingKey] | None) -> list[Check]:
        names = self.checks if of is None else {name for name, _ in of}
        return [check for name, check in self.checks.items() if name in names]

    @contextmanager
    def _containing_crashes(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if name not in self.errors:
                log.error("the check %s crashed", name, exc_info=error)
                self.errors[name] = f"{type(error).__name__}: {error}"
