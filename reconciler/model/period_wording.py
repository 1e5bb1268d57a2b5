"""Puts a period into the words that the terminal, the mailed page and the status page share."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple

from reconciler.model.incident import Costed, Repair, moment
from reconciler.model.period import Delays, Period
from reconciler.model.text import counted, duration

# A period that was watched for less of its length than this is no fair yardstick.
_WELL_WATCHED = 0.9


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


def hours(core_hours: float | None) -> str:
    if core_hours is None:
        return "unknown"
    if 0 < core_hours < 0.01:
        return "<0.01"
    decimals = 0 if core_hours >= 100 or not core_hours else 1 if core_hours >= 1 else 2
    return f"{core_hours:,.{decimals}f}"


def cost(of: Costed) -> str:
    if of.cost_is_known or of.measured_core_hours < 0.01:
        return hours(of.core_hours)
    return f"over {hours(of.measured_core_hours)}"


def minute(seconds: int, zone: tzinfo | None = None) -> str:
    """Returns the time in this zone, or in local time."""
    return f"{moment(seconds).astimezone(zone):%Y-%m-%d %H:%M}"


def extent(period: Period, zone: tzinfo | None = None) -> str:
    name = f"{moment(period.until).astimezone(zone):%Z}"
    return f"{minute(period.since, zone)} to {minute(period.until, zone)} {name}"


def lasted(of: Costed) -> str:
    began, ended = of.incident.began, of.incident.ended
    return duration(ended - began) if ended else "still open"


def scope(of: Costed) -> str:
    """Returns how many findings, machines and jobs it took in."""
    each = of.incident
    counts = (each.findings, "finding"), (len(each.machines), "machine"), (each.jobs, "job")
    return ", ".join(counted(count, noun) for count, noun in counts if count)


def repair(of: Repair) -> str:
    return f"{of.who}: {of.action}, {of.count:,} {of.outcome}"


def figures(period: Period) -> list[Figure]:
    """Returns the headline figures."""
    share, gaps = period.share, period.not_watching
    return [
        Figure(
            "Core-hours lost",
            hours(period.core_hours_lost),
            "" if share is None else f"{_percent(share)} of the pool",
        ),
        Figure(
            "Incidents",
            f"{len(period.incidents):,}",
            f"{period.still_open:,} still open" if period.still_open else "",
        ),
        _change(period),
        _delay("Time to notice", period.time_to_notice),
        _delay("Time to cure", period.time_to_cure),
        Figure("Not watching", "unknown")
        if period.unrecorded_until == period.until
        else Figure(
            "Not watching",
            duration(period.not_watching_seconds),
            f"in {counted(len(gaps), 'gap')}" if gaps else "",
        ),
    ]


def caveats(period: Period, zone: tzinfo | None = None) -> Iterator[str]:
    """Yields a sentence for each thing that the figures leave out."""
    if period.unrecorded_until == period.until:
        yield "There is no record that the pool was watched in this period."
    elif period.unrecorded_until:
        yield f"The record of watching begins at {minute(period.unrecorded_until, zone)}."
    if period.not_watching and period.last_cycle and period.not_watching[-1][1] > period.last_cycle:
        yield f"The last cycle was at {minute(period.last_cycle, zone)}. Nothing later is known."
    if unknown := period.of_unknown_cost:
        yield f"The cost of {counted(unknown, 'incident')} is unknown: release 0.1.0 kept none."


def _percent(share: float) -> str:
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{share:.{0 if share >= 0.1 or not share else 1 if share >= 0.01 else 2}%}"


def _delay(label: str, delays: Delays | None) -> Figure:
    if delays is None:
        return Figure(label, "none")
    return Figure(label, duration(delays.median), f"median; longest {duration(delays.longest)}")


def _change(period: Period) -> Figure:
    label, before, now = "Change", period.before, period.core_hours_lost
    if before is None or now is None:
        return Figure(label, "unknown", "the period before was not watched" if not before else "")
    then = before.core_hours_lost
    note = f"from {hours(then)} core-hours in {counted(before.incidents, 'incident')} before"
    length = period.until - period.since
    if before.watched_seconds < _WELL_WATCHED * length:
        return Figure(label, "unknown", f"only {duration(before.watched_seconds)} watched before")
    if (watched := length - period.not_watching_seconds) < _WELL_WATCHED * length:
        return Figure(label, "unknown", f"only {duration(watched)} of this period watched")
    if now == then:
        return Figure(label, "none", note)
    size = f"{abs(now / then - 1):,.0%}" if then >= 0.01 else hours(abs(now - then))
    return Figure(label, f"{'up' if now > then else 'down'} {size}", note)
