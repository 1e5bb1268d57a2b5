"""What one cycle hands to the next. It is stored, so a new field needs a default.

Times here are on the watch clock: seconds for which the pool has been watched. It never steps,
and stands still while the product is stopped or its host sleeps.
"""

from typing import Any, ClassVar, NamedTuple

from msgspec import Struct, convert, field

from reconciler.model.finding import Confidence, Finding, FindingKey
from reconciler.model.signals import StartdSignals
from reconciler.model.silence import Silence
from reconciler.model.source import Failure, Source


class OpenFinding(Struct, frozen=True, kw_only=True):
    finding: Finding
    # The Suspicion's signature, and since when it has not changed.
    signature: str
    steady_since: float | None = None
    listed_by: Source
    # What `listed_by` said of the subject, so that another run of a job is not taken for it.
    entry: str | None
    must_read: frozenset[Source]
    # When it last had a second look.
    verified: float


class Watch(Struct, frozen=True, kw_only=True):
    """A suspicion that must last before it counts."""

    signature: str
    since: float
    must_read: frozenset[Source] = field(name="needs")
    confidence: Confidence = "confirmed"


class CheckState(Struct, frozen=True):
    """What one check remembers between cycles. Each field needs a default, and must suit JSON."""

    # Whether it outlives a restart.
    stored: ClassVar[bool] = True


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
    # Startds: whether it accepted the connection when it last failed to answer.
    hung: bool = False
    signals: StartdSignals = StartdSignals()
    # Startds: the arrival time of its newest ad when it was last asked.
    heard: int = 0
    # Startds: whether a collector ever listed it, and its slots that are not meant to be listed.
    advertised: bool = False
    unadvertised_slots: frozenset[str] = frozenset()
    # Startds: where others of the same name answered. A collector shows one of them at a time.
    namesakes: tuple[str, ...] = ()
    # Startds: when it and all of its namesakes last answered together.
    namesakes_seen: float | None = None
    # Startds: the cores that it was last listed with, and whether it may go without a word.
    cores: int = 0
    may_leave: bool = False
    # Startds: whether it fell silent and left its ads behind, and since when it has been dark.
    unheard: bool = False
    dark_since: float | None = None
    # Collectors: how many startds it listed before it restarted and lists now, and when that rose.
    full_count: int = 0
    count: int = 0
    count_rose: float | None = None


class Forgotten(NamedTuple):
    """When `forget` retired a daemon, as the database has it and in seconds before this cycle."""

    since: str
    age: float


_NEW_DAEMON = KnownDaemon(address="", last_seen=0)


class Memory(Struct, frozen=True, kw_only=True):
    clock: float = 0.0
    findings: dict[FindingKey, OpenFinding] = {}
    watches: dict[FindingKey, Watch] = {}
    daemons: dict[Source, KnownDaemon] = {}
    # By the name of a check: its CheckState, or after a restart the fields of that.
    states: dict[str, Any] = {}
    # The job attributes that slots and schedds refer to, so that a queue is read once. Not stored.
    read_of_jobs: tuple[str, ...] = ()
    # What `silence` and `forget` have written. `run` reads them anew for each cycle.
    silences: tuple[Silence, ...] = ()
    forgotten: dict[Source, Forgotten] = {}

    def state[S: CheckState](self, check: str, of: type[S]) -> S:
        kept = self.states.get(check, {})
        return kept if isinstance(kept, of) else convert(kept, of)

    def daemon(self, source: Source) -> KnownDaemon:
        return self.daemons.get(source, _NEW_DAEMON)

    def suspects(self, check: str, key: str) -> bool:
        return (check, key) in self.findings or (check, key) in self.watches
