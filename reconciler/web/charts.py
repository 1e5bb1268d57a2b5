"""Lays out the timeline of lost cores. Places are percentages, so it fits any width. Pure."""

import math
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from itertools import pairwise
from typing import NamedTuple

from reconciler.model import period_wording as words
from reconciler.model.incident import Costed, moment
from reconciler.model.period import HOUR, Lost, Period
from reconciler.model.text import duration

_DAY = 24 * HOUR
_STEPS = (
    *(1, 2, 5, 15, 30, 60, 120, 300, 900, 1800),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * _DAY for days in (1, 2, 4, 7, 14, 30, 61, 91, 365, 3650)),
)
# As many labels as fit a phone, and one for each day of a week that is a second too long.
_MOST_BARS, _MOST_TICKS = 100, 7.1
_MOST_MARKS, _LANES = 40, 4
# A mark is drawn at least this wide.
_LEAST_WIDTH = 1.0


class Box(NamedTuple):
    x: float
    width: float
    title: str
    height: float = 100


class Mark(NamedTuple):
    x: float
    width: float
    lane: int
    of: Costed


class Timeline(NamedTuple):
    # The cores at the top of the chart, or 0 if none was lost.
    top: float
    step: int
    bars: list[Box]
    gaps: list[Box]
    marks: list[Mark]
    ticks: list[tuple[float, str]]

    @property
    def lanes(self) -> int:
        return max((mark.lane + 1 for mark in self.marks), default=0)


class _Axis(NamedTuple):
    since: int
    until: int
    zone: tzinfo | None

    def place(self, began: float, ended: float) -> tuple[float, float]:
        """Returns the left edge and the width of a time."""
        began, ended = max(began, self.since), min(ended, self.until)
        scale = 100 / (self.until - self.since)
        return round((began - self.since) * scale, 3), round((ended - began) * scale, 3)

    def divided(self, most: float) -> tuple[int, range]:
        """Returns a round step that gives at most so many parts, and its multiples on the axis."""
        step = next((s for s in _STEPS if s * most >= self.until - self.since), _STEPS[-1])
        offset = moment(self.until).astimezone(self.zone).utcoffset()
        first = self.since + -(self.since + int(offset.total_seconds() if offset else 0)) % step
        return step, range(first, self.until, step)


def of_period(period: Period, zone: tzinfo | None) -> Timeline:
    gaps = [*period.not_watching]
    if period.unrecorded_until:
        gaps.append((period.since, period.unrecorded_until))
    axis = _Axis(period.since, period.until, zone)
    return _timeline(axis, period.losses, gaps, period.incidents, period.last_cycle or 0)


def of_incident(costed: Costed, losses: Sequence[Lost], zone: tzinfo | None) -> Timeline:
    began, ended = costed.incident.began, max((lost.ended for lost in losses), default=0)
    margin = max(5, (ended - began) // 20)
    return _timeline(_Axis(began - margin, max(began, ended) + margin, zone), losses, (), (), 0)


def _timeline(
    axis: _Axis,
    losses: Iterable[Lost],
    gaps: Iterable[tuple[int, int]],
    incidents: Sequence[Costed],
    now: int,
) -> Timeline:
    step, inner = axis.divided(_MOST_BARS)
    edges = list(pairwise(sorted({axis.since, *inner, axis.until})))
    seconds = _core_seconds(losses, edges, step)
    means = [lost / (ended - began) for lost, (began, ended) in zip(seconds, edges, strict=True)]
    top = _round_up(round(max(means), 6))
    bars = [
        Box(
            *axis.place(began, ended),
            f"{words.minute(began, axis.zone)}: {words.hours(mean)} cores on average, "
            f"{words.hours(lost / HOUR)} core-hours",
            max(1, round(100 * mean / top, 2)),
        )
        for (began, ended), mean, lost in zip(edges, means, seconds, strict=True)
        if lost and top
    ]
    shaded = [Box(*axis.place(a, b), f"Not watching for {duration(b - a)}") for a, b in gaps]
    return Timeline(top, step, bars, shaded, _marks(axis, incidents, now), _ticks(axis))


def _core_seconds(losses: Iterable[Lost], edges: list[tuple[int, int]], step: int) -> list[float]:
    """Returns what was lost between each pair of edges. Only the first and last are short."""
    totals, origin, until = [0.0] * len(edges), edges[0][1] - step, edges[-1][1]
    for _, _, _, began, ended, core_hours in losses:
        cores = core_hours * HOUR / (ended - began) if core_hours else 0
        began, ended = max(began, edges[0][0]), min(ended, until)
        while cores and began < ended:
            index = (began - origin) // step
            reached = min(ended, edges[index][1])
            totals[index] += cores * (reached - began)
            began = reached
    return totals


def _round_up(value: float) -> float:
    if not value:
        return 0
    power = 10.0 ** math.floor(math.log10(value))
    return next(each * power for each in (1, 2, 3, 4, 6, 8, 10, 20) if each * power >= value)


def _marks(axis: _Axis, incidents: Sequence[Costed], now: int) -> list[Mark]:
    """Returns the costliest incidents, each in the first lane that has room for it."""
    marks: list[Mark] = []
    for each in incidents[:_MOST_MARKS]:
        x, width = axis.place(each.incident.began, each.incident.ended or now)
        x, width = min(x, 100 - _LEAST_WIDTH), max(width, _LEAST_WIDTH)
        taken = {m.lane for m in marks if m.x < x + width + 0.2 and x < m.x + m.width + 0.2}
        if free := set(range(_LANES)) - taken:
            marks.append(Mark(x, width, min(free), each))
    return marks


def _ticks(axis: _Axis) -> list[tuple[float, str]]:
    step, times = axis.divided(_MOST_TICKS)
    ticks = []
    for time in times:
        local = moment(time).astimezone(axis.zone)
        is_day = step >= _DAY or (local.hour, local.minute, local.second) == (0, 0, 0)
        day = "%Y" if step >= 365 * _DAY else "%b %-d"
        form = day if is_day else "%H:%M" if step >= 60 else "%H:%M:%S"
        ticks.append((axis.place(time, time)[0], local.strftime(form)))
    # A label at the very edge would be cut in half.
    return [(x, label) for x, label in ticks if 4 <= x <= 96]
