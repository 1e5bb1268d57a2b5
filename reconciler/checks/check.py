"""What a check declares. Settings, metrics, alerts and queries follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from reconciler.model.finding import Severity, Suspicion
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Kind, Source


@dataclass(frozen=True)
class Check:
    name: str
    # What its findings mean, in a few words.
    title: str
    # A pure function of a Snapshot and the grace in seconds.
    suspect: Callable[[Snapshot, int], Iterable[Suspicion]]
    # What it can say nothing without. Either a collector or a startd gives a "slot".
    reads: tuple[Kind | Literal["slot", "collector's clock"], ...]
    # The default in seconds, or None if it does not wait.
    grace: int | None = None
    # A constraint for the jobs that it must see in detail at the first look.
    unusual_jobs: str | None = None
    # The verdicts of the workers that it reads.
    analysis: Literal["idle_jobs", "rules"] | None = None
    # Says what it could not judge in a Snapshot, and why: each a phrase for the coverage.
    unjudged: Callable[[Snapshot], Iterable[str]] | None = None
    # From the settings: replaces the severity of its confirmed findings.
    severity: Severity | None = None

    def not_analysed(self, pool: Snapshot) -> frozenset[Source]:
        """Returns the daemons whose ads the workers could not analyse for this check."""
        if self.analysis is None:
            return frozenset()
        return (pool.rules if self.analysis == "rules" else pool.idle).failed

    def not_seen_whole(self, pool: Snapshot) -> frozenset[Source]:
        """Returns the daemons of which some ads went unanalysed, by a failure or past a limit."""
        unfinished = pool.idle.unfinished if self.analysis == "idle_jobs" else frozenset()
        return self.not_analysed(pool) | unfinished
