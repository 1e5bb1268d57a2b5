"""What the checks of idle jobs share: one finding for all the jobs that wait for one reason."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

from reconciler.checks import evidence
from reconciler.model.finding import Confidence, Explanation, Suspicion
from reconciler.model.idle import JobKind, Judgement, Span
from reconciler.model.names import number_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.text import command, counted


@dataclass(frozen=True)
class Alike:
    """Jobs of one schedd and owner."""

    key: str
    judgements: Sequence[Judgement]
    # Jobs that have been idle for less than this do not count.
    least_idle: int

    @cached_property
    def first(self) -> Judgement:
        """The judgement of the oldest job."""
        return min(self.judgements, key=lambda each: each.kind.seniority)

    @cached_property
    def count(self) -> int:
        return sum(each.kind.idle_at_least(self.least_idle) for each in self.judgements)

    @property
    def kind(self) -> JobKind:
        return self.first.kind

    @property
    def schedd(self) -> Source:
        return Source("schedd", self.kind.schedd)

    @property
    def label(self) -> str:
        others = f", with {counted(self.count - 1, 'job')} like it" if self.count > 1 else ""
        owner = f"owner {self.kind.owner}" if self.kind.owner else "no known owner"
        return f"Job {evidence.job_label(self.kind.oldest)} ({owner}{others})"

    @property
    def evidence(self) -> dict[str, Any]:
        spans = (span for each in self.judgements for span in each.kind.spans)
        return {
            "jobs": self.count,
            "owner": self.kind.owner,
            "idle_for": self.kind.idle_for[0],
            "members": _ranges(span for span in spans if span.idle_for >= self.least_idle),
        }

    def suspicion(
        self,
        explain: Callable[[], Explanation],
        also_needs: Iterable[Source] = (),
        confidence: Confidence = "confirmed",
        wait: int = 0,
    ) -> Suspicion:
        return Suspicion(
            subject=self.kind.oldest,
            key=self.key,
            same=self.kind.oldest,
            listed_by=self.schedd,
            needs=frozenset({self.schedd, *also_needs}),
            blame=self.schedd,
            confidence=confidence,
            wait=wait,
            explain=explain,
        )

    def on_oldest(self, tool: str, *options: str) -> str:
        return command(tool, "-name", self.kind.schedd, *options, number_of(self.kind.oldest))

    def on_jobs(self, tool: str, *arguments: str) -> str:
        """A command for the oldest job, and for the first few that are just like it."""
        return command(tool, "-name", self.kind.schedd, *map(number_of, self.kind.jobs), *arguments)


def alike(
    judgements: Iterable[Judgement], reason: Callable[[Judgement], object], idle_for: int = 0
) -> list[Alike]:
    """The key does not name a job, so that the finding lasts while any of them does."""
    groups: dict[str, list[Judgement]] = {}
    for each in judgements:
        digest = blake2b(ascii((each.kind.owner, reason(each))).encode(), digest_size=8)
        groups.setdefault(f"{each.kind.schedd} {digest.hexdigest()}", []).append(each)
    return [Alike(key, group, idle_for) for key, group in groups.items()]


def unjudged(pool: Snapshot) -> Iterator[str]:
    if skipped := pool.idle.skipped:
        kinds = counted(len(skipped), "kind")
        yield f"{kinds} of job with expressions past the limits, such as {min(skipped)}"
    for schedd in sorted(pool.idle.unfinished):
        yield f"some idle jobs of {schedd.name}, which has more kinds than there was time for"


def unjudged_on_slots(pool: Snapshot) -> Iterator[str]:
    """Yields what a check that tries jobs on slots could not judge."""
    yield from unjudged(pool)
    yield from jobs_that((each.unjudged, each) for each in pool.idle.judgements)


def jobs_that(reasons: Iterable[tuple[str, Judgement]]) -> Iterator[str]:
    """Yields a phrase for each reason that is not empty, with a count and an example."""
    by_reason: dict[str, list[JobKind]] = {}
    for reason, each in reasons:
        if reason:
            by_reason.setdefault(reason, []).append(each.kind)
    for reason, kinds in sorted(by_reason.items()):
        jobs = counted(sum(len(kind.idle_for) for kind in kinds), "idle job")
        example = min(kinds, key=lambda kind: kind.seniority).oldest
        yield f"{jobs}, such as {evidence.job_label(example)}, that {reason}"


def collectors(pool: Snapshot) -> frozenset[Source]:
    return frozenset(view.source for view in pool.collectors.values())


def _ranges(spans: Iterable[Span]) -> list[str]:
    """Returns the jobs in order, as "1.0-2" for 1.0 to 1.2, and "5.7" for a single one."""
    ranges: list[list[int]] = []
    for span in sorted(spans):
        if ranges and ranges[-1][0] == span.cluster and ranges[-1][2] == span.first - 1:
            ranges[-1][2] = span.last
        else:
            ranges.append([span.cluster, span.first, span.last])
    return [f"{c}.{first}" + (f"-{last}" if last > first else "") for c, first, last in ranges]
