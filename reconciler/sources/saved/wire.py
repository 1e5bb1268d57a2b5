"""The wire to what was saved of a pool's daemons, in files or in a capture."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from classad2 import ClassAd

from reconciler.model.source import Failure, Source
from reconciler.sources.saved.records import Record, select
from reconciler.sources.wire import OF_LIMITS, AdKind, Target, Unreadable


@dataclass
class Answer:
    """All that one daemon said at one look."""

    ads: dict[AdKind, list[Record]] = field(default_factory=dict)
    # Its own clock at the time, and that time on a clock common to all daemons.
    clock: int = 0
    moment: float = 0.0
    # The settings that it was asked for: None for one that is not set.
    configuration: Mapping[str, str | None] = field(default_factory=dict)
    failure: Failure | None = None
    # Whether it took the connection before it timed out.
    hung: bool = False


Look = Mapping[Target, Answer]


@dataclass(frozen=True)
class SavedWire:
    # The present look first. The last one stands for all that follow.
    looks: Sequence[Look]
    from_files: bool

    @cached_property
    def saved(self) -> dict[Source, list[str]]:
        addresses: dict[Source, list[str]] = {}
        for source, address in self.looks[0]:
            addresses.setdefault(source, []).append(address)
        return addresses

    def default_collectors(self) -> list[str]:
        return [source.name for source in self.saved if source.kind == "collector"]

    def ask(
        self, target: Target, kind: AdKind, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        answer = self._answer(target)
        if kind in OF_LIMITS.get(target.source.kind, ()) and kind not in answer.ads:
            raise Unreadable(Failure.DENIED)
        ads = list(select(answer.ads.get(kind, ()), attributes, constraint, answer.clock))
        if kind == "job" and answer.clock:
            # A schedd adds it to every job, asked or not.
            for ad in ads:
                ad["ServerTime"] = answer.clock
        return ads

    def configuration(self, target: Target, names: Iterable[str]) -> dict[str, str]:
        known = self._answer(target).configuration
        return {name: known[name] or "" for name in names if name in known}

    def takes_connections(self, target: Target) -> bool:
        return self.looks[0].get(target, Answer()).hung

    def moment(self, target: Target) -> float:
        return self._answer(target).moment

    def after(self, seconds: float) -> tuple["SavedWire", float]:
        return replace(self, looks=self.looks[1:]) if self.looks[1:] else self, 0

    def _answer(self, target: Target) -> Answer:
        answer = self.looks[0].get(target, Answer(failure=Failure.NO_ADDRESS))
        if answer.failure:
            raise Unreadable(answer.failure)
        return answer
