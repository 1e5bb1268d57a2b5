"""Speaks the sd_notify protocol. Without systemd it does nothing."""

import os
import socket

import structlog

from reconciler.config import Settings
from reconciler.daemon.freshness import longest_gap
from reconciler.model.finding import timestamp
from reconciler.model.status import Status
from reconciler.model.text import counted, printable

log = structlog.get_logger(__name__)


def ready(settings: Settings) -> None:
    timeout = f"WATCHDOG_USEC={longest_gap(settings) * 1e6:.0f}"
    # Sent to a unit with no watchdog, the timeout would switch one on.
    notify("READY=1", *([timeout] if "WATCHDOG_USEC" in os.environ else []))


def status_line(status: Status) -> str:
    """Returns the verdict with a time, since an age would stay young if this process froze."""
    said = status.blind_spots[:3]
    if (report := status.report) and not status.out_of_date:
        said.insert(
            0, f"{counted(len(report.findings), 'finding')} at {timestamp(report.finished)}"
        )
        if status.incomplete_checks:
            said.append(f"not all was judged by {', '.join(status.incomplete_checks)}")
    if status.store_error:
        said.append("the database cannot be written")
    return printable(f"{status.verdict}: {'; '.join(said)}")


def notify(*lines: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    abstract = address.startswith("@")
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)
            sender.sendto("\n".join(lines).encode(), "\0" + address[1:] if abstract else address)
    except OSError:
        log.exception("could not notify systemd")
