"""Logs an error that keeps coming once, and then only how often it came."""

import logging
import time
from dataclasses import dataclass
from threading import Lock

import structlog

log = structlog.get_logger(__name__)

FIRST_PAUSE = 60
LONGEST_PAUSE = 3600


@dataclass
class _Tally:
    since: float
    pause: float
    count: int = 0


class Repeats(logging.Filter):
    """Holds back repeats of a traceback, or of a library's complaint.

    Our other lines are logged only when something changes, so none of them is held back.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._tallies: dict[str, _Tally] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("reconciler") and not record.exc_info:
            return True
        error = _name(record)
        with self._lock:
            if tally := self._tallies.get(error):
                tally.count += 1
            else:
                self._tallies[error] = _Tally(time.monotonic(), FIRST_PAUSE)
        return tally is None

    def log_counts(self, everything: bool = False) -> None:
        now, counts = time.monotonic(), {}
        with self._lock:
            for error, tally in list(self._tallies.items()):
                if everything or now - tally.since >= tally.pause:
                    del self._tallies[error]
                    if tally.count:
                        counts[error] = tally
                        self._tallies[error] = _Tally(now, min(2 * tally.pause, LONGEST_PAUSE))
        for error, tally in counts.items():
            seconds = round(now - tally.since)
            log.error("an error came again", error=error, count=tally.count, seconds=seconds)


def _name(record: logging.LogRecord) -> str:
    event = record.msg["event"] if isinstance(record.msg, dict) else record.getMessage()
    cause = f": {record.exc_info[0].__name__}" if record.exc_info and record.exc_info[0] else ""
    return str(event).partition("\n")[0] + cause
