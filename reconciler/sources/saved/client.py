"""The client of what was saved of a pool's daemons, in files or in a capture."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from classad2 import ClassAd
from msgspec import Struct, structs

from reconciler.matchmaking.expressions import attributes_read
from reconciler.model.groups import gather
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import DaemonKind, Failure, Source, State, Target, Unreadable
from reconciler.model.views import LIVE, StartdView, Vouches
from reconciler.sources.client import VIEW_ADS, AdType, PoolClient, StartdDirectory
from reconciler.sources.redaction import redact
from reconciler.sources.saved.records import Record, select


class Answer(Struct):
    ads: dict[AdType, list[Record]] = {}
    # Its own clock at the time, and that time on a clock common to all daemons.
    clock: int = 0
    moment: float = 0.0
    # The settings that it was asked for: None for one that is not set.
    configuration: Mapping[str, str | None] = {}
    failure: Failure | None = None
    # Whether it took the connection before it timed out.
    hung: bool = False


Look = Mapping[Target, Answer]


@dataclass(frozen=True)
class SavedClient(PoolClient):
    """Answers only for the daemons that were saved. Any other is unknown, and has not failed."""

    # The present look first. The last one stands for all that follow.
    looks: Sequence[Look]
    vouches: Vouches = LIVE
    # The attributes that a capture asked for, by type of ad.
    attributes: Mapping[AdType, Sequence[str]] = frozendict()

    def collectors_to_ask(self, configured: Sequence[str]) -> list[str]:
        return [source.name for source in self._addresses if source.kind == "collector"]

    def schedds_to_ask(self, located: list[Target], pool: Snapshot) -> list[Target]:
        return [Target(source, at[0]) for source, at in self._in_scope("schedd", pool)]

    def startds_to_ask(
        self, located: StartdDirectory, pool: Snapshot, direct: bool
    ) -> StartdDirectory:
        addresses = dict(located.addresses)
        unasked = {n: structs.replace(v, state=State.EXCUSED) for n, v in located.unasked.items()}
        # The settings that spare a startd bear on a capture, but not on a file that was handed in.
        handed_in = not self.vouches.completeness
        for source, held in self._in_scope("startd", pool):
            likeliest = [each for each in addresses.get(source.name, ()) if each in held]
            at = addresses[source.name] = list(dict.fromkeys([*likeliest, *held]))
            view = located.unasked.get(source.name)
            if handed_in or (view.state is not State.EXCUSED if view else direct):
                unasked[source.name] = StartdView(
                    source=source, state=State.NOT_ASKED, address=at[0]
                )
        return StartdDirectory(addresses, unasked, frozenset() if handed_in else located.untrusted)

    def ask(
        self, target: Target, ad_type: AdType, attributes: Iterable[str], constraint: str = "true"
    ) -> list[ClassAd]:
        answer, attributes = self._answer(target), list(attributes)
        if ad_type not in VIEW_ADS[target.source.kind]:
            # An attribute that was never asked for must not pass for one that the ads lack.
            read = [*attributes, *attributes_read(constraint)]
            saved = set(map(str.lower, self.attributes.get(ad_type, read)))
            if ad_type not in answer.ads or not saved.issuperset(map(str.lower, read)):
                raise Unreadable(Failure.NOT_SAVED)
        ads = list(select(answer.ads.get(ad_type, ()), attributes, constraint, answer.clock))
        redact(ads, attributes)
        if ad_type == "job" and answer.clock:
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

    def after(self, seconds: float) -> tuple[Self, float]:
        return replace(self, looks=self.looks[1:]) if self.looks[1:] else self, 0

    @cached_property
    def _addresses(self) -> dict[Source, list[str]]:
        return gather(self.looks[0].keys())

    def _in_scope(self, kind: DaemonKind, pool: Snapshot) -> list[tuple[Source, list[str]]]:
        left_out = pool.out_of_scope()
        return [
            (s, at) for s, at in self._addresses.items() if s.kind == kind and s not in left_out
        ]

    def _answer(self, target: Target) -> Answer:
        answer = self.looks[0].get(target, Answer(failure=Failure.NO_ADDRESS))
        if answer.failure:
            raise Unreadable(answer.failure)
        return answer
