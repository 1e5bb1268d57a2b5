"""Decides which findings are one incident. docs/report.md gives the rules. Pure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from reconciler.model.incident import Span

# Faults in one place that begin further apart than this are unrelated, however long each lasts.
NEAR = 900
# A finding that opens this long after another has ended does not join it, whatever its onset.
LOOKBACK = 3600
# However short the cycle, one event takes this long to reach every machine.
_AT_ONCE = 15

# What spans can have in common: the name of the rule, and then its values.
type Link = tuple[str | None, ...]


@dataclass(slots=True)
class _Reach:
    """The first and last onset, and the last end, of the spans of one incident under one link."""

    first: int
    last: int
    ended: float


class Grouping:
    def __init__(self, cycle_seconds: float) -> None:
        self._slack = 2 * cycle_seconds
        self._reaches: dict[Link, dict[int, _Reach]] = {}
        # The incidents that turned out to be part of an older one.
        self.merged: dict[int, int] = {}
        # A machine's hundred phantoms come in a row, and need one decision.
        self._last_placed: tuple[object, int] = None, 0

    def incident(self, of: int) -> int:
        while of in self.merged:
            of = self.merged[of]
        return of

    def place(self, span: Span) -> None:
        """Puts a span into the incident that it belongs to. A new one takes the span's id."""
        kind, (last_kind, last_incident) = kind_of(span), self._last_placed
        if kind == last_kind and not span.incident:
            span.incident = self.incident(last_incident)
            return
        found = {span.incident} if span.incident else set()
        for _, sought in _links(span):
            reaches = self._reaches.get(sought, {})
            for incident, reach in list(reaches.items()):
                if reach.ended < span.noticed - LOOKBACK:
                    del reaches[incident]
                elif self._belongs(span, reach, across_machines=sought[0] == "alike"):
                    found.add(incident)
        found = set(map(self.incident, found))
        span.incident = min(found, default=span.id)
        if span.daemon_kind != "pool":
            self.merged |= dict.fromkeys(found - {span.incident}, span.incident)
        self.note(span)
        self._last_placed = kind, span.incident

    def note(self, span: Span) -> None:
        """Lets later spans join this one's incident."""
        ended = span.ended or math.inf
        for offered, _ in _links(span):
            reaches = self._reaches.setdefault(offered, {})
            if reach := reaches.get(span.incident):
                reach.first, reach.last = min(reach.first, span.onset), max(reach.last, span.onset)
                reach.ended = max(reach.ended, ended)
            else:
                reaches[span.incident] = _Reach(span.onset, span.onset, ended)

    def _belongs(self, span: Span, reach: _Reach, across_machines: bool) -> bool:
        if across_machines:
            # Held against the first onset, or a large pool's steady trickle would never end.
            at_once = abs(span.onset - reach.first) <= max(_AT_ONCE, self._slack)
            return at_once and span.onset <= reach.ended
        if span.onset > reach.ended + self._slack:
            return False
        follows = span.onset >= reach.ended - self._slack
        return follows or reach.first - NEAR <= span.onset <= reach.last + NEAR


def kind_of(span: Span) -> tuple[object, ...]:
    """Returns what is equal for spans that are linked in the same way."""
    is_notice = span.severity == "notice"
    owner = span.owner if is_notice else bool(span.owner or span.job)
    where = span.check_name, span.daemon_kind, span.daemon, span.machine, bool(span.cores)
    return where, is_notice, owner, span.onset, span.ended


def _links(span: Span) -> Iterator[tuple[Link, Link]]:
    """Yields pairs: a link under which others find the span, and one under which it finds them."""
    check, daemon = span.check_name, (span.daemon_kind, span.daemon)
    if span.daemon_kind == "pool" and not span.cores:
        # It only sums up other findings.
        return
    if span.severity == "notice":
        # One user's problem joins no fault of the pool.
        own = "notice", check, span.owner or span.daemon
        yield own, own
        return
    if span.machine:
        yield ("machine", span.machine), ("machine", span.machine)
    if span.machine and span.daemon_kind in ("startd", "pool"):
        yield ("alike", check), ("alike", check)
        return
    yield ("cause", check, *daemon), ("cause", check, *daemon)
    # A schedd's own outage explains what else blames it, but two such findings share nothing.
    itself, blames = ("itself", *daemon), ("blames", *daemon)
    if span.machine or span.job or span.owner:
        yield blames, itself
    else:
        yield itself, blames
        yield itself, itself
