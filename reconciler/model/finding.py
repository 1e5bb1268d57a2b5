"""A disagreement, from the first suspicion to the finding that is published."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct, msgpack

from reconciler.model.source import Source

Severity = Literal["warning", "critical"]
Confidence = Literal["confirmed", "probable"]
# A check's name and a Suspicion's key: the identity of a finding over time.
FindingKey = tuple[str, str]


class Explanation(Struct, frozen=True, kw_only=True):
    summary: str
    # Commands to paste, with every other line a shell comment.
    remedy: str
    # How to learn the truth and change nothing. It replaces the remedy of a probable finding.
    verify: str | None = None
    # JSON values. `views` maps a daemon ("schedd", "collector", "startd") to what it says.
    evidence: dict[str, Any]
    machine: str | None = None
    schedd: str | None = None
    # Cores that do no useful work because of it.
    cores: int = 0


class Suspicion(Struct, frozen=True, kw_only=True):
    subject: str
    # Identity over time, where the subject alone is not: subject plus collector, say.
    key: str = ""
    # The run or ad, which must be equal in both looks. Plain values, known from a narrow read.
    same: object
    # The run or claim behind the subject. Another one under the same key is another finding.
    identity: object = None
    listed_by: Source
    # Whom to read at the second look, and who must have been read before it can resolve.
    needs: frozenset[Source]
    # Groups findings into causes and alerts.
    blame: Source
    # Called only for a suspicion that becomes a finding.
    explain: Callable[[], Explanation]
    # Critical only takes effect once the fault has lasted: see `cycle/policy.py`.
    severity: Severity = "warning"
    # Seconds for which the ads show that it has lasted. Infinite if they show that it will.
    lasted: float = 0
    confidence: Confidence = "confirmed"
    # The job ids and slot names that it is about. The second look reads them in detail.
    jobs: tuple[str, ...] = ()
    slots: tuple[str, ...] = ()
    # The slots to read from the collectors, where those are not the same.
    copies: tuple[str, ...] | None = None
    # Whether its startd must be read in detail too. A startd can only be read whole.
    startd_in_detail: bool = True
    # Whether the second look must count the shadows of the schedd that lists it.
    count_shadows: bool = False
    # Seconds to watch it, where no ad gives an age.
    wait: int = 0

    @property
    def signature(self) -> str:
        """Equal where two looks see the same run or ad disagree in the same way."""
        return digest((self.same, self.confidence))


class Finding(Struct, frozen=True, kw_only=True):
    check: str
    key: str
    subject: str
    machine: str | None
    schedd: str | None
    severity: Severity
    confidence: Confidence
    since: datetime
    summary: str
    evidence: dict[str, Any]
    remedy: str
    blame: Source
    cores: int = 0
    # The reason given by the ignore rule that covers it.
    ignored: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "subject": self.subject,
            "machine": self.machine,
            "schedd": self.schedd,
            "severity": self.severity,
            "confidence": self.confidence,
            "since": timestamp(self.since),
            "summary": self.summary,
            "evidence": self.evidence,
            "remedy": self.remedy,
            "daemon": self.blame.name,
            "ignored": self.ignored,
        }


class Closed(Struct, frozen=True):
    finding: Finding
    how: Literal["resolved", "expired"]


def digest(plain_values: object) -> str:
    return blake2b(msgpack.encode(plain_values), digest_size=8).hexdigest()


# The findings of one cycle share their times.
@lru_cache(maxsize=64)
def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
