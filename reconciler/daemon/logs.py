"""Logs one line on stderr for each event, from our own loggers and the libraries' alike."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from structlog.typing import EventDict, Processor

from reconciler.daemon import stderr
from reconciler.daemon.repeats import Repeats
from reconciler.model.text import printable

_JOURNAL_PRIORITIES = {"critical": 2, "error": 3, "warning": 4}
_logfmt = structlog.processors.LogfmtRenderer(
    key_order=["time", "level", "event"], drop_missing=True
)


@contextmanager
def configured() -> Iterator[Repeats]:
    """Sets up logging, and yields the filter whose counts the caller must log from time to time."""
    writer, repeats = stderr.Writer(), Repeats()
    _configure(writer, repeats)
    try:
        with stderr.captured():
            yield repeats
    finally:
        repeats.log_counts(everything=True)
        writer.close()


def _configure(writer: stderr.Writer, repeats: Repeats) -> None:
    in_journal = _stderr_is_the_journal()
    common: list[Processor] = [structlog.stdlib.add_log_level]
    if not in_journal:
        common.append(structlog.processors.TimeStamper(fmt="iso", key="time"))

    def render(logger: object, method: str, event: EventDict) -> str:
        priority = f"<{_JOURNAL_PRIORITIES.get(event['level'], 6)}>" if in_journal else ""
        # Names from ads must neither forge a line nor drive a terminal.
        return priority + printable(_logfmt(logger, method, event))

    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(writer)
    handler.addFilter(repeats)
    handler.setFormatter(
        formatter(
            foreign_pre_chain=[*common, structlog.stdlib.ExtraAdder()],
            processors=[
                formatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                render,
            ],
        )
    )
    structlog.configure(
        processors=[*common, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("reconciler").setLevel(logging.INFO)
    # APScheduler warns of every skipped turn, and the other two log URLs, which are secrets.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    for library in ("urllib3", "apprise"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)


def _stderr_is_the_journal() -> bool:
    """Returns whether stderr is the journal, which adds the time and reads a priority prefix."""
    stream = os.fstat(stderr.DESCRIPTOR)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
