"""What a check declares. Settings, metrics, alerts and queries follow from it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, Literal

from reconciler.model.ads import AdQuery
from reconciler.model.finding import Cost, Severity, Suspicion
from reconciler.model.memory import CheckState
from reconciler.model.snapshot import FollowUp, Snapshot
from reconciler.model.source import DaemonKind, Failure, Source


@dataclass(frozen=True)
class Check:
    name: str
    # What its findings mean, in a few words.
    title: str
    # A pure function of a Snapshot and the grace in seconds.
    suspect: Callable[[Snapshot, int], Iterable[Suspicion]]
    # What must have been read for it to judge anything. A collector or a startd gives a "slot".
    reads: tuple[DaemonKind | Literal["slot", "collector's clock"], ...]
    # The default grace in seconds, or None if it has no grace.
    grace: int | None = None
    # A constraint for the jobs that it must see in detail at the first look.
    unusual_jobs: str | None = None
    # Ads that it reads beside the three views.
    queries: tuple[AdQuery[Any], ...] = ()
    # Asked after those, in this order. A daemon that fails one of them is only unjudged.
    follow_ups: tuple[FollowUp, ...] = ()
    # Returns its whole state for the next cycle. It is called once, after the last `suspect`.
    remember: Callable[[Snapshot], CheckState] | None = None
    # Which of the workers' analyses it reads: `pool.idle`, `pool.rules` or `pool.closed`.
    analysis: Literal["idle_jobs", "rules", "closed_slots"] | None = None
    # Takes the same as `suspect`, and yields a phrase for each thing that it could not judge.
    unjudged: Callable[[Snapshot, int], Iterable[str]] | None = None
    # In place of `suspect`, for a check of the whole pool. It runs after the second look, and also
    # takes what the other checks' findings cost, and the date.
    sum_up: Callable[[Snapshot, int, Sequence[Cost], datetime], Iterable[Suspicion]] | None = None
    # Whether `repair` carries out its cures unasked, or only those that the user names.
    repaired: Literal["by default", "if named"] | None = None
    # From the settings: replaces the severity of its findings. A probable one is never critical.
    severity: Severity | None = None

    def not_analysed(self, pool: Snapshot) -> frozenset[Source]:
        failed = frozenset(
            source
            for query in self.queries
            for source, reply in pool.replies.get(query, {}).items()
            if isinstance(reply, Failure) and reply is not Failure.NOT_SAVED
        )
        if self.analysis is None:
            return failed
        if self.analysis == "closed_slots":
            return failed | pool.closed.failed
        return failed | (pool.rules if self.analysis == "rules" else pool.idle).failed

    def not_seen_whole(self, pool: Snapshot) -> frozenset[Source]:
        """Returns the daemons of which some ads went unanalysed, by a failure or past a limit."""
        unfinished = pool.idle.unfinished if self.analysis == "idle_jobs" else frozenset()
        return self.not_analysed(pool) | unfinished | {s for _, s, _ in self.unanswered(pool)}

    def unanswered(self, pool: Snapshot) -> list[tuple[AdQuery[Any], Source, Failure]]:
        """Returns each follow-up that failed, with its daemon and the reason."""
        return [
            (query, source, reply)
            for query, _ in self.follow_ups
            for source, reply in pool.replies.get(query, {}).items()
            if isinstance(reply, Failure)
        ]

    def skipped(self, pool: Snapshot, subject: str) -> bool:
        undecided = (each.kind.oldest for each in pool.idle.judgements if each.unjudged)
        return self.analysis == "idle_jobs" and subject in chain(pool.idle.skipped, undecided)
