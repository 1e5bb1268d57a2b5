"""Reads every daemon of a plan twice, and writes a capture."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from typing import Any, ClassVar

import msgspec
from classad2 import ClassAd
from msgspec import structs

from reconciler.config import Settings
from reconciler.matchmaking.untrusted import defines
from reconciler.model.ads import is_secret
from reconciler.model.source import Failure, Kind
from reconciler.sources.decoding import value_of
from reconciler.sources.saved.capture import FORMAT, LOOKS, MANIFEST, Daemon, Manifest
from reconciler.sources.saved.destination import Destination
from reconciler.sources.saved.dumps import MAX_AD
from reconciler.sources.saved.rehearsal import Plan
from reconciler.sources.startds import hung_startds
from reconciler.sources.wire import OF_LIMITS, AdKind, Target, Unreadable, Wire
from reconciler.sources.worker import InParts, in_parts
from reconciler.sources.workers import Workers

# The ads that each kind of daemon gives. The last of them tell its clock, in this attribute.
_ADS: dict[Kind, tuple[tuple[AdKind, ...], str]] = {
    "collector": (("schedd", "negotiator", "slot", "collector"), "StatsLastUpdateTime"),
    "schedd": (("schedd", "job"), "ServerTime"),
    "startd": (("slot",), "MyCurrentTime"),
    "negotiator": ((), ""),
}
# A capture reads every ad in detail, which a cycle's deadlines do not allow for.
_PATIENCE = 5


@dataclass(frozen=True)
class SaveQuery(InParts):
    """All that a capture keeps of one daemon: its entry, and then its ads as lines of JSON."""

    returns: ClassVar[Any] = Daemon | bytes
    target: Target
    deadline: float
    attributes: dict[AdKind, list[str]]
    limits: dict[AdKind, list[str]]
    settings: Sequence[str]
    began: float

    def run(self, wire: Wire) -> Iterator[Daemon | bytes]:
        kinds, clock_attribute = _ADS[self.target.source.kind]
        replies = {kind: wire.ask(self.target, kind, self.attributes[kind]) for kind in kinds}
        moment = round(time.monotonic() - self.began, 3)
        clocks = [value_of(ad, clock_attribute) for ad in replies[kinds[-1]]] if kinds else []
        yield structs.replace(
            _entry(self.target),
            clock=max([0, *(clock for clock in clocks if type(clock) is int and clock < 2**62)]),
            moment=moment,
            configuration=self._configuration(wire),
            ads={kind: len(ads) for kind, ads in replies.items()},
            limits=dict(self._limits(wire)),
        )
        for kind, ads in replies.items():
            for part in in_parts(ads):
                yield b"".join([_line(ad, self.attributes[kind]) for ad in part])

    def join(self, parts: list[Any]) -> tuple[Daemon, list[bytes]]:
        return parts[0], parts[1:]

    def _configuration(self, wire: Wire) -> dict[str, str | None]:
        try:
            found = wire.configuration(self.target, self.settings) if self.settings else {}
        except Unreadable:
            return {}
        return {name: found[name] or None for name in self.settings}

    def _limits(self, wire: Wire) -> Iterator[tuple[AdKind, list[dict[str, str]]]]:
        for kind in self.limits.keys() & OF_LIMITS.get(self.target.source.kind, ()):
            with suppress(Unreadable):
                ads = wire.ask(self.target, kind, self.limits[kind])
                yield kind, [msgspec.json.decode(_line(ad, self.limits[kind])) for ad in ads]


def write(
    destination: Destination,
    workers: Workers,
    plan: Plan,
    settings: Settings,
    progress: Callable[[str], None],
) -> Manifest:
    taken, began, limit = datetime.now(UTC), time.monotonic(), settings.deadlines
    deadlines = {"collector": _PATIENCE * limit.collector, "schedd": _PATIENCE * limit.schedd}
    queries = [
        SaveQuery(
            target,
            deadlines.get(target.source.kind, limit.startd),
            plan.attributes,
            plan.limits,
            sorted(names),
            began,
        )
        for target, names in sorted(plan.targets.items())
        if target.source not in plan.silent
    ]
    silent = [
        _failed(each, Failure.TIMED_OUT) for each in plan.targets if each.source in plan.silent
    ]
    startds = [query for query in queries if query.target.source.kind == "startd"]
    others = [query for query in queries if query.target.source.kind != "startd"]

    # Each look reads the daemons in the order that a cycle does.
    progress("Saving the first look")
    first = _save_look(destination, LOOKS[0], workers, [others, startds])
    progress(f"Waiting {settings.settle:g} s for a second look")
    workers.let_pass(settings.settle)
    progress("Saving the second look")
    second = _save_look(destination, LOOKS[1], workers, [startds, others])

    manifest = Manifest(
        format=FORMAT,
        written_by=f"htcondor-reconciler {version('htcondor-reconciler')}",
        taken=taken.replace(microsecond=0),
        settle=settings.settle,
        attributes=plan.attributes,
        looks=(first + silent, second + silent),
    )
    # It comes last, so that a capture that was killed is never taken for a whole one.
    with destination.new_file(MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
    return manifest


def _save_look(
    destination: Destination, name: str, workers: Workers, batches: list[list[SaveQuery]]
) -> list[Daemon]:
    daemons = []
    with destination.new_file(name) as file:
        for queries in batches:
            results = workers.run(queries)
            hung = hung_startds(workers, queries, results)
            for query, result in zip(queries, results, strict=True):
                if result.failure:
                    daemons.append(_failed(query.target, result.failure, query.target in hung))
                else:
                    daemons.append(result.value[0])
                    file.writelines(result.value[1])
    return daemons


def _entry(target: Target) -> Daemon:
    return Daemon(kind=target.source.kind, name=target.source.name, address=target.address)


def _failed(target: Target, failure: Failure, hung: bool = False) -> Daemon:
    return structs.replace(_entry(target), failure=failure.name, hung=hung)


@lru_cache
def _kept(names: tuple[str, ...]) -> list[str]:
    return sorted(name for name in names if not is_secret(name))


def _line(ad: ClassAd, asked: list[str]) -> bytes:
    """The library writes an expression in ASCII, whatever bytes its strings hold."""
    try:
        names = tuple(ad)
    except UnicodeDecodeError:
        names = tuple(name for name in asked if defines(ad, name))
    texts = {name: repr(ad.lookup(name)) for name in _kept(names)}
    line = msgspec.json.encode(texts)
    # Any user can make a job's ad huge, which must not keep the capture from being opened.
    if len(line) >= MAX_AD:
        share, wanted = MAX_AD // (4 * len(asked)), {name.lower() for name in asked}
        kept = {n: t for n, t in texts.items() if n.lower() in wanted and len(n + t) < share}
        line = msgspec.json.encode(kept)
    return line + b"\n"
