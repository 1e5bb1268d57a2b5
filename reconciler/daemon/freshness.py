"""Says how old a report may get, and tells a slow cycle from one that will not finish. Pure."""

from reconciler.config import Settings
from reconciler.model.report import Report

FRESH_INTERVALS = 3
# A busy host can hold any process up for this long, however short the interval is.
_LEAST_MAX_AGE = 5
# The checks and the save of a very large pool ask no daemon for up to this long.
_LEAST_SILENCE = 30


def max_age(settings: Settings, last: Report | None) -> float:
    """Returns the age past which a report no longer vouches for the pool.

    That is three intervals, unless they are too short for an ordinary cycle with a second look.
    """
    reading = last.seconds - last.settle_seconds if last else 0
    ordinary = settings.interval + settings.settle + 2 * reading
    return max(FRESH_INTERVALS * settings.interval, ordinary, _LEAST_MAX_AGE)


def longest_gap(settings: Settings) -> float:
    return settings.interval + settings.slowest_cycle


def has_stalled(
    settings: Settings, last: Report | None, age: float, crashes: int, silence: float
) -> bool:
    """Returns whether the report is out of date for another reason than slow daemons.

    `crashes` counts the cycles in a row that crashed. `silence` is the time since a cycle last
    waited for a daemon or for its second look.
    """
    limit = max_age(settings, last)
    hangs = silence > max(limit, _LEAST_SILENCE) or age > longest_gap(settings)
    return age > limit and (crashes > 1 or hangs)
