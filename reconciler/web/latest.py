"""Caches work that is done once for each Report, however often it is asked for."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from reconciler.model.report import Report

# One Report for all functions, so that a page nobody visits does not keep an old one alive.
_latest: tuple[Report | None, dict[object, Any]] = None, {}


def once_per_report[T](compute: Callable[[Report], T]) -> Callable[[Report], T]:
    """Caches a function of a Report by identity, since a Report is too large to compare.

    It takes no lock, so /metrics never waits for a page. A race only repeats some work.
    """

    @wraps(compute)
    def remembered(report: Report) -> T:
        global _latest
        known, results = _latest
        if known is not report:
            results = {}
            _latest = report, results
        if compute not in results:
            results[compute] = compute(report)
        result: T = results[compute]
        return result

    return remembered
