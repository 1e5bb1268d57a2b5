"""What one cycle hands to the next. It is stored, so a new field needs a default.

Times here are on the watch clock: seconds for which the pool has been watched. It never steps,
and stands still while the product is stopped or its host sleeps.
"""

from msgspec import Struct

from reconciler.model.finding import Confidence, Finding, FindingKey
from reconciler.model.signals import StartdSignals
from reconciler.model.source import Failure, Source


class OpenFinding(Struct, frozen=True, kw_only=True):
    finding: Finding
    # A digest of the Suspicion's `same` and confidence, and since when it has not changed.
    signature: str
    steady_since: float | None = None
    # A digest of its `identity`.
    identity: str | None = None
    listed_by: Source
    # What `listed_by` said of the subject, so that another run of a job is not taken for it.
    listing: str | None
    needs: frozenset[Source]
    verified: float


class Watch(Struct, frozen=True, kw_only=True):
    """A suspicion that must last before it counts."""

    signature: str
    since: float
    needs: frozenset[Source]
    confidence: Confidence = "confirmed"


class KnownDaemon(Struct, frozen=True, kw_only=True):
    address: str
    # When it was last listed or last answered.
    last_seen: float
    last_asked: float | None = None
    last_answer: float | None = None
    failing_since: float | None = None
    failure: Failure | None = None
    # Schedds: whether its queue was empty when it last answered.
    was_empty: bool = False
    # Startds: whether it took the connection when it last failed.
    hung: bool = False
    signals: StartdSignals = StartdSignals()
    # Startds: the arrival time of its newest ad when it was last asked.
    heard: int = 0
    # Startds: whether a collector ever listed it, and its slots that are not meant to be listed.
    advertised: bool = False
    unadvertised_slots: frozenset[str] = frozenset()
    # Startds: where others of the same name answered. A collector shows one of them at a time.
    namesakes: tuple[str, ...] = ()
    # Startds: when all of that name, and more than one, last answered.
    namesakes_seen: float | None = None
    # Collectors: how many startds it listed before it restarted and lists now, and when that rose.
    full_count: int = 0
    count: int = 0
    count_rose: float | None = None


class Memory(Struct, frozen=True, kw_only=True):
    clock: float = 0.0
    findings: dict[FindingKey, OpenFinding] = {}
    watches: dict[FindingKey, Watch] = {}
    daemons: dict[Source, KnownDaemon] = {}
    # By schedd, the `Job.run_hash` of each present run that a slot has shown. It is not stored.
    runs_seen: dict[str, frozenset[int]] = {}
    # What slots and schedds read of idle jobs, so that a queue is read once. It is not stored.
    read_of_jobs: tuple[str, ...] = ()

    def suspects(self, check: str, key: str) -> bool:
        return (check, key) in self.findings or (check, key) in self.watches
