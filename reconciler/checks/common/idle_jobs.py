"""What the checks of idle jobs share: one finding for all the jobs that wait for one reason."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from reconciler.checks.common import evidence, job_constraints, remedies
from reconciler.model import members
from reconciler.model.finding import Confidence, Description, Loss, OwnedJobs, Suspicion
from reconciler.model.groups import gather
from reconciler.model.idle import JobKind, Judgement, Span
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import JobGroup
from reconciler.model.text import counted


@dataclass(frozen=True)
class WaitingJobs:
    key: str
    judgements: Sequence[Judgement]
    # Jobs that have been idle for less than this do not count.
    least_idle: int

    @cached_property
    def first(self) -> Judgement:
        return min(self.judgements, key=lambda each: each.kind.seniority)

    @cached_property
    def count(self) -> int:
        return sum(each.kind.idle_at_least(self.least_idle) for each in self.judgements)

    @property
    def kind(self) -> JobKind:
        return self.first.kind

    @property
    def label(self) -> str:
        return evidence.group_label(self.kind.oldest, self.kind.owner, self.count)

    @property
    def evidence(self) -> dict[str, Any]:
        return {
            "jobs": self.count,
            "owner": self.kind.owner,
            "idle_for": self.kind.idle_for[0],
            "members": members.ranges(self._spans()),
        }

    def suspicion(
        self,
        describe: Callable[[], Description],
        also_read: Iterable[Source] = (),
        confidence: Confidence = "confirmed",
        wait: int = 0,
        owned: OwnedJobs | None = None,
    ) -> Suspicion:
        """Returns a warning, or with `owned` a notice."""
        schedd = Source("schedd", self.kind.schedd)
        return Suspicion(
            subject=JobGroup(self.kind.oldest, self.kind.owner),
            key=self.key,
            fingerprint=self.kind.oldest,
            listed_by=schedd,
            must_read=frozenset({schedd, *also_read}),
            blame=schedd,
            confidence=confidence,
            wait=wait,
            severity="notice" if owned else "warning",
            owned=owned,
            describe=lambda: replace(describe(), schedd=schedd.name, loss=Loss(jobs=self.count)),
        )

    def owned(self, cause: Hashable, machine_at_fault: bool = False) -> OwnedJobs:
        return OwnedJobs(
            owner=self.kind.owner,
            schedd=self.kind.schedd,
            cause=cause,
            jobs=self.count,
            machine_at_fault=machine_at_fault,
        )

    def better_analyze(self, *options: str) -> str:
        oldest = [self.kind.oldest]
        return remedies.on_jobs("condor_q", self.kind.schedd, oldest, "-better-analyze", *options)

    @property
    def selection(self) -> tuple[str, str]:
        """The schedd, and a constraint that picks these jobs while they are idle."""
        return self.kind.schedd, f"JobStatus == 1 && ({job_constraints.of_spans(self._spans())})"

    def _spans(self) -> Iterator[Span]:
        spans = (*each.kind.spans for each in self.judgements)
        return (span for span in spans if span.idle_for >= self.least_idle)


def grouped(
    judgements: Iterable[Judgement], reason: Callable[[Judgement], object], idle_for: int = 0
) -> list[WaitingJobs]:
    """Groups jobs by owner and reason. No key names a job, so a finding outlasts the oldest."""

    def key_of(each: Judgement) -> str:
        digest = blake2b(ascii((each.kind.owner, reason(each))).encode(), digest_size=8)
        return f"{each.kind.schedd} {digest.hexdigest()}"

    groups = gather((key_of(each), each) for each in judgements)
    return [WaitingJobs(key, group, idle_for) for key, group in groups.items()]


def unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    if skipped := pool.idle.skipped:
        kinds = counted(len(skipped), "kind")
        yield f"{kinds} of job with expressions past the limits, such as {min(skipped)}"
    for schedd in sorted(pool.idle.unfinished):
        yield f"some idle jobs of {schedd.name}, which has more kinds than there was time for"


def unjudged_on_slots(pool: Snapshot, grace: int) -> Iterator[str]:
    yield from unjudged(pool, grace)
    yield from jobs_that((each.unjudged, each) for each in pool.idle.judgements)


def jobs_that(reasons: Iterable[tuple[str, Judgement]]) -> Iterator[str]:
    by_reason = gather((reason, each.kind) for reason, each in reasons if reason)
    for reason, kinds in sorted(by_reason.items()):
        jobs = counted(sum(len(kind.idle_for) for kind in kinds), "idle job")
        example = min(kinds, key=lambda kind: kind.seniority).oldest
        yield f"{jobs}, such as {evidence.job_label(example)}, that {reason}"
