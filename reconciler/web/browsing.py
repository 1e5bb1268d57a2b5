"""Filters and pages the findings of a Report, as a query string asks. Pure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from math import ceil
from typing import Self

from reconciler.model import ranking
from reconciler.model.finding import Finding, FindingKey
from reconciler.model.names import host_of
from reconciler.model.ranking import Cause
from reconciler.model.report import Report
from reconciler.web import ranked, searching, tiles
from reconciler.web.latest import once_per_report


@dataclass(frozen=True, kw_only=True)
class Filter:
    """A choice of findings. Each field is a query parameter, and an empty one chooses all."""

    q: str = ""
    check: str = ""
    severity: str = ""
    confidence: str = ""
    machine: str = ""
    daemon: str = ""

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return cls(**{field.name: query.get(field.name, "").strip() for field in fields(cls)})

    @property
    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    def causes(self, report: Report) -> list[Cause]:
        return _recent_answers(report)(self) if self.given else ranked.causes(report)

    def apply(self, report: Report) -> list[Cause]:
        if not self.q:
            return ranking.causes_of(self._passing(ranked.findings(report), report))
        matches = [self._passing(equal, report) for equal in searching.search(report, self.q)]
        return ranking.causes_of(*matches)

    def _passing(self, found: list[Finding], report: Report) -> list[Finding]:
        if self.check:
            found = [f for f in found if f.check == self.check]
        if self.severity:
            found = [f for f in found if ranking.level(f) == self.severity]
        if self.confidence:
            found = [f for f in found if f.confidence == self.confidence]
        if self.machine:
            machines = _machines_called(self.machine.lower(), report)
            found = [f for f in found if f.machine and f.machine.lower() in machines]
        if self.daemon:
            found = [f for f in found if f.blame.name == self.daemon]
        return found


@once_per_report
def _recent_answers(report: Report) -> Callable[[Filter], list[Cause]]:
    """Returns `Filter.apply` with a cache, since an open page repeats its query every 10 s."""
    return lru_cache(maxsize=8)(partial(Filter.apply, report=report))


def _machines_called(name: str, report: Report) -> set[str]:
    """Returns the one machine with this full name, or else all with this short name or slot."""
    known = {tile.name for tile in tiles.tiles(report)}
    if name in known:
        return {name}
    host = host_of(name).removesuffix(".")
    return {machine for machine in known if searching.is_name_of(machine, host)}


def machines_matching(search: str, report: Report) -> list[tiles.Tile]:
    found = tiles.tiles(report)
    for word in sorted(map(host_of, searching.words_of(search))):
        found = [tile for tile in found if word in tile.name]
        found.sort(key=lambda tile: not searching.is_name_of(tile.name, word))
    return found


@dataclass(frozen=True)
class Page[T]:
    items: Sequence[T]
    number: int
    last: int


def page_of[T](items: Sequence[T], query: Mapping[str, str], size: int) -> Page[T]:
    """Returns the page asked for, or the nearest: the list may have shrunk under an old link."""
    asked, last = query.get("page", ""), max(1, ceil(len(items) / size))
    number = min(max(1, int(asked)), last) if asked.isdecimal() else 1
    return Page(items[(number - 1) * size : number * size], number, last)


@once_per_report
def by_key(report: Report) -> Mapping[FindingKey, Finding]:
    return {(finding.check, finding.key): finding for finding in report.findings}
