"""Reads every daemon of a plan twice, and writes a capture."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import msgspec
from classad2 import ClassAd

from reconciler.config import Settings
from reconciler.matchmaking.untrusted import defines
from reconciler.model.ads import is_secret
from reconciler.model.source import Failure, Target, Unreadable
from reconciler.sources.client import VIEW_ADS, AdType, PoolClient, PoolWorkers
from reconciler.sources.plan.startds import hung_startds
from reconciler.sources.queries.decoding import value_of
from reconciler.sources.saved.capture import FORMAT, LOOKS, MANIFEST, Daemon, Manifest
from reconciler.sources.saved.capture_plan import Plan
from reconciler.sources.saved.destination import Destination
from reconciler.sources.saved.dumps import MAX_AD
from reconciler.workers.worker import InParts, in_parts

# The attribute that tells a daemon's clock, in the last of its VIEW_ADS.
_CLOCKS = {"collector": "StatsLastUpdateTime", "schedd": "ServerTime", "startd": "MyCurrentTime"}
# A capture reads every ad in detail, which a cycle's deadlines do not allow for.
_PATIENCE = {"collector": 5, "schedd": 5}


class SaveQuery(InParts, frozen=True):
    attributes: dict[AdType, list[str]]
    other_ads: Sequence[AdType]
    settings: Sequence[str]
    began: float

    def run(self, client: PoolClient) -> Iterator[Daemon | bytes]:
        kind = self.target.source.kind
        replies = {t: client.ask(self.target, t, self.attributes[t]) for t in VIEW_ADS[kind]}
        moment = round(time.monotonic() - self.began, 3)
        clocks = [value_of(ad, _CLOCKS[kind]) for t in VIEW_ADS[kind][-1:] for ad in replies[t]]
        yield _entry(
            self.target,
            clock=max([0, *(clock for clock in clocks if type(clock) is int and clock < 2**62)]),
            moment=moment,
            configuration=self._configuration(client),
            ads={ad_type: len(ads) for ad_type, ads in replies.items()},
            other_ads=dict(self._other_ads(client)),
        )
        for ad_type, ads in replies.items():
            for part in in_parts(ads):
                yield b"".join([_line(ad, self.attributes[ad_type]) for ad in part])

    def join(self, parts: list[Any]) -> tuple[Daemon, list[bytes]]:
        return parts[0], parts[1:]

    def _configuration(self, client: PoolClient) -> dict[str, str | None]:
        try:
            found = client.configuration(self.target, self.settings) if self.settings else {}
        except Unreadable:
            return {}
        return {name: found[name] or None for name in self.settings}

    def _other_ads(self, client: PoolClient) -> Iterator[tuple[AdType, list[dict[str, str]]]]:
        for ad_type in self.other_ads:
            with suppress(Unreadable):
                ads = client.ask(self.target, ad_type, names := self.attributes[ad_type])
                yield ad_type, [msgspec.json.decode(_line(ad, names)) for ad in ads]


def write(
    destination: Destination,
    workers: PoolWorkers,
    plan: Plan,
    settings: Settings,
    progress: Callable[[str], None],
) -> Manifest:
    taken, began = datetime.now(UTC), time.monotonic()
    queries = [
        SaveQuery(
            target,
            settings.deadlines.of(target) * _PATIENCE.get(target.source.kind, 1),
            plan.attributes,
            sorted(plan.other_ads.get(target.source.kind, ())),
            sorted(names),
            began,
        )
        for target, names in sorted(plan.targets.items())
        if target.source not in plan.silent
    ]
    timed_out = Failure.TIMED_OUT.name
    silent = [_entry(t, failure=timed_out) for t in plan.targets if t.source in plan.silent]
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
    # The manifest comes last, so that a capture that was killed is never taken for a whole one.
    with destination.new_file(MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
    return manifest


def _save_look(
    destination: Destination,
    name: str,
    workers: PoolWorkers,
    batches: list[list[SaveQuery]],
) -> list[Daemon]:
    daemons = []
    with destination.new_file(name) as file:
        for queries in batches:
            results = workers.run(queries)
            hung = hung_startds(workers, results)
            for target, value, failure, _ in results:
                if failure:
                    daemons.append(_entry(target, failure=failure.name, hung=target in hung))
                else:
                    daemons.append(value[0])
                    file.writelines(value[1])
    return daemons


def _entry(target: Target, **fields: Any) -> Daemon:
    return Daemon(**target.source._asdict(), address=target.address, **fields)


@lru_cache
def _kept(names: tuple[str, ...]) -> list[str]:
    return sorted(name for name in names if not is_secret(name))


def _line(ad: ClassAd, asked: list[str]) -> bytes:
    """Returns an ad as a line of JSON. The library writes any bytes of a string in ASCII."""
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
