"""A disagreement, from the first suspicion to the finding that is published."""

from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

from msgspec import Struct, msgpack

from reconciler.model.action import AnyAction, Inspect
from reconciler.model.ads import AdQuery
from reconciler.model.ages import Sentence
from reconciler.model.source import Source
from reconciler.model.subject import AnySubject

# A notice is for what only a job's owner can mend. It leaves the verdict alone.
Severity = Literal["notice", "warning", "critical"]
WORST_FIRST: tuple[Severity, ...] = ("critical", "warning", "notice")
Confidence = Literal["confirmed", "probable"]
# A check's name and a Suspicion's key: the identity of a finding over time.
FindingKey = tuple[str, str]
# In place of a job: whichever job the slot runs is wasted.
ANY_JOB = "*"


class WastedSlot(NamedTuple):
    name: str
    # The job that occupies it to no purpose, or "".
    job: str
    cores: int


class WastedStartd(NamedTuple):
    """A startd none of whose cores does useful work, whatever its slots seem to run."""

    name: str
    cores: int


class Loss(Struct, frozen=True, gc=False):
    """What a fault costs: the slots that do no useful work, and how many jobs are held up."""

    slots: Sequence[WastedSlot] = ()
    jobs: int = 0
    startds: tuple[WastedStartd, ...] = ()
    # A job's owner or an administrator may have chosen this, so it adds to no page.
    may_be_meant: bool = False


class OwnedJobs(Struct, frozen=True, kw_only=True):
    """The jobs of one owner and schedd that a suspicion is about."""

    owner: str
    schedd: str
    # Equal for all of a check's suspicions that have one cause, whoever's jobs they are.
    cause: Hashable
    jobs: int
    # Whether the fault is a machine's, which the owner cannot mend.
    machine_at_fault: bool = False


class Description(Struct, frozen=True, kw_only=True):
    # Write an age in it with `ages.growing`, and a time that is left with `ages.shrinking`.
    summary: str
    actions: Sequence[AnyAction]
    # How to confirm the finding. These replace the actions while it is only probable.
    verify: Sequence[Inspect] = ()
    # JSON values. `views` maps a daemon ("schedd", "collector", "startd") to what it says.
    evidence: dict[str, Any]
    machine: str | None = None
    schedd: str | None = None
    loss: Loss = Loss()
    # How many seconds ago the fault began, if the ads tell.
    age: float = 0


class Suspicion(Struct, frozen=True, kw_only=True):
    subject: AnySubject
    # Identifies it from cycle to cycle, if the subject's name does not: name plus collector, say.
    key: str = ""
    # Plain values, known from a narrow read, that must be equal in both looks. An open finding
    # keeps its wording for up to 300 s unless they change.
    fingerprint: object = None
    # The daemon that lists the subject. Once it stops doing so, the finding is resolved.
    listed_by: Source
    # The daemons to read at the second look. They must also be read before the finding resolves.
    must_read: frozenset[Source]
    # The daemon at fault. It groups findings into causes and alerts.
    blame: Source
    # Called only for a suspicion that becomes a finding.
    describe: Callable[[], Description]
    # Critical only takes effect once the fault has lasted: see `cycle/policy.py`.
    severity: Severity = "warning"
    # With it, each owner gets an alert, and a notice becomes a warning if it is widespread or a
    # machine is at fault.
    owned: OwnedJobs | None = None
    # Seconds for which the ads show the fault to have lasted. Infinite if it cannot pass by itself.
    lasted: float = 0
    confidence: Confidence = "confirmed"
    # The collectors' ads that the second look reads, if not those of the subject's slots.
    collector_ads: tuple[str, ...] | None = None
    # Whether the second look must read its startd in detail. A startd can only be read whole.
    startd_in_detail: bool = True
    # What else the second look asks of the daemons in `must_read`.
    queries: tuple[AdQuery[Any], ...] = ()
    # Seconds to watch it before it becomes a finding, where no ad gives the fault's age.
    wait: int = 0

    @property
    def identity(self) -> str:
        return self.key or self.subject.name

    @property
    def signature(self) -> str:
        """A digest that is equal if two looks see the same disagreement."""
        return digest((self.fingerprint, self.confidence))

    @property
    def slot_names(self) -> tuple[str, ...]:
        return self.subject.slot_names if self.collector_ads is None else self.collector_ads


class Finding(Struct, frozen=True, kw_only=True):
    check: str
    key: str
    subject: AnySubject
    machine: str | None
    schedd: str | None
    severity: Severity
    confidence: Confidence
    # When it opened, and when its fault began, as well as the ads tell it.
    since: datetime
    began: datetime
    # As it read at the last second look. While it is open, `summary_at` has the present ages.
    summary: str
    sentence: Sentence | None = None
    evidence: dict[str, Any]
    actions: Sequence[AnyAction] = ()
    # The actions as commands to paste, with every other line a shell comment.
    remedy: str
    blame: Source
    loss: Loss = Loss()
    # The cores of its loss that no finding before it has counted.
    cores: int = 0
    # The reason given by the silence or ignore rule that covers it.
    ignored: str | None = None
    # Whether it is about one owner's jobs, so that its alert names the owner.
    owned: bool = False

    @property
    def id(self) -> str:
        return id_of(self.check, self.key)

    @property
    def owner(self) -> str | None:
        return self.evidence.get("owner") or None

    def summary_at(self, now: datetime | None) -> str:
        if not (self.sentence and now):
            return self.summary
        return self.sentence.after(int((now - self.sentence.read).total_seconds()))

    def as_json(self, now: datetime | None = None) -> dict[str, Any]:
        return {
            "id": self.id,
            "check": self.check,
            "subject": self.subject.name,
            "machine": self.machine,
            "schedd": self.schedd,
            "owner": self.owner,
            "severity": self.severity,
            "confidence": self.confidence,
            "began": timestamp(self.began),
            "since": timestamp(self.since),
            "cores": self.cores,
            "summary": self.summary_at(now),
            "evidence": self.evidence,
            "remedy": self.remedy,
            "daemon": self.blame.name,
            "ignored": self.ignored,
        }


class Cost(NamedTuple):
    """The cores of one startd that are counted for a finding."""

    finding: Finding
    startd: str
    cores: int


class Closed(Struct, frozen=True):
    finding: Finding
    how: Literal["resolved", "expired"]


def id_of(check: str, key: str) -> str:
    """Returns a finding's id: the same on every host, with or without the collector's port."""
    return "f" + digest((check, key.lower().removesuffix(":9618")))[:12]


def digest(plain_values: object) -> str:
    return blake2b(msgpack.encode(plain_values), digest_size=8).hexdigest()


# The findings of one cycle share their times.
@lru_cache(maxsize=1 << 12)
def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
